"""sumprod score"""

from typing import Annotated

from typer import Option

from sumprod.cli.inputs import open_both
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, TablePath
from sumprod.cli.outputs import with_columns, write


def score(
    model_path: ModelPath,
    table_path: TablePath,
    reading: Reading,
    output: Output = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Keep the N oddest rows, oddest first.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Name each row's oddest cell, and what was expected there.")
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Score each row, and find the odd ones.

    Adds log_density, in the table's own units, and outlier_score, which is higher for odder rows
    whatever their units and gaps.
    """
    model, table = open_both(model_path, table_path, output, jobs, reading)
    from sumprod.cli.explain import oddest_cells

    oddness = model.outlier_scores(table)
    if top:
        rows = (-oddness).argsort(kind="stable")[:top]
        table, oddness = table.iloc[rows], oddness[rows]
    added = {"log_density": model.score_samples(table), "outlier_score": oddness}
    scored = with_columns(table, added | (oddest_cells(model, table) if explain else {}))
    write(with_columns(scored, {"row": table.index + 1}, first=True) if top else scored, output)
