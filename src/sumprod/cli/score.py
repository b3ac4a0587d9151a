"""sumprod score"""

from collections.abc import Iterator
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
    from sumprod.estimators.batched import with_oddness
    from sumprod.table.added import with_columns

    def scored(model: Any, table: Any, oddness: Any) -> Any:
        added = {"log_density": model.score_samples(table), "outlier_score": oddness}
        return with_columns(table, added | (_oddest_cells(model, table) if explain else {}))

    if not top:
        write(with_oddness(stream, scored), output)
        return
    table, oddness = _oddest_rows(with_oddness(stream, lambda _, *batch: batch), top)
    rows = scored(stream.model, table, oddness)
    write([with_columns(rows, {"row": table.index + 1}, first=True)], output)


def _oddest_rows(batches: Iterator[tuple[Any, Any]], top: int) -> tuple[Any, Any]:
    """Return the oddest rows and their scores, holding no more than them and one batch."""
    import numpy as np
    import pandas as pd

    tables, scores = list[Any](), np.empty(0)
    for table, oddness in batches:
        scores = np.concatenate([scores, oddness])
        rows = (-scores).argsort(kind="stable")[:top]
        tables, scores = [pd.concat([*tables, table]).iloc[rows]], scores[rows]
    return tables[0], scores


def _oddest_cells(model: Any, table: Any) -> dict[str, Any]:
    """Return three columns of text, which are empty for a row that is empty or impossible."""
    import numpy as np

    from sumprod.estimators.suggestions import cell_surprises, suggestions
    from sumprod.table.encode import locate
    from sumprod.table.frames import as_frame
    from sumprod.table.levels import plain_level

    cells, columns = model._coding.cells(table), model.schema_.modelled
    surprises = cell_surprises(model, cells)
    rows = np.flatnonzero(~np.isnan(surprises).all(axis=1))
    positions = np.nanargmax(surprises[rows], axis=1)
    names, values, expected = np.full((3, len(table)), None, object)
    expected[rows] = suggestions(model, cells[rows], positions)
    sources = locate(as_frame(table), model.schema_)
    for position in np.unique(positions):
        own = rows[positions == position]
        names[own] = str(columns[position].name)
        values[own] = [str(plain_level(cell)) for cell in table.iloc[own, sources[position]]]
    return {"odd_column": names, "odd_value": values, "expected": expected}
