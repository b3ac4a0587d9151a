"""A column as one side of a picture: cut into bins, which the model and the data both fill."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.estimators.numeric import level_numbers
from sumprod.leaves.axis import Axis
from sumprod.markup import counted
from sumprod.plot.canvas import label, library
from sumprod.table.schema import Column

OUTSIDE = -1
_LONG_TAIL = 15  # An upper half so many times as long as the lower one gets a log scale.
_MOST_SINGLE_VALUES = 32
_DAY = 86_400
_DATE_FORMATS = {  # for ticks a year, a month, a day, an hour, a minute and a second apart
    "formats": ["%Y", "%b\n%Y", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%b\n%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "", "%Y", "%Y", "%d %b %Y", "%d %b %Y %H:%M"],
}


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
        codes = np.argsort(-shares, kind="stable")[: most - int(len(shares) > most)]
        if column.kind == "ordinal":
            codes = np.sort(codes)
        elif (numbers := level_numbers(column)) is not None:
            codes = codes[np.argsort(numbers[codes])]
        return cls(column, codes, len(codes) < len(shares) or bool((cells == len(shares)).any()))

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
    def names(self) -> list[str]:
        n_others = len(self.column.levels) - len(self.codes)
        rest = f"({counted(n_others, 'other')})" if n_others else "(not fitted)"
        return [label(self.column.levels[code], 24) for code in self.codes] + [rest] * self.pooled

    def masses(self, leaves: Any) -> FloatArray:
        """Return the (n_leaves, n_bins) probabilities."""
        own = np.exp(leaves.log_point(self.codes[:, None] * 1.0)).T
        return np.column_stack([own, np.maximum(1 - own.sum(axis=1), 0)]) if self.pooled else own

    def bins(self, cells: FloatArray) -> IntArray:
        places = np.full(len(self.column.levels) + 1, len(self.codes) if self.pooled else OUTSIDE)
        places[self.codes] = np.arange(len(self.codes))
        return places[cells.astype(np.intp)]

    def scattered(self, cells: FloatArray, rng: Generator) -> FloatArray:
        return self.bins(cells) + rng.uniform(-0.3, 0.3, len(cells))

    def dress(self, ax: Any, side: str) -> None:
        names, ends = self.names, self.borders[[0, -1]]
        is_crowded = side == "x" and max(map(len, names)) * len(names) > 44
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
        (low, middle, high), step = spread, axis.grid.step
        unit = step and step * max(np.rint(axis.resolution / step), 1)
        if step and (high - low) / step < max(n_bins, _MOST_SINGLE_VALUES):
            unit, n_bins = step, int((high - low) / step) + 2
        margin = step / 2 or max(1e-6 * (high - low), 1e-9 * abs(high)) or 0.5
        start = float(axis.grid.edge_below(low)) if step else low - margin
        edges, bend = np.linspace(start, high + margin, n_bins + 1), 0.0
        is_skewed = low >= 0 and high - middle > _LONG_TAIL * (middle - low) > 0
        if is_skewed and high > 10 * middle and edges[1] - edges[0] > step:
            bend = max(low, middle / 20, 2 * step) if column.kind != "datetime" else 0.0
        if bend:
            first, last = np.arcsinh(edges[[0, -1]] / bend)
            edges = bend * np.sinh(np.linspace(first, last, n_bins + 1))
        if step:  # Bins that took turns to hold two values and three would draw a saw.
            widths = np.diff(edges) if bend else np.full(n_bins, edges[1] - edges[0])
            unit = step if bend else unit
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

    def placed(self, cells: FloatArray) -> FloatArray:
        """Return Matplotlib's coordinates, which count dates in days."""
        if self.column.kind != "datetime":
            return cells
        return cells / _DAY + library("dates").date2num(np.datetime64(0, "s"))

    def masses(self, leaves: Any) -> FloatArray:
        """Return the (n_leaves, n_bins) probabilities."""
        cdf = np.exp(leaves.log_between(-np.inf, self.edges[:, None])).T
        return np.maximum(np.diff(cdf), 0)

    def covers(self, cells: FloatArray) -> BoolArray:
        return (self.edges[0] < cells) & (cells <= self.edges[-1])

    def bins(self, cells: FloatArray) -> IntArray:
        return np.where(self.covers(cells), self.edges.searchsorted(cells) - 1, OUTSIDE)

    def scattered(self, cells: FloatArray, rng: Generator) -> FloatArray:
        shake = self.is_discrete * self.step * rng.uniform(-0.3, 0.3, len(cells))
        return self.placed(cells + shake)

    def dress(self, ax: Any, side: str) -> None:
        axis, name, ticker = getattr(ax, f"{side}axis"), label(self.column.name), library("ticker")
        if self.column.kind == "datetime":
            dates, zone = library("dates"), self.column.zone or "UTC"
            locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)
            axis.axis_date(zone)
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone, **_DATE_FORMATS))
        elif self.bend:
            getattr(ax, f"set_{side}scale")("asinh", linear_width=self.bend)
            axis.set_ticks(self._round_values())
            axis.set_minor_locator(ticker.NullLocator())
            axis.set_major_formatter(ticker.FuncFormatter(_brief))
            name += " (log scale)"
        else:
            is_whole = self.column.kind == "integer"
            steps = [1, 2, 5, 10]
            axis.set_major_locator(ticker.MaxNLocator("auto", integer=is_whole, steps=steps))
            if np.ptp(self.edges) > 2e4 and abs(self.edges).max() < 100 * np.ptp(self.edges) < 1e11:
                axis.set_major_formatter(ticker.FuncFormatter(_brief))
        name += " (seconds)" * self.column.dtype.startswith("timedelta")
        ax.set(**{f"{side}lim": self.borders[[0, -1]], f"{side}label": name})

    def _round_values(self) -> FloatArray:
        least, greatest = np.log10([max(self.edges[0], self.bend), self.edges[-1]])
        powers = np.arange(np.floor(least), greatest, 1 + (greatest - least) // 6)
        values = np.outer(10**powers, [1, 3] if greatest - least < 3 else [1]).ravel()
        return np.r_[0, values[values >= 10**least]]


def _brief(x: float, _: Any) -> str:
    if 1e4 <= abs(x) < 1e9:
        return f"{x / 1e3:g}k" if abs(x) < 1e6 else f"{x / 1e6:g}M"
    return f"{x:g}"


Scale = LevelScale | NumberScale


def counts(scale: Scale, cells: FloatArray) -> IntArray:
    bins = scale.bins(cells)
    return np.bincount(bins[bins != OUTSIDE], minlength=scale.n_bins)
