"""Finding a numeric column's axis from its values. No rule depends on the column's unit."""

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.leaves.axis import Axis, Grid, Warp, is_wild
from sumprod.leaves.point_masses import find_spikes, with_common_values

FEW_INTEGERS = 24  # With at most so many values, a leaf may give each a probability of its own.
_ROWS_A_LISTED_VALUE = 4  # With fewer, the next row may well bring a new value.
_MOST_WILD = 0.005  # of the rows at either end, or one row
FEWEST_TAME = 10  # distinct values
_MOST_CELLS = 1e7
_WALL_ROWS = 10  # So many rows at the extreme and none beyond: it is a bound.
_WARP_POINTS = 512
_WARP_GAIN = 0.02  # nats a row
_BENDS = 3.0 ** np.arange(-8, 2)
_DATE_RANGE = (-9.2e9, 9.2e9)  # seconds that every data frame library can hold


def survey(
    values: FloatArray,
    kind: str,
    n_levels: int = 0,
    plain: bool = False,
    ceiling: float | None = None,
) -> Axis:
    """Describe a column from its observed `values`; a `plain` axis has no warp and no spikes."""
    distinct, counts = np.unique(values if len(values) else [0.0], return_counts=True)
    if kind != "ordinal":
        tame = _find_tame(distinct, counts)
        distinct, counts = distinct[tame], counts[tame]
    counted = kind in ("integer", "ordinal")
    step, origin = (1.0, 0.0) if counted else _find_grid(distinct)
    resolution = max(step, _gap_between_ties(distinct, counts))

    repeated = kind == "ordinal" or counts.sum() >= _ROWS_A_LISTED_VALUE * len(distinct)
    listed = counted and len(distinct) <= FEW_INTEGERS and bool(repeated)
    if listed:
        atoms, body = distinct, counts
    elif plain:
        atoms, body = distinct[:0], counts
    else:
        spikes = find_spikes(counts)
        atoms = distinct[with_common_values(spikes, distinct, counts, step)]
        body = counts * ~spikes if (~spikes).sum() > 1 else counts
    lowest, highest = _find_bounds(distinct, counts, kind, n_levels, step, origin)
    highest = min(highest, ceiling or np.inf)
    # A bound that lies a rounding error off the grid must not shut out its own cell.
    grid = Grid(step, origin, lowest, highest)
    first, last = grid.nearest(distinct[[0, -1]]).tolist()
    grid = Grid(step, origin, min(lowest, first), max(highest, last))
    warp = _find_warp(distinct, body, resolution, plain or listed)
    return Axis(
        grid, warp, resolution, atoms, listed, counted, (float(distinct[0]), float(distinct[-1]))
    )


def _find_tame(distinct: FloatArray, counts: IntArray) -> slice:
    """Return the values to learn from: all but a few that lie wildly far from the rest.

    Even a little weight on one such value would swamp every mean.
    """
    n_rows = max(_MOST_WILD * counts.sum(), 1)
    first = int(np.searchsorted(counts.cumsum(), n_rows, "right"))
    last = len(distinct) - 1 - int(np.searchsorted(counts[::-1].cumsum(), n_rows, "right"))
    if last - first + 1 < FEWEST_TAME:
        return slice(None)
    while True:  # A heavy tail is taken in step by step; only a leap stays outside.
        (tame,) = np.nonzero(~is_wild(distinct, distinct[first], distinct[last]))
        if (tame[0], tame[-1]) == (first, last):
            return slice(first, last + 1)
        first, last = tame[0], tame[-1]


