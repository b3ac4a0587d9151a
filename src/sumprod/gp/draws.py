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
    fit: Regression, cells: FloatArray, n_samples: int, rng: Generator, runner: Runner
) -> FloatArray:
    """Return (n_rows, n_samples) values of the standardised function, without noise.

    Weights that change from row to row define no process. Under them a draw has the blended
    mean and width, and the correlations of a tree from the first branch.
    """
    inputs, structure = fit.features.read(cells), fit.committee.structure
    if np.isnan(inputs).any():
        inputs = filled(inputs, fit.pool)
    inputs = fit.features.add_trend(inputs)
    is_process = fit.weights in ("posterior", "uniform")
    log_weights = (fit.posterior if fit.weights == "posterior" else fit.prior).log_weights.copy()
    if not is_process:
        log_weights[structure.levels[0][1:]] = -np.inf
    reached = structure.route(inputs)
    held = np.array([draw_tree(structure, log_weights, rng)[[*reached]] for _ in range(n_samples)])
    samples = {e: np.flatnonzero(holds) for e, holds in zip(reached, held.T, strict=True)}
    wanted = [expert for expert in reached if len(samples[expert])]
    if (most := max((len(reached[expert]) for expert in wanted), default=0)) > MAX_JOINT_ROWS:
        raise SumprodError(
            f"{most:,} rows fall to one expert, and a function is drawn at no more than "
            f"{MAX_JOINT_ROWS:,} together. Give fewer rows."
        )
    draws, seed = np.empty((len(inputs), n_samples)), int(rng.integers(2**63))

    def task(number: int, expert: Expert) -> None:
        mean, covariance = expert.joint(inputs[reached[number]])
        root = _square_root(covariance)
        noise = np.random.default_rng([seed, number]).normal(size=(len(mean), len(samples[number])))
        values = root @ noise[: root.shape[1]]
        if is_process:
            values += mean[:, None]
        else:
            values /= np.maximum(np.linalg.norm(root, axis=1, keepdims=True), 1e-150)
        draws[np.ix_(reached[number], samples[number])] = values

    fit.committee.visit(wanted, task, runner.share(1 if is_process else 0.5))
    if is_process:
        return draws
    experts, moments = fit.committee.predict(inputs, runner.share(0.5))
    mixture, first = fit.mixture(experts, moments), structure.branch[experts] == 0
    signal, noise = (np.sum(part, axis=1, where=first & (experts >= 0)) for part in moments[1:])
    width = np.sqrt(mixture.variance() * signal / (signal + noise))
    return mixture.mean()[:, None] + width[:, None] * draws


def _square_root(covariance: FloatArray) -> FloatArray:
    """Return R with R Rᵀ = covariance, by pivoting: a smooth posterior is far from full rank."""
    factor, pivots, rank, _ = dpstrf(covariance, lower=1)
    return np.tril(factor)[np.argsort(pivots), :rank]
