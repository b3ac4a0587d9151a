"""What sets each group apart, in words: the conditions that best tell it from the other rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.table.decode import decode_column
from sumprod.table.levels import plain_level
from sumprod.table.schema import Column

_N_CONDITIONS, _N_CANDIDATES = 3, 30
_N_CUTS = 31
_STANDARD_ERRORS = 4.0  # The best of many conditions differs by about three through chance alone.
_SECOND_BOUND = 0.05  # A range must gain so much over an open one.
_PRIOR_ROWS = 5  # A share among few rivals leans on that among all other rows.
_LONGEST_TEXT = 40


class _Condition(NamedTuple):
    """low ≤ cell < high. Shares are of the rows in which the cell is observed."""

    position: int
    low: float
    high: float
    inside: float
    outside: float
    standard_error: float

    def holds(self, x: FloatArray) -> BoolArray:
        return (self.low <= x) & (x < self.high)

    def lead(self, rivals: FloatArray) -> float:
        """Return how much commoner it is in the group than among these cells of other rows."""
        hits, n = self.holds(rivals).sum(), np.count_nonzero(~np.isnan(rivals))
        share = (hits + _PRIOR_ROWS * self.outside) / (n + _PRIOR_ROWS)
        return self.inside - share - self.standard_error


def describe(
    columns: Sequence[Column],
    flagged: Sequence[int],
    cells: FloatArray,
    labels: IntArray,
    n_groups: int,
) -> list[str]:
    """`cells` has these columns, and then a flag of a gap for each that is `flagged`."""
    if n_groups == 1:
        return ["all the rows"]
    flags = [Column(columns[j].name, "binary", ("present", "missing")) for j in flagged]
    columns, cells = [*columns, *flags], np.asfortranarray(cells)
    found: list[list[_Condition]] = [[] for _ in range(n_groups)]
    for position, (column, x) in enumerate(zip(columns, cells.T, strict=True)):
        seen = ~np.isnan(x)
        for label, fields in _conditions(column, x[seen], labels[seen], n_groups):
            found[label].append(_Condition(position, *fields))
    return [
        "; ".join(
            f"{_spelled(c, columns[c.position], cells[:, c.position])} "
            f"({c.inside:.0%} against {c.outside:.0%})"
            for c in _choose(own, cells, labels != label)
        )
        or "no single column clearly sets it apart"
        for label, own in enumerate(found)
    ]


def _conditions(
    column: Column, x: FloatArray, labels: IntArray, n_groups: int
) -> Iterator[tuple[int, tuple[float, ...]]]:
    """Yield each group's best condition on one column, a level or a range, if it beats chance."""
    if not len(x):
        return
    unordered = column.kind in ("binary", "category")
    cuts = np.arange(1.0, len(column.levels) + 1) if unordered else _cuts(column, x)
    n_bins, edges = len(cuts) + 1, np.r_[-np.inf, cuts, np.inf]
    bins = labels * n_bins + np.searchsorted(cuts, x, side="right")
    counts = np.bincount(bins, minlength=n_groups * n_bins).reshape(n_groups, n_bins)
    # A condition is a run of bins. The last bin of levels is for those that the model never saw.
    levels = np.arange(n_bins - 1)
    first, stop = (levels, levels + 1) if unordered else np.triu_indices(n_bins + 1, 1)
    below = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    meeting, sizes = below[:, stop] - below[:, first], counts.sum(axis=1)
    total, closed = meeting.sum(axis=0), (first > 0) & (stop < n_bins) & (not unordered)
    for label in np.flatnonzero((sizes > 0) & (sizes < len(x))).tolist():
        n_in, n_out = sizes[label], len(x) - sizes[label]
        inside, outside = meeting[label] / n_in, (total - meeting[label]) / n_out
        at = np.argmax(inside - outside - _SECOND_BOUND * closed)
        pooled = total[at] / len(x)
        error = np.sqrt(pooled * (1 - pooled) * (1 / n_in + 1 / n_out))
        if inside[at] - outside[at] > _STANDARD_ERRORS * error:
            yield label, (edges[first[at]], edges[stop[at]], inside[at], outside[at], error)


def _cuts(column: Column, x: FloatArray) -> FloatArray:
    """Return quantiles that read well: a real's are rounded to a hundredth of their range."""
    cuts = np.quantile(x, np.linspace(0, 1, _N_CUTS + 2)[1:-1], method="higher")
    cuts = np.append(cuts, x[x > cuts[-1]].min(initial=x.max()))  # Beyond a value most rows share.
    if column.kind == "real" and (spread := np.ptp(cuts)):
        digits = 2 - int(np.floor(np.log10(spread)))
        cuts = np.array([round(cut, digits) for cut in cuts.tolist()])
    return np.unique(cuts[cuts < len(column.levels)] if column.levels else cuts)


def _choose(found: list[_Condition], cells: FloatArray, rivals: BoolArray) -> Iterator[_Condition]:
    """Each next condition best parts the group from the other rows that meet those before it."""
    found = sorted(found, key=lambda c: c.outside + c.standard_error - c.inside)[:_N_CANDIDATES]
    for _ in range(min(_N_CONDITIONS, len(found))):
        leads = [condition.lead(cells[rivals, condition.position]) for condition in found]
        best = found.pop(int(np.argmax(leads)))
        rivals = rivals & best.holds(cells[:, best.position])
        yield best


def _spelled(condition: _Condition, column: Column, x: FloatArray) -> str:
    def value(number: float) -> str:
        return _text(decode_column(column, np.array([number]))[0])

    name, low, high = _text(column.name), condition.low, condition.high
    met = x[condition.holds(x)]
    if met.min() == met.max():
        return f"{name} = {value(met[0])}"
    if np.isfinite([low, high]).all():
        return f"{value(low)} <= {name} < {value(high)}"
    return f"{name} >= {value(low)}" if np.isfinite(low) else f"{name} < {value(high)}"


def _text(value: object) -> str:
    text = " ".join(str(plain_level(value)).split())
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."
