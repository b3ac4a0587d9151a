"""The tail of Student's t in lanes: many times quicker than SciPy's, and it never underflows."""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import entry
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import filled, load, n_lanes, smaller, store, where
from sumprod.engine.workspace import lane_rows

# Enough for 1e-12 at the border between the two expansions, where each is slowest.
_SERIES_TERMS = 44
_FRACTION_PAIRS = 15


def log_upper_tail(t: FloatArray, dof: FloatArray, log_peak: FloatArray) -> FloatArray:
    """Return log P(T > t) for finite t ≥ 0, where `log_peak` is the log-density at 0."""
    shape = np.broadcast_shapes(np.shape(t), np.shape(dof))
    size = int(np.prod(shape))
    tiles = lane_rows(3, -(-size // n_lanes(float)), dtype=float)
    flat = tiles.reshape(3, -1)
    flat[:, size:] = 1.0
    for row, source in zip(flat, (t, dof, log_peak), strict=True):
        row[:size].reshape(shape)[...] = source
    _log_upper_tail(*tiles)
    return flat[0, :size].reshape(shape)


@entry
def _log_upper_tail(points: FloatArray, dofs: FloatArray, log_peaks: FloatArray) -> None:
    for row in range(len(points)):
        t, dof = load(points, row), load(dofs, row)
        ratio = t * t / dof
        growth = 1.0 + ratio  # What this rounds off is put back: a large ν would magnify it.
        log_growth = log(growth) + (ratio - (growth - 1.0)) / growth
        log_density = load(log_peaks, row) - 0.5 * (dof + 1.0) * log_growth

        # Near the centre: ½ - t f(t) ₂F₁((ν + 1) / 2, 1; 3/2; t² / (ν + t²)).
        y = smaller(ratio / (1.0 + ratio), 0.5)
        first = 0.5 * (dof + 1.0) * y
        series = filled(points, 1.0)
        for n in range(_SERIES_TERMS - 1, -1, -1):
            series = 1.0 + series * (first + n * y) * (1 / (n + 1.5))
        central = 0.5 - t * exp(log_density) * series

        # Further out: f(t) (ν + t²) / (ν t) · ₂F₁(1, ½; ν/2 + 1; -ν/t²), by Gauss's fraction.
        z, c = 1.0 / ratio, 0.5 * dof
        fraction = c + 2 * _FRACTION_PAIRS
        for n in range(_FRACTION_PAIRS - 1, -1, -1):
            fraction = c + (2 * n + 1) + (n + 1) * (c + (n + 0.5)) * z / fraction
            fraction = c + 2 * n + (n + 0.5) * (c + n) * z / fraction
        outer = (1.0 + ratio) / t * c / fraction

        far = (t > 3.0) | (ratio > 1 / 3)
        store(points, row, log(where(far, outer, central)) + where(far, log_density, 0.0))
