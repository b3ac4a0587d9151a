"""Means and variances of a numeric column's leaves, in the table's own units.

Powers are taken about the warp's centre, so that a large offset costs no precision.
"""

from collections.abc import Sequence

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.leaves.axis import Axis
from sumprod.leaves.categorical import Levels
from sumprod.leaves.parts import Part

# Gauss-Legendre panels in asinh of the distance from a leaf's mean, in standard deviations.
_REACH = np.array([0.7, 1.3, 1.8, 2.3, 2.9, 3.7, 5, 7, 10, 14, 20])
_PANEL_EDGES = np.r_[-_REACH[::-1], 0, _REACH]
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)
_FAR = 2.0  # A range that begins further out than this meets a steep tail, and needs short panels.
_SHORT_PANELS = np.geomspace(1e-4, 1, 5)
_FEW_CELLS = 32  # A range so short is summed, which is exact.


def leaf_moments(axis: Axis, parts: Sequence[Part]) -> tuple[FloatArray, FloatArray]:
    cells = _cells_to_sum(axis, parts)
    mass, first, second = np.sum([_power_sums(part, cells) for part in parts], axis=0)
    mean = first / np.maximum(mass, 1e-300)
    return axis.warp.centre + mean, np.maximum(second / np.maximum(mass, 1e-300) - mean**2, 0)


def _cells_to_sum(axis: Axis, parts: Sequence[Part]) -> FloatArray:
    """Return the run of integers that are about as wide as a leaf: rounding moves its mean."""
    if not axis.counted:
        return np.empty(0)
    variances = [
        part.law.moments()[1][part.log_weight > -np.inf] for part in parts if part.is_latent
    ]
    narrowest = np.sqrt(np.concatenate([*variances, [np.inf]]).min())
    least, greatest = axis.seen
    margin = greatest - least + 8
    cells = axis.integers_near_centre(least - margin, greatest + margin)
    return cells[axis.warp.slope(cells) > narrowest / 2]


def _power_sums(part: Part, cells: FloatArray) -> FloatArray:
    """Return the (3, n_leaves) integrals of 1, x and x². A latent law goes on beyond `cells`."""
    if isinstance(part.law, Levels):
        return _summed(part, part.axis.atoms)
    if not part.is_latent:
        mean, variance = part.law.moments()
        if part.least <= 0 and part.greatest == np.inf:
            first = mean - part.axis.warp.centre
            return np.exp(part.log_weight) * np.array([first**0, first, first**2 + variance])
        reach = (np.maximum(mean, part.least) + 12 * np.sqrt(variance)).max() + 60
        return _summed(part, np.arange(np.ceil(part.least), min(part.greatest, reach) // 1 + 1))
    grid = part.axis.grid
    if part.greatest - part.least < _FEW_CELLS * grid.step:
        first, last = grid.within(part.least, part.greatest)
        n_cells = round(float(last - first) / grid.step) + 1
        return _summed(part, grid.nearest(first + grid.step * np.arange(n_cells)))
    if not len(cells):
        return _integrated(part, -np.inf, np.inf)
    beyond = _integrated(part, -np.inf, cells[0] - 1) + _integrated(part, cells[-1] + 1, np.inf)
    return _summed(part, cells) + beyond


def _summed(part: Part, values: FloatArray) -> FloatArray:
    masses = np.exp(part.log_between(values[:, None], values[:, None]))
    return (values - part.axis.warp.centre) ** np.arange(3)[:, None] @ masses


def _integrated(part: Part, least: float, greatest: float) -> FloatArray:
    log_mass = part.log_between(least, greatest)
    mass, step = np.exp(log_mass), part.axis.grid.step
    if not mass.any():
        return np.zeros((3, len(mass)))
    warp, (lower, upper) = part.axis.warp, part.edges(least, greatest)
    first, second = _latent_moments(part, lower, upper)

    # Rounding to the grid: Sheppard's correction, with Euler-Maclaurin's terms for each edge.
    second = second + step**2 / 12
    for edge, sign in ((lower, 1), (upper, -1)):
        if step and np.isfinite(edge):
            x, inside = warp.inverse(edge), edge + sign * 1e-12
            log_ratio = (
                part.log_weight + part.law.log_density(inside) - np.maximum(log_mass, -1e300)
            )
            cell_share = np.exp(np.minimum(log_ratio + np.log(step * warp.slope(x)), np.log(6)))
            shift = sign * cell_share * step / 12
            first, second = first + shift, second + 2 * (x - warp.centre) * shift
    return mass * np.array([np.ones_like(first), first, second])


def _latent_moments(
    part: Part, lower: FloatArray, upper: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return E[x] and E[x²] before rounding, given that the latent value is in a range."""
    warp, (mean, variance) = part.axis.warp, part.law.moments()
    spread = np.sqrt(variance)
    if warp.is_straight and lower == -np.inf and upper == np.inf:
        first = warp.inverse(mean) - warp.centre
        return first, first**2 + (spread / warp.slope(warp.centre)) ** 2

    breaks = np.array([lower, upper, warp.forward(warp.start), warp.forward(warp.stop)])
    start, stop, *kinks = np.arcsinh((breaks[:, None] - mean) / spread)
    edges = [np.broadcast_to(_PANEL_EDGES[:, None], (len(_PANEL_EDGES), len(mean)))]
    if not warp.is_straight:
        edges += kinks
    if start.max() > _FAR:
        edges.append(start + _SHORT_PANELS[:, None])
    if stop.min() < -_FAR:
        edges.append(stop - _SHORT_PANELS[:, None])
    panels = np.clip(np.sort(np.vstack(edges), axis=0), start, stop)
    half = np.diff(panels, axis=0)[:, None] / 2
    s = panels[:-1, None] + half * (1 + _NODES[:, None])
    u = mean + spread * np.sinh(s)
    log_density = np.maximum(part.law.log_density(u), -1e300)
    weights = np.exp(log_density - log_density.max(axis=(0, 1))) * np.cosh(s)
    weights *= half * _NODE_WEIGHTS[:, None] + 1e-300
    weights /= weights.sum(axis=(0, 1))
    x = warp.inverse(u) - warp.centre
    return (weights * x).sum(axis=(0, 1)), (weights * x * x).sum(axis=(0, 1))
