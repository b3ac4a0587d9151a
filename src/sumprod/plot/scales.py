"""A column as one side of a picture: cut into bins, which the model and the data both fill."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.estimators.numeric import level_numbers
from sumprod.leaves.axis import Axis
from sumprod.markup import counted
from sumprod.plot import ticks
from sumprod.plot.canvas import label
from sumprod.table.schema import Column

OUTSIDE = -1
_LONG_TAIL = 15  # An upper half so many times as long as the lower one gets a log scale.
_MOST_SINGLE_VALUES = 32
_MOST_UPRIGHT_CHARACTERS = 44  # of all the names along the bottom
_JITTER = 0.3  # of a bin, either way


@dataclass(frozen=True, eq=False)
class LevelScale:
    """Level `codes[k]` lies at k. With `pooled`, one more place holds all the other levels."""

    column: Column
    codes: IntArray
    pooled: bool
    is_discrete = True

    @classmethod
    def of(cls, column: Column, shares: FloatArray, cells: FloatArray, most: int) -> "LevelScale":
        """Keep the commonest levels, in their own order if they have one."""
        codes = np.argsort(-shares, kind="stable")[: most - 1 if len(shares) > most else most]
        if column.kind == "ordinal":
            codes = np.sort(codes)
        elif (numbers := level_numbers(column)) is not None:
            codes = codes[np.argsort(numbers[codes])]
        has_unseen = bool((cells == len(shares)).any())
        return cls(column, codes, len(codes) < len(shares) or has_unseen)

    @property
    def n_bins(self) -> int:
        return len(self.codes) + self.pooled

    @property
    def borders(self) -> FloatArray:
        return np.arange(self.n_bins + 1) - 0.5

    @property
    def centres(self) -> FloatArray:
        return np.arange(float(self.n_bins))

    @property
    def widths(self) -> FloatArray:
        return np.ones(self.n_bins)

    @property
    def names(self) -> list[str]:
        names = [label(self.column.levels[code], 24) for code in self.codes]
        if self.pooled:
            n_others = len(self.column.levels) - len(self.codes)
            names.append(f"({counted(n_others, 'other')})" if n_others else "(not fitted)")
        return names

    def masses(self, leaves: Any) -> FloatArray:
        """Return the (n_leaves, n_bins) probabilities."""
        own = np.exp(leaves.log_point(self.codes[:, None] * 1.0)).T
        return np.column_stack([own, np.maximum(1 - own.sum(axis=1), 0)]) if self.pooled else own

    def bins(self, cells: FloatArray) -> IntArray:
        places = np.full(len(self.column.levels) + 1, len(self.codes) if self.pooled else OUTSIDE)
        places[self.codes] = np.arange(len(self.codes))
        return places[cells.astype(np.intp)]

    def scattered(self, cells: FloatArray, rng: Generator) -> FloatArray:
        return self.bins(cells) + rng.uniform(-_JITTER, _JITTER, len(cells))

    def dress(self, ax: Any, side: str) -> None:
        names, ends = self.names, self.borders[[0, -1]]
        is_crowded = side == "x" and max(map(len, names)) * len(names) > _MOST_UPRIGHT_CHARACTERS
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        getattr(ax, f"{side}axis").set_ticks(self.centres, names, fontsize="small", **slant)
        limits = ends if side == "x" else ends[::-1]
        ax.set(**{f"{side}lim": limits, f"{side}label": label(self.column.name)})


@dataclass(frozen=True, eq=False)
class NumberScale:
    """Bin k is (edges[k], edges[k + 1]]. The side is even in asinh(x / bend), if `bend` is set."""

    column: Column
    edges: FloatArray
    step: float = 0.0
    bend: float = 0.0

    @classmethod
    def of(cls, column: Column, axis: Axis, spread: FloatArray, n_bins: int) -> "NumberScale":
        """Cover `spread`, a low value, a middle one and a high one, with bins of whole steps."""
        (low, _, high), step = spread, axis.grid.step
        unit = step * max(np.rint(axis.resolution / step), 1) if step else 0.0
        if step and (high - low) / step < max(n_bins, _MOST_SINGLE_VALUES):
            unit, n_bins = step, int((high - low) / step) + 2
        margin = step / 2 or max(1e-6 * (high - low), 1e-9 * abs(high)) or 0.5
        start = float(axis.grid.edge_below(low)) if step else low - margin
        edges, bend = np.linspace(start, high + margin, n_bins + 1), 0.0
        widths = np.full(n_bins, edges[1] - edges[0])
        if column.kind != "datetime" and widths[0] > step and (bend := _bend(spread, step)):
            first, last = np.arcsinh(edges[[0, -1]] / bend)
            edges = bend * np.sinh(np.linspace(first, last, n_bins + 1))
            widths, unit = np.diff(edges), step
        if step:  # Bins that took turns to hold two values and three would draw a saw.
            edges = start + np.r_[0, (np.ceil(widths / unit - 1e-9) * unit).cumsum()]
            edges = edges[: edges.searchsorted(high) + 1]
        return cls(column, np.unique(edges), step, bend)

    @property
    def n_bins(self) -> int:
        return len(self.edges) - 1

    @property
    def is_discrete(self) -> bool:
        """Whether each bin is a single value, of few."""
        is_fine = np.diff(self.edges).max() < 1.5 * self.step
        return bool(is_fine and self.n_bins <= _MOST_SINGLE_VALUES + 1)

    @property
    def borders(self) -> FloatArray:
        return self.placed(self.edges)

    @property
    def centres(self) -> FloatArray:
        return (self.borders[1:] + self.borders[:-1]) / 2

    @property
    def widths(self) -> FloatArray:
        """As drawn, against the median bin. On a log scale, whole steps make bins unequal."""
        if self.is_discrete or not self.bend:
            return np.ones(self.n_bins)
        drawn = np.diff(np.arcsinh(self.edges / self.bend))
        return drawn / np.median(drawn)

    def placed(self, cells: FloatArray) -> FloatArray:
        """Return Matplotlib's coordinates, which count dates in days."""
        return ticks.day_numbers(cells) if self.column.kind == "datetime" else cells

    def masses(self, leaves: Any) -> FloatArray:
        """Return the (n_leaves, n_bins) probabilities."""
        cdf = np.exp(leaves.log_between(-np.inf, self.edges[:, None])).T
        return np.maximum(np.diff(cdf), 0)

    def covers(self, cells: FloatArray) -> BoolArray:
        return (self.edges[0] < cells) & (cells <= self.edges[-1])

    def bins(self, cells: FloatArray) -> IntArray:
        return np.where(self.covers(cells), self.edges.searchsorted(cells) - 1, OUTSIDE)

    def scattered(self, cells: FloatArray, rng: Generator) -> FloatArray:
        reach = _JITTER * self.step if self.is_discrete else 0.0
        return self.placed(cells + reach * rng.uniform(-1, 1, len(cells)))

    def dress(self, ax: Any, side: str) -> None:
        axis, name = getattr(ax, f"{side}axis"), label(self.column.name)
        if self.column.kind == "datetime":
            ticks.of_dates(axis, self.column.zone or "UTC")
        elif self.bend:
            getattr(ax, f"set_{side}scale")("asinh", linear_width=self.bend)
            ticks.of_powers(axis, max(self.edges[0], self.bend), self.edges[-1])
            name += " (log scale)"
        else:
            ticks.of_numbers(axis, self.edges[0], self.edges[-1], self.column.kind == "integer")
        if self.column.dtype.startswith("timedelta"):
            name += " (seconds)"
        ax.set(**{f"{side}lim": self.borders[[0, -1]], f"{side}label": name})


def _bend(spread: FloatArray, step: float) -> float:
    """Return where the side of a long-tailed column turns logarithmic; 0 for any other column."""
    low, middle, high = spread
    is_skewed = low >= 0 and high - middle > _LONG_TAIL * (middle - low) > 0
    return max(low, middle / 20, 2 * step) if is_skewed and high > 10 * middle else 0.0


Scale = LevelScale | NumberScale


def counts(scale: Scale, cells: FloatArray) -> IntArray:
    bins = scale.bins(cells)
    return np.bincount(bins[bins != OUTSIDE], minlength=scale.n_bins)
