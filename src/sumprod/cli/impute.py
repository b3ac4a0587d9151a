"""sumprod impute"""

from typing import Annotated

from typer import Option

from sumprod.cli.inputs import open_stream
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, Seed, TablePath
from sumprod.cli.outputs import write
from sumprod.errors import SumprodError


def impute(
    model_path: ModelPath,
    table_path: TablePath,
    reading: Reading,
    output: Output = None,
    draws: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Write N random completions, one below the other."),
    ] = None,
    most_probable: Annotated[
        bool, Option("--most-probable", help="Fill each row with values that are likely together.")
    ] = False,
    seed: Seed = None,
    jobs: Jobs = None,
) -> None:
    """Fill the gaps in a table.

    A gap gets its mean, or its most probable level, given the rest of its row. Other cells stay
    as they are.
    """
    if draws and most_probable:
        raise SumprodError("--draws and --most-probable fill gaps in two ways. Choose one.")
    stream = open_stream(model_path, table_path, output, jobs, reading)
    from sumprod.estimators.batched import imputed

    if most_probable:
        write(stream.answers(lambda model, rows: model.most_probable(rows), "Completing"), output)
    else:
        write(imputed(stream, draws, seed), output)
