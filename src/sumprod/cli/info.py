"""sumprod info"""

import shlex
from typing import Any

from sumprod.cli.inputs import open_model
from sumprod.cli.messages import inert, with_flags
from sumprod.cli.options import ModelPath

_EPOCHS_SHOWN = 3


def info(model_path: ModelPath) -> None:
    """Show how a model understands each column, and how it was fitted."""
    model = open_model(model_path)
    sections = [
        [model.schema_.summary()],
        _reading_lines(model.read_options_),
        [f"{type(model).__name__}: {_size(model)}"],
        [_table(model)],
        [with_flags(getattr(model, "advice_", ""))],
    ]
    print(inert("\n\n".join(filter(None, map("\n".join, sections)))))


def _size(model: Any) -> str:
    if not hasattr(model, "target_names_"):
        return repr(model.circuit_)
    facts = [f"predicts {', '.join(map(repr, model.target_names_))}"]
    if hasattr(model, "classes_"):
        facts.append(f"{len(model.classes_)} classes")
    if hasattr(model, "safety_margin_"):
        facts.append(f"safety margin {model.safety_margin_:.4g}")
    return "; ".join(facts)


def _table(model: Any) -> str:
    """Return the model's own account of its fit."""
    if hasattr(model, "covariances_"):
        found = model.covariances_.T
    elif hasattr(model, "chains_"):
        found = model.chains_
    else:
        found = model.trace_.tail(_EPOCHS_SHOWN) if hasattr(model, "trace_") else ()
    return found.to_string(float_format="{:.3f}".format, na_rep="-") if len(found) else ""


def _reading_lines(options: dict[str, Any]) -> list[str]:
    flags = [word for text in options.get("missing", ()) for word in ("--missing", text)]
    if "decimal" in options:
        flags += ["--decimal", options["decimal"]]
    if "day_first" in options:
        flags.append("--day-first" if options["day_first"] else "--month-first")
    return [f"Tables are read with {shlex.join(flags)}"] if flags else []
