"""Growing the tree of slices, one level of sums at a time."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.engine.blocks import map_blocks
from sumprod.engine.streams import new_key
from sumprod.fitting.network import require_small
from sumprod.fitting.rows import training_rows
from sumprod.learnspn.bins import ranked
from sumprod.learnspn.clustering import halve
from sumprod.learnspn.independence import independent_groups
from sumprod.learnspn.settings import Settings
from sumprod.learnspn.slices import Scope, Slice, whole_scope
from sumprod.learnspn.sparse import BELL, Features, gather, tally
from sumprod.leaves.parametric import Parametric
from sumprod.queries.rows import Runner

_USUAL_MIN_ROWS = 15
_USUAL_PARAMETERS = 4e6  # Unless `min_rows` is given, a large table gets at most about so many.
_MOST_LONE_SUMS = 2  # on a path, over one column alone
_FEWEST_FOR_SHAPE = 50  # rows; the Jarque-Bera test needs many

Job = tuple[Slice, IntArray]  # a slice and its rows


class Grower:
    """`root` is the tree so far, and `rows` the table that it was grown on."""

    def __init__(
        self,
        families: Parametric,
        cells: FloatArray,
        weights: FloatArray,
        settings: Settings,
        rng: Generator,
    ) -> None:
        self.settings, self._key = settings, new_key(rng)
        self.rows, source = training_rows(families, cells, weights, rng)
        self._x = np.array(self.rows.cells.mT, order="C").reshape(-1, len(families.form))
        self._weights = self.rows.weights().ravel()[: len(source)]
        ordered = np.array([domain.axis is not None for domain in families.domains])
        ranks, scope = ranked(cells, ordered), whole_scope(families)
        self._ranks = ranks._replace(codes=ranks.codes.take(source, axis=1))
        # Slices of n rows have about 2 / n of the parameters that a leaf for every cell would.
        affordable = 2 * len(source) * len(scope.usual) / _USUAL_PARAMETERS
        self._fewest_distinct = 2 if settings.min_rows else max(2, affordable)
        tallies = np.empty(len(scope.usual))
        tally(self._features(np.arange(len(source)), scope), self._weights, tallies)
        imagined = settings.smoothing * scope.usual
        self.root = Slice(scope, self._weights.sum(), tallies, imagined, [])

    def levels(self, runner: Runner) -> Iterator[int]:
        """Add a level of sums to the tree at each turn, and yield its depth."""
        waiting: list[Job] = [(self.root, np.arange(len(self._weights)))]
        n_parameters, all_cells = len(self.root.tallies), _n_cells(waiting)
        n_earlier = 0  # A slice's number keys its random stream.
        for depth in count(1):
            jobs, open_cells = list(enumerate(waiting, n_earlier)), _n_cells(waiting)
            found = map_blocks(lambda job: self._split(job[0], *job[1]), jobs, runner.workers)
            waiting = [job for children in found for job in children]
            runner.advance((open_cells - _n_cells(waiting)) / all_cells)
            if not waiting:
                return
            n_earlier += len(jobs)
            n_parameters += sum(len(child.tallies) for child, _ in waiting) // 2
            require_small(n_parameters, "Raise min_rows, or set max_depth")
            yield depth

    def _features(self, rows: IntArray, scope: Scope) -> Features:
        return gather(self._x, rows, scope.variables, scope.kind, scope.slot_start)

    def _is_final(self, own: Slice, rows: IntArray) -> bool:
        return (
            own.weight < (self.settings.min_rows or _USUAL_MIN_ROWS)
            or len(rows) < self._fewest_distinct
            or own.n_lone_sums >= _MOST_LONE_SUMS
        )

    def _split(self, number: int, parent: Slice, rows: IntArray) -> list[Job]:
        """Give a slice a sum for each group of dependent columns. Return the sums' children."""
        if self._is_final(parent, rows):
            return []
        settings, weights = self.settings, self._weights[rows]
        children: list[Job] = []
        for index, inside in enumerate(self._groups(parent.scope, rows, weights)):
            scope, slots = parent.scope.narrowed(inside), inside[parent.scope.slot_column]
            whole, features = parent.tallies[slots], self._features(rows, scope)
            how, key = settings.clustering, self._key + index
            side, second = halve(features, weights, whole, how, key, number)
            if side.all() or not side.any():
                continue
            imagined = settings.smoothing * scope.imagined_row(whole + parent.imagined[slots])
            size, n_lone = float(weights @ side), parent.n_lone_sums + (len(scope.columns) == 1)
            pair = (
                Slice(scope, parent.weight - size, whole - second, imagined, [], n_lone),
                Slice(scope, size, second, imagined, [], n_lone),
            )
            parent.sums.append(pair)
            children += zip(pair, (rows[~side], rows[side]), strict=True)
        return children

    def _groups(self, scope: Scope, rows: IntArray, weights: FloatArray) -> Iterator[BoolArray]:
        """Mark each set of columns that a product of leaves does not fit."""
        columns, test = scope.columns, self.settings.independence
        level = self.settings.significance / max(len(columns) - 1, 1)
        group = independent_groups(self._ranks, rows, columns, weights, test, level)
        size = np.bincount(group, minlength=len(group))
        is_unfit = size > 1
        # A number that is alone in its group may still need a mixture.
        group_of_variable = group[scope.slot_column[scope.slot_start[:-1]]]
        lone = (scope.kind == BELL) & (size[group_of_variable] == 1)
        if len(rows) >= _FEWEST_FOR_SHAPE and lone.any():
            x = self._x[rows[:, None], scope.variables[lone]]
            is_unfit[group_of_variable[lone]] = _jarque_bera(x, weights) > -2 * np.log(level)
        return (group == label for label in np.flatnonzero(is_unfit))


def _jarque_bera(x: FloatArray, weights: FloatArray) -> FloatArray:
    """Return n (skew² / 6 + excess kurtosis² / 24), which is χ²(2) for a Gaussian column."""
    seen = ~np.isnan(x)
    n = weights @ seen + 1e-300
    x = np.where(seen, x - weights @ np.where(seen, x, 0) / n, 0)
    square = x * x
    second, third, fourth = (weights @ power / n for power in (square, square * x, square**2))
    spread = np.maximum(second, 1e-12)
    return n * (third**2 / spread**3 / 6 + (fourth / spread**2 - 3) ** 2 / 24) * (second > 1e-12)


def _n_cells(jobs: list[Job]) -> float:
    """Return a measure of the work that is left, for the progress bar."""
    return sum(own.weight * len(own.tallies) for own, _ in jobs)
