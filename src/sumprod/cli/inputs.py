"""Opening the model and the table that a command was given."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sumprod
from sumprod.cli.options import Reading, chosen
from sumprod.cli.outputs import check_table_output
from sumprod.errors import SumprodError

if TYPE_CHECKING:
    from sumprod.estimators.streaming import Stream


def open_model(path: Path, jobs: int | None = None) -> Any:
    """Load a model to run on this machine, whatever it was set to when it was fitted."""
    return sumprod.load(path).set_params(n_jobs=jobs, progress=None)


def open_density(path: Path, jobs: int | None) -> Any:
    """Load a model of a whole table, or refuse one that only predicts."""
    from sumprod.estimators.predictors import is_supervised

    model = open_model(path, jobs)
    if is_supervised(model):
        raise SumprodError(
            f"{str(path)!r} holds a {type(model).__name__}, which only predicts. Use 'sumprod "
            "predict', or fit a density model for this command."
        )
    return model


def open_stream(
    model_path: Path,
    table_path: Path,
    output: Path | None,
    jobs: int | None,
    reading: Reading,
    load: Callable[[Path, int | None], Any] = open_density,
) -> "Stream":
    """Return a model, and a table whose observed cells can be written to `output` unchanged."""
    form = check_table_output(output, model_path, table_path)
    model = load(model_path, jobs)
    from sumprod.estimators.streaming import Stream, open_for
    from sumprod.table.stream import open_table

    table = open_table(table_path, **chosen(reading))
    return Stream(model, open_for(model, table, verbatim=form == "text"))