def _find_grid(distinct: FloatArray) -> tuple[float, float]:
    """Return the coarsest step and an origin that all values lie on, by Euclid's algorithm."""
    if len(distinct) < 3:
        return 0.0, 0.0
    gaps, span = np.diff(distinct), distinct[-1] - distinct[0]
    small = np.sort(gaps)[:256]
    # Large numbers lie on the grid of floating point itself, which says nothing of the column.
    step, finest = small[0], max(span / _MOST_CELLS, 64 * np.spacing(abs(distinct).max()))
    while step > finest:
        rest = abs(small - np.rint(small / step) * step)
        stray = rest > 0.01 * step
        if not stray.any():
            break
        step = rest[stray].min()
    else:
        return 0.0, 0.0
    step = small.sum() / np.rint(small / step).sum()
    exact = span / np.rint(gaps / step).sum()
    tidy = float(f"{exact:.4g}")
    for step, origin in ((tidy, 0.0), (tidy, distinct[0]), (exact, 0.0), (exact, distinct[0])):
        cells = (distinct - origin) / step
        play = Grid(step, origin, -np.inf, np.inf).play(distinct)
        if (abs(cells - np.rint(cells)) * step <= play).all():
            return float(step), float(origin)
    return 0.0, 0.0


def _gap_between_ties(distinct: FloatArray, counts: IntArray) -> float:
    """Return the usual gap between repeated values, if most values are repeated."""
    tied = counts > 1
    if tied.sum() < 3 or tied.mean() < 0.5:
        return 0.0
    return float(np.quantile(np.diff(distinct[tied]), 0.25, method="lower"))


def _find_bounds(
    distinct: FloatArray, counts: IntArray, kind: str, n_levels: int, step: float, origin: float
) -> tuple[float, float]:
    least, greatest = float(distinct[0]), float(distinct[-1])
    if kind == "ordinal":
        return 0.0, n_levels - 1.0
    if kind == "datetime":
        return min(least, _DATE_RANGE[0]), max(greatest, _DATE_RANGE[1])
    lowest, highest = -np.inf, np.inf
    if least >= 0:
        first = origin % step if step else 0.0
        lowest = min(least, first if first or kind == "integer" else step)
    elif greatest <= 0:
        highest = 0.0
    wall = max(_WALL_ROWS, 0.005 * counts.sum()) if len(distinct) > 1 else np.inf
    return least if counts[0] >= wall else lowest, greatest if counts[-1] >= wall else highest


def _find_warp(distinct: FloatArray, counts: IntArray, resolution: float, straight: bool) -> Warp:
    """Return the warp under which the column is nearest to Gaussian, if it clearly beats none."""
    n_rows = counts.sum()
    ranks = np.rint(np.linspace(1, n_rows, min(n_rows, _WARP_POINTS)))
    x = distinct[np.searchsorted(counts.cumsum(), ranks)]
    middle, span = float(x[len(x) // 2]), float(x[-1] - x[0])
    if not span:
        return Warp(middle, resolution or abs(middle) or 1.0, middle, middle, 0.0, 1.0)
    z = (x - middle) / span
    line = Warp(middle, span, middle, middle, z.mean(), np.hypot(z.std(), resolution / span / 4))
    if straight:
        return line

    # Skew to the right, heavy tails, skew to the left. A bend must cover a twentieth of the rows,
    # or the likelihood would reward a spike at its centre.
    centres = np.array([z[0], 0.0, z[-1]])[:, None, None]
    distances = np.sort(abs(z - centres), axis=-1)
    typical = np.maximum(distances[..., len(z) // 2, None], 1e-12)
    least = np.maximum(distances[..., len(z) // 20 + 1, None], max(resolution / span, 1e-12))
    bends = np.maximum(typical * _BENDS[:, None], least)
    bent = np.arcsinh((z - centres) / bends)
    loss = np.log(bent.std(axis=-1)) + np.log(np.hypot(z - centres, bends)).mean(axis=-1)
    best = np.unravel_index(loss.round(9).argmin(), loss.shape)
    if loss[best] > np.log(z.std()) - _WARP_GAIN - 4 / n_rows:
        return line
    centre, bend = middle + span * centres[best[0]].item(), span * bends[best].item()
    return Warp(centre, bend, float(x[0]), float(x[-1]), bent[best].mean(), bent[best].std())
