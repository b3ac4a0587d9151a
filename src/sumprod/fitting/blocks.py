"""The rows of a large table, which learners reach only through sums over its blocks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sumprod.fitting.rows import FINGERPRINTS, Rows
from sumprod.fitting.stores import Fold, Store


class Blocks(NamedTuple):
    """Each block's rows are in random order, so one share of every block is a random sample."""

    store: Store
    n_places: int  # for rows, in all the tiles
    most_tiles: int  # of a block
    weight: float  # of all the rows
    fingerprint: int  # as `rows.fingerprint` gives for the whole table
    checksum: int  # of the rows and their weights, in order
    start: float = 0.0  # Folds visit this share of each block,
    stop: float = 1.0
    factor: float = 1.0  # and multiply its weights by this.

    @staticmethod
    def of(store: Store, workers: int) -> "Blocks":
        sizes, _ = store.fold(Fold(_measure, _add_sizes), None, workers)
        hash_sums, checksums = zip(*store.identities(), strict=True)
        n_places, most_tiles, weight = sizes or (0, 0, 0.0)
        fingerprint = sum(hash_sums) % FINGERPRINTS if all(hash_sums) else 0
        return Blocks(store, n_places, most_tiles, weight, fingerprint, sum(checksums))

    @property
    def size(self) -> int:
        return round(self.n_places * (self.stop - self.start))

    def first(self, n_rows: int) -> "Blocks":
        return self._replace(stop=min(n_rows / self.n_places, 1.0))

    def parts(self, n_parts: int) -> list["Blocks"]:
        """Cut every block into so many batches, or into its tiles if those are fewer."""
        n = min(n_parts, self.most_tiles)
        return [self._replace(start=index / n, stop=(index + 1) / n) for index in range(n)]

    def scaled(self, factor: float) -> "Blocks":
        return self._replace(factor=self.factor * factor)

    def fold(
        self,
        task: Callable[[Rows, int, Any], tuple[Any, Any]],
        add: Callable[[Any, Any], Any],
        marks: Any,
        workers: int,
    ) -> tuple[Any, Any]:
        """Return the sum of a task's results and its next marks: see `Fold`."""
        fold = Fold(partial(_scaled, task, self.factor), add, self.start, self.stop, has_marks=True)
        return self.store.fold(fold, marks, workers)

    def total(
        self, task: Callable[[Rows, int], Any], add: Callable[[Any, Any], Any], workers: int
    ) -> Any:
        """Return the sum of `task(rows, first_tile)`."""
        scaled = partial(_scaled, partial(_unmarked, task), self.factor)
        return self.store.fold(Fold(scaled, add, self.start, self.stop), None, workers)[0]


def _scaled(task: Callable[..., Any], factor: float, rows: Rows, *others: Any) -> Any:
    return task(rows if factor == 1 else rows.scaled(factor), *others)


def _unmarked(task: Callable[[Rows, int], Any], rows: Rows, first_tile: int, _: Any) -> Any:
    return task(rows, first_tile), None


def _measure(rows: Rows, *_: Any) -> tuple[tuple[int, int, float], None]:
    return (rows.size, len(rows.cells), float(rows.weights().sum())), None


def _add_sizes(a: tuple[int, int, float], b: tuple[int, int, float]) -> tuple[int, int, float]:
    return a[0] + b[0], max(a[1], b[1]), a[2] + b[2]
