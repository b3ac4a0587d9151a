"""Choosing the root's branches: their covariances, the sizes of their experts, and how many."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.gp.covariance import Covariance
from sumprod.gp.pilots import Residuals, left_out, rank_covariances
from sumprod.gp.settings import Settings, require_room
from sumprod.gp.sites import Sites
from sumprod.gp.structure import Shape
from sumprod.gp.tuning import Pilot
from sumprod.queries.rows import Runner

# How many nats a row a covariance may be behind the best, to get large experts, or small ones.
_CLOSE, _NEAR = 0.015, 0.1
_HUNGRY = 0.07  # nats a row that experts gain from twice the rows, if their size matters
_SMALL, _USUAL, _WHOLE, _LARGE = 90, 450, 1200, (600, 1300)
_MANY_SITES = 50_000  # Past it, the overheads of small experts would tell.
_WORK = 1.6e11  # sites × partitions × size², for large experts
_N_BINS = 4


class Branch(NamedTuple):
    covariance: Covariance
    shape: Shape
    units: FloatArray  # of each input, in which its spread is measured to choose a split


def plan(sites: Sites, settings: Settings, rng: Generator, runner: Runner) -> list[Branch]:
    """Return the root's branches. The first has the best covariance and the largest experts."""
    n_sites, is_auto = len(sites.means), settings.kernel == "auto"
    count = settings.n_sum_children or _n_partitions(n_sites, settings)
    is_shared_out = is_auto and not settings.n_sum_children  # `count` is then for all kernels
    small = min(_SMALL * (1 if n_sites < _MANY_SITES else 2), n_sites // 5)
    is_sized = settings.expert_size or settings.fine_tune or settings.effort < 0.25
    has_small = settings.weights == "stacked" and small >= 10 and not is_sized
    if n_sites > (size := settings.expert_size or _SMALL):
        n_slots = (1 if is_shared_out else len(settings.kernels)) * count**settings.depth
        require_room(n_sites, n_slots * (1 + has_small), n_slots * n_sites / size)

    pilot, ranked = rank_covariances(sites, settings, rng, runner)
    best = ranked[0][0]

    def layer(size: int, reach: float, noisiness: FloatArray | float) -> list[Branch]:
        kept = [covariance for covariance, lag in ranked if lag <= reach or not is_auto]
        branches = []
        for rank, covariance in enumerate(kept[: count if is_shared_out else None]):
            share = len(range(rank, count, len(kept))) if is_shared_out else count
            shape = Shape(share, settings.n_product_children, size, settings.depth)
            relevance = covariance.lengths**-2
            units = (relevance / relevance.sum() + noisiness) ** -0.5
            branches.append(Branch(covariance, shape, units))
        return branches

    large = settings.expert_size or _expert_size(pilot, best, n_sites, count, settings)
    # Small experts know the local noise, so they also split inputs that matter only to that.
    noisiness = _noisiness(left_out(pilot, best)) if has_small or settings.fine_tune else 0.0
    branches = layer(large, _CLOSE, noisiness * settings.fine_tune)
    return branches + layer(small, _NEAR, noisiness) if has_small else branches


def _n_partitions(n_sites: int, settings: Settings) -> int:
    """Eight for a small table, falling to four for a large one."""
    count = np.interp(np.log10(n_sites), [3, 5], [8, 4]) * np.sqrt(settings.effort)
    return int(np.clip(round(count ** (1 / settings.depth)), min(2, settings.depth), 64))


def _expert_size(
    pilot: Pilot, covariance: Covariance, n_sites: int, count: int, settings: Settings
) -> int:
    if settings.fine_tune:
        return int(np.clip(n_sites // 6, 20, _SMALL))
    growth = settings.effort**0.25
    if n_sites <= _WHOLE * growth:
        return n_sites
    whole, halved = (left_out(pilot, covariance, n_parts).score for n_parts in (1, 2))
    if whole - halved < _HUNGRY:
        return int(_USUAL * growth)
    affordable = np.sqrt(_WORK * np.sqrt(settings.effort) / (n_sites * count**settings.depth))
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
