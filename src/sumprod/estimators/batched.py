"""The queries of a density model that take more than one answer for each batch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray
from sumprod.checks import generator, require_whole
from sumprod.circuit.circuit import Circuit
from sumprod.errors import SumprodError
from sumprod.estimators.streaming import Answer, Stream, without_progress
from sumprod.table import batching
from sumprod.table.added import with_columns

if TYPE_CHECKING:
    from sumprod.estimators.density import Conditions, DensityModel

# To score a row as if it had been held out, all the encoded rows must be in memory.
MAX_HELD_OUT_CELLS = 2**24


def mean_score(stream: Stream) -> float:
    """Return the mean log-score, or NaN for no rows."""
    totals = stream.answers(lambda model, batch: model.score_samples(batch).sum(), "Scoring")
    total, n_rows = float(sum(totals)), stream.table.n_rows
    return total / n_rows if n_rows else np.nan


def held_out_oddness(stream: Stream, fitted: bool | None) -> FloatArray | None:
    """Return every row's outlier score, or None if the rows are to be scored as new ones."""
    model: Any = stream.model
    is_small = stream.table.n_rows * len(model._coding.columns) <= MAX_HELD_OUT_CELLS
    if fitted and not is_small:
        raise SumprodError(
            f"fitted=True takes a file of at most {MAX_HELD_OUT_CELLS:,} cells. Leave it out: "
            "among so many rows, one row does little for its own score."
        )
    if not is_small or fitted is False:
        return None
    cells = stream.answers(lambda model, batch: model._coding.cells(batch), "Reading")
    return model._oddness(np.concatenate(list(cells)), fitted)


def with_oddness(
    stream: Stream, query: Callable[[Any, pd.DataFrame, FloatArray], Answer]
) -> Iterator[Answer]:
    """Yield the answer for a model, a batch and the batch's outlier scores."""
    known = held_out_oddness(stream, None)

    def answer(model: Any, batch: pd.DataFrame) -> Answer:
        oddness = model.outlier_scores(batch, False) if known is None else known[batch.index]
        return query(model, batch, oddness)

    return stream.answers(answer, "Scoring")


def imputed(stream: Stream, draws: int | None, random_state: Any) -> Iterator[pd.DataFrame]:
    """Yield the filled batches. Draws come one below the other, numbered from 1 in `draw`."""
    if draws is None:
        yield from stream.answers(lambda model, batch: model.impute(batch), "Imputing")
        return
    require_whole("draws", draws, 1)
    rng, whole = generator(random_state), stream.model

    def complete(circuit: Circuit, number: int, model: Any, batch: pd.DataFrame) -> pd.DataFrame:
        with model._running("Imputing") as runner:
            table = model._completed(batch, model._coding.cells(batch), circuit, rng, runner)
        return with_columns(table, {"draw": number}, first=True)

    for number in range(1, draws + 1):
        query = partial(complete, whole._one_draw(rng), number)
        yield from stream.answers(query, f"Draw {number} of {draws}")


def sampled(
    model: "DensityModel", n_samples: int, given: "Conditions | None", random_state: Any
) -> Iterator[Any]:
    """Yield new rows, a batch at a time."""
    require_whole("n_samples", n_samples, 1)
    evidence, rng = model._given(given), generator(random_state)
    size = max(1, batching.CHUNK_CELLS // len(model.schema_.columns))
    with model._running("Sampling") as runner:
        for start in range(0, n_samples, size):
            n_rows = min(size, n_samples - start)
            yield model._new_rows(n_rows, evidence, rng, runner.share(n_rows / n_samples))


def over_partitions(model: "DensityModel", method: str, frame: Any, meta: Any) -> Any:
    """Return a Dask collection of a query's answers, which are worked out where the rows are."""
    from dask import delayed

    check_is_fitted(model, "schema_")
    # As a task of its own, the model travels once to a worker, and not with each partition.
    shared = delayed(without_progress(model), traverse=False, pure=False)
    return frame.map_partitions(_on_partition, shared, method, meta=meta, enforce_metadata=False)


def _on_partition(partition: pd.DataFrame, model: "DensityModel", method: str) -> Any:
    answer = getattr(model, method)(partition)
    is_table = isinstance(answer, pd.DataFrame)
    return answer if is_table else pd.Series(answer, partition.index, name="log_density")
