"""sumprod info"""

import shlex
from typing import Any

from sumprod.cli.inputs import open_model
from sumprod.cli.messages import inert, with_flags
from sumprod.cli.options import ModelPath

_STEPS_SHOWN = 3
_STEPS = "The last steps of training, with mean log-scores; higher is better."
_CHAINS = "The searches that were combined, with their shares and their scores on held-out rows."
_COVARIANCES = (
    "Signal and noise are in the target's unit. An input with a short length matters most."
)


def info(model_path: ModelPath) -> None:
    """Show how a model understands each column, and how it was fitted."""
    model = open_model(model_path)
    sections = [
        model.schema_.summary(),
        _reading_flags(model.read_options_),
        f"{type(model).__name__}: {_size(model)}",
        _account(model),
        with_flags(getattr(model, "advice_", "")),
    ]
    print(inert("\n\n".join(filter(None, sections))))


def _size(model: Any) -> str:
    from sumprod.estimators.predictors import is_supervised

    if not is_supervised(model):
        return repr(model.circuit_)
    facts = [f"predicts {', '.join(map(repr, model.target_names_))}"]
    if hasattr(model, "classes_"):
        facts.append(f"{len(model.classes_)} classes")
    if hasattr(model, "safety_margin_"):
        facts.append(f"safety margin {model.safety_margin_:.4g}")
    return "; ".join(facts)


def _account(model: Any) -> str:
    """Return the model's own table of its fit, under a line that explains it."""
    if hasattr(model, "covariances_"):
        title, found = _COVARIANCES, model.covariances_.T
    elif hasattr(model, "chains_"):
        title, found = _CHAINS, model.chains_
    elif hasattr(model, "trace_"):
        title, found = _STEPS, model.trace_.tail(_STEPS_SHOWN)
    else:
        return ""
    text = found.to_string(float_format="{:.3f}".format, na_rep="-")
    return f"{title}\n{text}" if len(found) else ""


def _reading_flags(options: dict[str, Any]) -> str:
    flags = [word for text in options.get("missing", ()) for word in ("--missing", text)]
    if "decimal" in options:
        flags += ["--decimal", options["decimal"]]
    if "day_first" in options:
        flags.append("--day-first" if options["day_first"] else "--month-first")
    return f"Tables are read with {shlex.join(flags)}" if flags else ""
