"""How a numeric column's values relate to the latent axis that its leaves live on."""

from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray

_FARTHEST = 1e140  # Latent values are squared.
_LISTING_REACH = 2048
_FENCE = 10  # spans


def _clip(x: Any, least: Any, greatest: Any) -> Any:
    """As `np.clip`, whose checks would take most of the time on a wide table's short columns."""
    return np.minimum(np.maximum(x, least), greatest)


def is_wild(x: Any, least: Any, greatest: Any) -> Any:
    """Mark values so far outside a range that they must be typos or codes for "unknown"."""
    margin = _FENCE * (greatest - least)
    return (margin > 0) & ((x < least - margin) | (x > greatest + margin))


class Grid(NamedTuple):
    """The values a column can take: origin + k · step within the bounds; any, if step is 0."""

    step: float
    origin: float
    lowest: float
    highest: float

    def _value(self, k: Any) -> FloatArray:
        value = self.origin + k * self.step
        if self.step == int(self.step):
            return value
        # Dropping the last digits turns 39.100000000000001 into 39.1.
        clean = np.round(value, 6 - int(np.floor(np.log10(self.step))))
        return np.where(abs(k) < 1e9, clean, value)

    def nearest(self, x: Any) -> FloatArray:
        if not self.step:
            return x
        with np.errstate(over="ignore"):  # A value too far to count the steps to is infinite.
            return self._value(np.rint((x - self.origin) / self.step))

    def play(self, x: Any) -> FloatArray:
        """Return how far off the grid single precision or a change of unit may put a value."""
        return np.minimum(1e-6 * self.step + 1e-7 * abs(x), 0.01 * self.step)

    def edge_above(self, x: Any) -> FloatArray:
        """Return where rounding stops giving values that are at most x."""
        if not self.step:
            return x
        nearest = self.nearest(x)
        return nearest + np.where(nearest <= x, 0.5, -0.5) * self.step

    def edge_below(self, x: Any) -> FloatArray:
        """Return where rounding starts giving values that are at least x."""
        if not self.step:
            return x
        nearest = self.nearest(x)
        return nearest + np.where(nearest >= x, -0.5, 0.5) * self.step

    def within(self, least: Any, greatest: Any) -> tuple[FloatArray, FloatArray]:
        """Return the first and the last value in a range."""
        first, last = self.nearest(least), self.nearest(greatest)
        first = np.where(first < least, self.nearest(first + self.step), first)
        return first, np.where(last > greatest, self.nearest(last - self.step), last)


class Warp(NamedTuple):
    """u = (asinh((x - centre) / bend) - shift) / spread between `start` and `stop`.

    Outside them it goes on straight, so tails that are Student's on u have means in x.
    Where `start` is `stop`, it is straight throughout.
    """

    centre: float
    bend: float
    start: float
    stop: float
    shift: float
    spread: float

    @property
    def is_straight(self) -> bool:
        return self.start == self.stop

    @property
    def is_one_sided(self) -> bool:
        return min(self.centre - self.start, self.stop - self.centre) < 1e-9 * self.bend

    def slope(self, x: Any) -> FloatArray:
        inside = _clip(x, self.start, self.stop)
        return 1 / self.spread / np.hypot(inside - self.centre, self.bend)

    def forward(self, x: Any) -> FloatArray:
        inside = self.start if self.is_straight else _clip(x, self.start, self.stop)
        bent = (np.arcsinh((inside - self.centre) / self.bend) - self.shift) / self.spread
        with np.errstate(over="ignore"):
            u = bent + (x - inside) * self.slope(inside)
        return np.where(np.isinf(x), x, _clip(u, -_FARTHEST, _FARTHEST))

    def stretch(self, middle: Any, width: Any) -> tuple[FloatArray, FloatArray]:
        """Return the middle and the width that an interval has on the latent axis."""
        lower, upper = self.forward(middle - width / 2), self.forward(middle + width / 2)
        cancels = upper - lower < 1e-5 * np.maximum(abs(upper), 1)
        # Each half has a slope of its own, because the warp may straighten in the middle.
        slope = (self.slope(middle - width / 4) + self.slope(middle + width / 4)) / 2
        return (lower + upper) / 2, np.where(cancels, width * slope, upper - lower)

    def inverse(self, u: Any) -> FloatArray:
        start, stop = self.forward(np.array([self.start, self.stop]))
        inside = start if self.is_straight else _clip(u, start, stop)
        x = self.centre + self.bend * np.sinh(inside * self.spread + self.shift)
        return x + (u - inside) / self.slope(x)


class Axis(NamedTuple):
    """A cell is a latent value, warped back and rounded to the grid; or else one of the atoms."""

    grid: Grid
    warp: Warp
    resolution: float  # the usual distance between recorded values, at least the grid's step
    atoms: FloatArray  # sorted values that have a mass of their own
    is_listed: bool  # the atoms are all the values seen, and any law may add to their mass
    counted: bool  # a cell's score is its mass, not a density
    seen: tuple[float, float]  # the range of the training values, wild ones aside

    def edges(self) -> tuple[FloatArray, FloatArray]:
        """Return the bounds of a value before it is rounded."""
        return self.grid.edge_below(self.grid.lowest), self.grid.edge_above(self.grid.highest)

    def around(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the range that a point stands for: it may be a rounding error off the grid."""
        play = 0.0 if self.counted else 2 * self.grid.play(x)
        return x - play, x + play

    def integers_near_centre(self, least: float, greatest: float) -> FloatArray:
        """Return the integers of a range, or as many of them as are worth listing."""
        centre = np.rint(self.warp.centre)
        start, stop = max(least, centre - _LISTING_REACH), min(greatest, centre + _LISTING_REACH)
        return np.arange(start, stop + 1)
