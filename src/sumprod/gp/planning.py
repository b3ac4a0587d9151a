"""Choosing the root's branches: their covariances, the sizes of their experts, and how many."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.gp.covariance import Covariance
from sumprod.gp.pilots import Residuals, Scored, left_out, rank_covariances
from sumprod.gp.settings import Settings, require_room
from sumprod.gp.sites import Sites
from sumprod.gp.structure import Shape
from sumprod.gp.tuning import Pilot
from sumprod.queries.rows import Runner

# How many nats a row a covariance may be behind the best, to get large experts, or small ones.
_LAG_FOR_LARGE, _LAG_FOR_SMALL = 0.015, 0.1

# Sites in an expert. Small experts learn the local noise, and large ones the function.
_LEAST_SMALL, _SMALL, _USUAL = 10, 90, 450
_WHOLE = 1200  # A table this small is one expert.
_MANY_SITES = 50_000  # Past it, small experts are twice the size, or their overheads would tell.
_LEAST_EFFORT_FOR_SMALL = 0.25

# If experts gain so many nats a row from twice the rows, they get the size in this range that
# the work allows.
_GAIN_FROM_SIZE, _LARGE = 0.07, (600, 1300)
_WORK = 1.6e11  # sites × partitions × size²

_N_BINS = 4  # of an input, to see whether the noise depends on it


class Branch(NamedTuple):
    covariance: Covariance
    shape: Shape
    units: FloatArray  # of each input, in which its spread is measured to choose a split


def plan(sites: Sites, settings: Settings, rng: Generator, runner: Runner) -> list[Branch]:
    """Return the root's branches. The first has the best covariance and the largest experts."""
    n_sites = len(sites.means)
    n_partitions = settings.n_sum_children or _n_partitions(n_sites, settings)
    small = _small_size(n_sites, settings)
    if n_sites > (size := settings.expert_size or _SMALL):
        n_kernels = 1 if _shares_partitions(settings) else len(settings.kernels)
        n_slots = n_kernels * n_partitions**settings.depth
        require_room(n_sites, n_slots * (2 if small else 1), n_slots * n_sites / size)

    pilot, ranked = rank_covariances(sites, settings, rng, runner)
    best = ranked[0][0]
    large = settings.expert_size or _large_size(pilot, best, n_sites, n_partitions, settings)
    shape = Shape(n_partitions, settings.n_product_children, large, settings.depth)
    # Experts that learn the local noise also split the inputs that matter only to that.
    noisiness = _noisiness(left_out(pilot, best)) if small or settings.fine_tune else 0.0
    branches = _branches(ranked, _LAG_FOR_LARGE, shape, noisiness * settings.fine_tune, settings)
    if small:
        shape = shape._replace(expert_size=small)
        branches += _branches(ranked, _LAG_FOR_SMALL, shape, noisiness, settings)
    return branches


def _shares_partitions(settings: Settings) -> bool:
    """Whether the number of partitions is for all kernels together, and not for each."""
    return settings.kernel == "auto" and not settings.n_sum_children


def _branches(
    ranked: list[Scored],
    most_lag: float,
    shape: Shape,
    noisiness: FloatArray | float,
    settings: Settings,
) -> list[Branch]:
    """Return a branch for each covariance that was asked for, or is close enough to the best."""
    kept = [one for one, lag in ranked if lag <= most_lag or settings.kernel != "auto"]
    counts = [shape.n_sum_children] * len(kept)
    if _shares_partitions(settings):
        counts = [len(range(rank, shape.n_sum_children, len(kept))) for rank in range(len(kept))]
    branches = []
    for covariance, count in zip(kept, counts, strict=True):
        relevance = covariance.lengths**-2
        units = (relevance / relevance.sum() + noisiness) ** -0.5
        if count:
            branches.append(Branch(covariance, shape._replace(n_sum_children=count), units))
    return branches


def _small_size(n_sites: int, settings: Settings) -> int:
    """Return the size of the small experts that stacking adds, or 0 for none."""
    if settings.weights != "stacked" or settings.expert_size or settings.fine_tune:
        return 0
    size = min(_SMALL * (1 if n_sites < _MANY_SITES else 2), n_sites // 5)
    return size if size >= _LEAST_SMALL and settings.effort >= _LEAST_EFFORT_FOR_SMALL else 0


def _n_partitions(n_sites: int, settings: Settings) -> int:
    """Eight for a small table, falling to four for a large one."""
    count = np.interp(np.log10(n_sites), [3, 5], [8, 4]) * np.sqrt(settings.effort)
    return int(np.clip(round(count ** (1 / settings.depth)), min(2, settings.depth), 64))


def _large_size(
    pilot: Pilot, covariance: Covariance, n_sites: int, n_partitions: int, settings: Settings
) -> int:
    if settings.fine_tune:
        return int(np.clip(n_sites // 6, 20, _SMALL))
    growth = settings.effort**0.25
    if n_sites <= _WHOLE * growth:
        return n_sites
    whole, halved = (left_out(pilot, covariance, n_parts).score for n_parts in (1, 2))
    if whole - halved < _GAIN_FROM_SIZE:
        return int(_USUAL * growth)
    n_memberships = n_sites * n_partitions**settings.depth
    affordable = np.sqrt(_WORK * np.sqrt(settings.effort) / n_memberships)
    return int(growth * np.clip(affordable, *_LARGE))


def _noisiness(residuals: Residuals) -> FloatArray:
    """Return how much of the variance of log(error² / its prediction) each input explains."""
    logs = np.log(residuals.squares / residuals.variances + 1e-3)
    logs -= logs.mean()
    edges = np.quantile(residuals.inputs, np.arange(1, _N_BINS) / _N_BINS, axis=0)
    bins = (residuals.inputs > edges[:, None]).sum(axis=0)
    members = [bins == number for number in range(_N_BINS)]
    between = sum((logs @ mark) ** 2 / np.maximum(mark.sum(axis=0), 1) for mark in members)
    by_chance = 4 * _N_BINS * logs.var()  # seldom reached by an input that explains nothing
    return np.maximum(between - by_chance, 0) / len(logs)
