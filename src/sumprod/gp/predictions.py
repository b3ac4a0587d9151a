"""A fitted model's answers for encoded rows, in the target's own unit."""

from collections.abc import Callable

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.blocks import map_blocks, split
from sumprod.gp.expert import Moments
from sumprod.gp.gaps import N_DONORS, completions
from sumprod.gp.mixture import Mixture
from sumprod.gp.regression import Regression
from sumprod.queries.rows import Runner

# Experts outside the cache are factorised once for each batch, so batches are large.
_BATCH_CELLS = 2**22
_BLOCK_CELLS = 2**16
_INPUTS_A_SLOT = 8  # that take as much memory as one expert's answer does

Measure = Callable[[IntArray, Mixture], FloatArray]  # of some rows and their standardised mixtures


def means_and_stds(fit: Regression, cells: FloatArray, runner: Runner) -> FloatArray:
    """Return (n_rows, 2)."""

    def measure(_: IntArray, mixture: Mixture) -> FloatArray:
        return np.c_[fit.target.inverse(mixture.mean()), fit.unit * np.sqrt(mixture.variance())]

    return _measured(fit, cells, measure, 2, runner)


def quantiles(fit: Regression, cells: FloatArray, runner: Runner, q: FloatArray) -> FloatArray:
    """Return (n_rows, len(q))."""

    def measure(_: IntArray, mixture: Mixture) -> FloatArray:
        return fit.target.inverse(np.column_stack([mixture.quantile(each) for each in q]))

    return _measured(fit, cells, measure, len(q), runner)


def log_densities(fit: Regression, cells: FloatArray, runner: Runner, y: FloatArray) -> FloatArray:
    """Return log p(y | row), which is 0 where y is missing."""
    targets = fit.target.forward(np.nan_to_num(y))

    def measure(rows: IntArray, mixture: Mixture) -> FloatArray:
        return mixture.log_density(targets[rows])[:, None]

    found = _measured(fit, cells, measure, 1, runner)[:, 0]
    return np.where(np.isnan(y), 0.0, found - np.log(fit.unit))


def _measured(
    fit: Regression, cells: FloatArray, measure: Measure, width: int, runner: Runner
) -> FloatArray:
    """Return (n_rows, width) measures, a batch of rows at a time."""
    inputs, found = fit.features.read(cells), np.empty((len(cells), width))
    has_gaps = np.isnan(inputs).sum(axis=1) > 0
    cells_a_point = max(fit.committee.structure.n_slots, inputs.shape[1] // _INPUTS_A_SLOT)
    n_points = np.where(has_gaps, N_DONORS, 1).cumsum()
    batch_of_row = (n_points - 1) // max(1, _BATCH_CELLS // cells_a_point)
    for batch in np.split(np.arange(len(inputs)), np.flatnonzero(np.diff(batch_of_row)) + 1):
        whole, gappy = batch[~has_gaps[batch]], batch[has_gaps[batch]]
        share = runner.share(len(batch) / max(1, len(inputs)))
        _measure_batch(fit, inputs, whole, gappy, measure, found, share)
    return found


def _measure_batch(
    fit: Regression,
    inputs: FloatArray,
    whole: IntArray,
    gappy: IntArray,
    measure: Measure,
    found: FloatArray,
    runner: Runner,
) -> None:
    """A whole row is one point. A row with gaps is the even mixture of its completions."""
    points = inputs[whole]
    if len(gappy):
        completed = completions(inputs[gappy], fit.donor_pool)
        points = np.vstack([points, completed.reshape(-1, inputs.shape[1])])
    experts, moments = fit.committee.predict(fit.features.add_trend(points), runner)

    def answer(block: tuple[IntArray, int, int]) -> None:
        rows, first_point, points_a_row = block
        own = slice(first_point, first_point + len(rows) * points_a_row)
        mixture = fit.mixture(experts[own], Moments(*(field[own] for field in moments)))
        found[rows] = measure(rows, mixture.pooled(points_a_row))

    blocks = [
        (rows[part], first_point + part.start * points_a_row, points_a_row)
        for rows, first_point, points_a_row in ((whole, 0, 1), (gappy, len(whole), N_DONORS))
        for part in split(len(rows), 1 + _BLOCK_CELLS // (experts.shape[1] * points_a_row))
    ]
    map_blocks(answer, blocks, runner.workers)
