"""Naive local experts, the generalised product of experts, and the robust committee machine.

They use the regressor's own experts and optimiser, so that only the way of combining differs.
"""

import numpy as np

from benchmarks.peers import SEED
from sumprod import DSMGPRegressor
from sumprod.engine.blocks import split
from sumprod.gp.committee import Committee
from sumprod.gp.covariance import Covariance
from sumprod.gp.expert import Expert
from sumprod.gp.pilots import rank_covariances
from sumprod.gp.sites import Sites
from sumprod.gp.structure import Shape, Structure, build
from sumprod.queries.rows import Runner

Prediction = tuple[np.ndarray, np.ndarray]  # means, and variances with noise


def squared_exponential(sites: Sites, size: int) -> Covariance:
    """Return the thesis's covariance, with no local means or scales, tuned on local experts."""
    settings = DSMGPRegressor("se", expert_size=size, local_scale=False)._settings()
    _, ranked = rank_covariances(sites, settings, np.random.default_rng(SEED), Runner())
    return ranked[0][0]


def partitions(sites: Sites, covariance: Covariance, shape: Shape) -> Structure:
    return build(sites.inputs, [(covariance.lengths, shape)], np.random.default_rng(SEED))


def local_experts(sites: Sites, covariance: Covariance, size: int, new: np.ndarray) -> Prediction:
    """Each row is predicted by the expert of its region in one partition."""
    structure = partitions(sites, covariance, Shape(1, 2, size, 1))
    committee = Committee(sites, structure, [covariance], structure.branch, 0)
    _, (mean, signal, noise) = committee.predict(new, Runner())
    return mean[:, 0], (signal + noise)[:, 0]


def products(
    sites: Sites, covariance: Covariance, size: int, new: np.ndarray
) -> dict[str, Prediction]:
    """Every expert of one partition predicts every row, and their Gaussians are multiplied.

    The gPoE (Cao and Fleet 2014) and the rBCM (Deisenroth and Ng 2015) both raise an expert to the
    entropy β that it removes. The first makes the powers sum to 1; the second divides by priors.
    """
    prior, noise = covariance.amplitude, covariance.amplitude * covariance.noise
    powers, precision, pull = np.zeros((3, len(new)))
    for rows in partitions(sites, covariance, Shape(1, 2, size, 1)).members(sites.inputs):
        expert = Expert(covariance, sites.take(rows))
        for block in split(len(new), 512):
            mean, signal, _ = expert.predict(new[block])
            signal = signal.clip(1e-12 * prior, prior)
            power = 0.5 * np.log(prior / signal) + 1e-12
            powers[block] += power
            precision[block] += power / signal
            pull[block] += power / signal * mean
    corrected = precision + (1 - powers) / prior
    return {
        "gPoE": (pull / precision, powers / precision + noise),
        "rBCM": (pull / corrected, 1 / corrected + noise),
    }


def all_baselines(
    sites: Sites, covariance: Covariance, size: int, new: np.ndarray
) -> dict[str, Prediction]:
    arguments = sites, covariance, size, new
    return {"local experts": local_experts(*arguments), **products(*arguments)}
