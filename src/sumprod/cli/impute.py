"""sumprod impute"""

from typing import Annotated

from typer import Option

from sumprod.cli.inputs import open_both
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, Seed, TablePath
from sumprod.cli.outputs import with_columns, write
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
    model, table = open_both(model_path, table_path, output, jobs, reading)
    if draws is None:
        write(model.most_probable(table) if most_probable else model.impute(table), output)
        return
    import pandas as pd

    stacked = pd.concat(model.impute(table, draws=draws, random_state=seed), ignore_index=True)
    numbers = pd.RangeIndex(1, draws + 1).repeat(len(table))
    write(with_columns(stacked, {"draw": numbers}, first=True), output)
