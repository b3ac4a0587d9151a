"""sumprod info"""

import shlex
from typing import Any

from sumprod.cli.inputs import open_model
from sumprod.cli.messages import inert, with_flags
from sumprod.cli.options import ModelPath


def info(model_path: ModelPath) -> None:
    """Show how a model understands each column, and how it was fitted."""
    model = open_model(model_path)
    sections = [
        [model.schema_.summary()],
        _reading_lines(model.read_options_),
        [f"{type(model).__name__}: {model.circuit_!r}"],
        [model.chains_.to_string(float_format="{:.3f}".format, na_rep="-")],
        [with_flags(model.advice_)],
    ]
    print(inert("\n\n".join(filter(None, map("\n".join, sections)))))


def _reading_lines(options: dict[str, Any]) -> list[str]:
    flags = [word for text in options.get("missing", ()) for word in ("--missing", text)]
    if "decimal" in options:
        flags += ["--decimal", options["decimal"]]
    if "day_first" in options:
        flags.append("--day-first" if options["day_first"] else "--month-first")
    return [f"Tables are read with {shlex.join(flags)}"] if flags else []
