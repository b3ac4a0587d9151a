"""sumprod score"""

from collections.abc import Iterable
from typing import Annotated, Any

from typer import Option

from sumprod.cli.inputs import open_stream
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, TablePath
from sumprod.cli.outputs import write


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
    stream = open_stream(model_path, table_path, output, jobs, reading)
    from sumprod.cli.explain import oddest_cells
    from sumprod.estimators.batched import with_oddness
    from sumprod.table.added import with_columns

    def scored(model: Any, table: Any, oddness: Any) -> Any:
        added = {"log_density": model.score_samples(table), "outlier_score": oddness}
        return with_columns(table, added | (oddest_cells(model, table) if explain else {}))

    if not top:
        write(with_oddness(stream, scored), output)
        return
    table, oddness = _oddest(with_oddness(stream, lambda _, *batch: batch), top)
    rows = scored(stream.model, table, oddness)
    write([with_columns(rows, {"row": table.index + 1}, first=True)], output)


def _oddest(batches: Iterable[tuple[Any, Any]], top: int) -> tuple[Any, Any]:
    """Return the oddest rows and their scores, holding no more than them and one batch."""
    import numpy as np
    import pandas as pd

    kept = None
    for table, oddness in batches:
        if kept:
            table, oddness = pd.concat([kept[0], table]), np.concatenate([kept[1], oddness])
        rows = (-oddness).argsort(kind="stable")[:top]
        kept = table.iloc[rows], oddness[rows]
    return kept  # type: ignore[return-value]
