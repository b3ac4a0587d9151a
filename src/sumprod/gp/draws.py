"""Random functions: an induced tree, then a joint draw from each of its experts."""

import numpy as np
from numpy.random import Generator
from scipy.linalg.lapack import dpstrf

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.gp.evidence import draw_tree
from sumprod.gp.expert import Expert
from sumprod.gp.gaps import filled
from sumprod.gp.regression import Regression
from sumprod.queries.rows import Runner

MAX_JOINT_ROWS = 5000


def draw_functions(
    fit: Regression, cells: FloatArray, runner: Runner, n_samples: int, rng: Generator
) -> FloatArray:
    """Return (n_rows, n_samples) values of the function in the target's unit, without noise.

    Weights that change from row to row define no process. Under them a draw has the blended
    mean and width, and the correlations of a tree from the first branch.
    """
    inputs, structure = fit.features.read(cells), fit.committee.structure
    if np.isnan(inputs).any():
        inputs = filled(inputs, fit.donor_pool)
    inputs = fit.features.add_trend(inputs)
    log_weights = (fit.posterior if fit.weights == "posterior" else fit.prior).log_weights.copy()
    is_process = fit.weights in ("posterior", "uniform")
    if not is_process:
        log_weights[structure.children[0][1:]] = -np.inf
        runner = runner.share(0.5)
    reached = structure.route(inputs)
    holds = [draw_tree(structure, log_weights, rng)[list(reached)] for _ in range(n_samples)]
    samples = dict(zip(reached, map(np.flatnonzero, np.transpose(holds)), strict=True))
    wanted = [expert for expert in reached if len(samples[expert])]
    _require_few_rows(max((len(reached[expert]) for expert in wanted), default=0))
    draws, seed = np.empty((len(inputs), n_samples)), int(rng.integers(2**63))

    def task(number: int, expert: Expert) -> None:
        rows, own = reached[number], samples[number]
        mean, covariance = expert.joint(inputs[rows])
        root = _square_root(covariance)
        noise = np.random.default_rng([seed, number]).normal(size=(len(rows), len(own)))
        values = root @ noise[: root.shape[1]]
        if is_process:
            values += mean[:, None]
        else:  # Keep only the correlations.
            values /= np.maximum(np.linalg.norm(root, axis=1, keepdims=True), 1e-150)
        draws[np.ix_(rows, own)] = values

    fit.committee.visit(wanted, task, runner)
    if not is_process:
        mean, std = _blended_function(fit, inputs, runner)
        draws = mean[:, None] + std[:, None] * draws
    return fit.target.inverse(draws)


def _require_few_rows(n_rows: int) -> None:
    if n_rows > MAX_JOINT_ROWS:
        raise SumprodError(
            f"{n_rows:,} rows fall to one expert, and a function is drawn at no more than "
            f"{MAX_JOINT_ROWS:,} together. Give fewer rows."
        )


def _blended_function(
    fit: Regression, inputs: FloatArray, runner: Runner
) -> tuple[FloatArray, FloatArray]:
    """Return the prediction's mean, and its standard deviation less the first branch's share of
    noise.
    """
    experts, moments = fit.committee.predict(inputs, runner)
    mixture = fit.mixture(experts, moments)
    is_first = (experts >= 0) & (fit.committee.structure.branch[experts] == 0)
    signal, noise = (part.sum(axis=1, where=is_first) for part in (moments.signal, moments.noise))
    return mixture.mean(), np.sqrt(mixture.variance() * signal / (signal + noise))


def _square_root(covariance: FloatArray) -> FloatArray:
    """Return R with R Rᵀ = covariance, by pivoting: a smooth posterior is far from full rank."""
    factor, pivots, rank, _ = dpstrf(covariance, lower=1)
    return np.tril(factor)[np.argsort(pivots), :rank]
