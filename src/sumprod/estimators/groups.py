"""Groups of similar rows, for any density model: tables in, labels and descriptions out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.checks import generator, require_whole
from sumprod.errors import SumprodError
from sumprod.estimators.display import groups_html
from sumprod.estimators.streaming import Stream, open_for
from sumprod.groups.clustering import MOST_GROUPS, MOST_LINKED, Grouping, find_grouping
from sumprod.groups.describing import describe
from sumprod.table.stream import is_path

if TYPE_CHECKING:
    from sumprod.estimators.density import DensityModel

_DESCRIBED_ROWS, _DESCRIBED_CELLS = 20_000, 10**7


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """What `groups` returns. Groups are numbered from 0, the largest first."""

    labels: IntArray  # (n_rows,)
    embedding: FloatArray  # (n_rows,) rows with similar induced trees lie close together
    sizes: IntArray  # (n_groups,)
    descriptions: list[str]

    def _repr_html_(self) -> str:
        return groups_html(self)

    def __repr__(self) -> str:
        return summary(self.sizes, self.descriptions)


def summary(sizes: IntArray, descriptions: list[str]) -> str:
    n_rows, many = sizes.sum(), len(sizes) > 1
    lines = [f"{len(sizes)} group{'s' * many} of {n_rows:,} row{'s' * int(n_rows > 1)}."]
    lines[0] += " Shares are of a group's rows, against all others." * many
    for label, (size, text) in enumerate(zip(sizes, descriptions, strict=True)):
        lines.append(f"{label}: {size:,} row{'s' * int(size != 1)} ({size / n_rows:.0%}): {text}")
    return "\n".join(lines)


class Sorter(NamedTuple):
    """The groups of a table, as found on a sample of it."""

    grouping: Grouping
    descriptions: list[str]

    def place(self, model: "DensityModel", table: Any) -> tuple[IntArray, FloatArray]:
        return self.place_cells(model, model._coding.cells(table))

    def place_cells(self, model: "DensityModel", cells: FloatArray) -> tuple[IntArray, FloatArray]:
        with model._running("Grouping") as runner:
            return self.grouping.place(cells, runner)

    def sizes(self, labels: IntArray) -> IntArray:
        return np.bincount(labels, minlength=self.grouping.n_groups)


def find_groups(model: "DensityModel", X: Any, n_groups: int | None, random_state: Any) -> Groups:
    if is_path(X):
        stream = Stream(model, open_for(model, X))
        sorter = stream_sorter(stream, n_groups, random_state)
        batches = zip(*stream.answers(sorter.place, "Grouping"), strict=True)
        labels, embedding = map(np.concatenate, batches)
    else:
        cells = model._coding.cells(X)
        sorter = _sorter(model, len(cells), cells.__getitem__, n_groups, random_state)
        labels, embedding = sorter.place_cells(model, cells)
    return Groups(labels, embedding, sorter.sizes(labels), sorter.descriptions)


def stream_sorter(stream: Stream, n_groups: int | None, random_state: Any) -> Sorter:
    """Find the groups of a table on disk, in one pass that keeps only the sample."""

    def read(rows: IntArray) -> FloatArray:
        def pick(model: Any, batch: Any) -> FloatArray:
            return model._coding.cells(batch)[batch.index.isin(rows)]

        return np.concatenate(list(stream.answers(pick, "Reading")))[rows.argsort().argsort()]

    return _sorter(stream.model, stream.table.n_rows, read, n_groups, random_state)


def _sorter(
    model: Any,
    n_rows: int,
    read: Callable[[IntArray], FloatArray],
    n_groups: int | None,
    random_state: Any,
) -> Sorter:
    if n_groups is not None:
        n_groups = require_whole("n_groups", n_groups, 1, MOST_GROUPS)
    if not n_rows:
        raise SumprodError("The table has no rows to group.")
    rng, coding = generator(random_state), model._coding
    n_described = np.clip(_DESCRIBED_CELLS // len(coding.columns), MOST_LINKED, _DESCRIBED_ROWS)
    cells = read(rng.choice(n_rows, min(n_rows, n_described), replace=False))
    with model._running("Finding groups") as runner:
        linked, others = np.split(cells, [MOST_LINKED])
        part = len(linked) / len(cells)
        grouping, labels = find_grouping(
            model.circuit_, _is_ensemble(model), linked, n_groups, rng, runner.share(part)
        )
        labels = np.append(labels, grouping.place(others, runner.share(1 - part))[0])
    texts = describe(coding.schema.modelled, coding.flagged, cells, labels, grouping.n_groups)
    return Sorter(grouping, texts)


def _is_ensemble(model: Any) -> bool:
    """Whether the root's inputs are a posterior's draws, or repetitions of a random structure."""
    return not {"n_draws", "n_repetitions"}.isdisjoint(model.get_params(deep=False))
