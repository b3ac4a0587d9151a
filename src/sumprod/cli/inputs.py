"""Opening the model and the table that a command was given."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import sumprod
from sumprod.cli.options import Reading, chosen
from sumprod.cli.outputs import check_table_output

if TYPE_CHECKING:
    import pandas as pd


def open_model(path: Path, jobs: int | None = None) -> Any:
    """Load a model to run on this machine, whatever it was set to when it was fitted."""
    return sumprod.load(path).set_params(n_jobs=jobs, progress=None)


def open_both(
    model_path: Path, table_path: Path, output: Path | None, jobs: int | None, reading: Reading
) -> tuple[Any, "pd.DataFrame"]:
    """Return a model, and a table whose observed cells can be written to `output` unchanged."""
    form = check_table_output(output, model_path, table_path)
    model = open_model(model_path, jobs)
    stored = model.read_options_
    options = stored | chosen(reading)
    options["missing"] = [*stored.get("missing", ()), *(reading.missing or ())]
    table = sumprod.read_table(table_path, schema=model.schema_, verbatim=form == "text", **options)
    return model, table
