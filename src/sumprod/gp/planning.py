"""Choosing covariances and the shapes of the root's branches, on a sample of experts."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import map_blocks
from sumprod.gp.covariance import Covariance
from sumprod.gp.expert import Expert
from sumprod.gp.settings import Settings, require_room
from sumprod.gp.sites import Sites
from sumprod.gp.structure import Shape, build
from sumprod.gp.tuning import Pilot, first_guess, tune_shared
from sumprod.queries.rows import Runner

_PILOT_SIZE, _PILOT_SITES, _STEPS = 300, 4000, 25
_ROBUST_LOSS = 1.03  # in squared error, that robust hyperparameters may cost
# How many nats a row a covariance may be behind the best, to get large experts, or small ones.
_CLOSE, _NEAR = 0.015, 0.1
_HUNGRY = 0.07  # nats a row that experts gain from twice the rows, if their size matters
_SMALL, _USUAL, _WHOLE, _LARGE = 90, 450, 1200, (600, 1300)
_WORK = 1.6e11  # sites × partitions × size², for large experts


class Branch(NamedTuple):
    covariance: Covariance
    shape: Shape


def plan(sites: Sites, settings: Settings, rng: Generator, runner: Runner) -> list[Branch]:
    """Return the root's branches. The first has the best covariance and the largest experts."""
    n_sites, effort, is_auto = len(sites.means), settings.effort, settings.kernel == "auto"
    count = settings.n_sum_children or _n_partitions(n_sites, settings)
    if n_sites > (size := settings.expert_size or _SMALL):
        n_slots = len(settings.kernels) * count**settings.depth
        require_room(n_sites, n_slots, n_slots * n_sites / size * bool(settings.expert_size))

    pilot, ranked = _rank_covariances(sites, settings, rng, runner)
    large = settings.expert_size or _expert_size(pilot, ranked[0][1], n_sites, count, settings)
    layers = [(large, _CLOSE)]
    if settings.weights == "stacked" and not (settings.expert_size or settings.fine_tune):
        # Small experts know the local noise best. Past 50,000 rows their overheads would tell.
        small = min(_SMALL * (1 if n_sites < 50_000 else 2), n_sites // 5)
        layers += [(small, _NEAR)] * (small >= 10 and effort >= 0.25)

    branches = []
    for size, reach in layers:
        kept = [covariance for lag, covariance in ranked if lag <= reach or not is_auto]
        if settings.n_sum_children or not is_auto:
            shares = [count] * len(kept)
        else:
            shares = [len(range(rank, count, len(kept))) for rank in range(len(kept))]
        branches += [
            Branch(covariance, Shape(share, settings.n_product_children, size, settings.depth))
            for covariance, share in zip(kept, shares, strict=True)
            if share
        ]
    return branches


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
        return min(n_sites, int(_WHOLE * growth))
    whole, halved = (_left_out(pilot, covariance, n_parts)[0] for n_parts in (1, 2))
    if whole - halved < _HUNGRY:
        return int(_USUAL * growth)
    affordable = np.sqrt(_WORK * np.sqrt(settings.effort) / (n_sites * count**settings.depth))
    return int(growth * np.clip(affordable, *_LARGE))


def _rank_covariances(
    sites: Sites, settings: Settings, rng: Generator, runner: Runner
) -> tuple[Pilot, list[tuple[float, Covariance]]]:
    """Tune each kernel. Return them best first, with the evidence a row that each is behind."""
    size, workers = min(settings.expert_size or _PILOT_SIZE, _PILOT_SIZE), runner.workers
    growth = np.sqrt(settings.effort)
    n_sites, steps = _PILOT_SITES * growth, int(_STEPS * np.clip(growth, 0.3, 8))
    # From Matérn 3/2, which is seldom far wrong, outwards: each kernel starts from its neighbour.
    kernels = sorted(settings.kernels, key=lambda kernel: abs(kernel - 1))
    start = first_guess(kernels[0], settings.local_scale, sites.inputs.shape[1])
    # Splits are made in units of the length scales, so those are learned roughly first.
    rough = _pilot(sites, start.lengths, max(1, 2 * size // 3), n_sites / 2, rng)
    start, _ = tune_shared(rough, start, 2 * steps // 3, workers)
    pilot = _pilot(sites, start.lengths, size, n_sites, rng)
    tuned = {start.kernel: tune_shared(pilot, start, steps, workers)}
    if settings.local_scale:
        # With its own scale, a noisy expert cannot outvote the others. But a flat one can.
        plain = tuned[start.kernel][0]
        robust = tune_shared(pilot, plain._replace(own_scale=True), steps, workers)
        errors = map_blocks(lambda one: _left_out(pilot, one)[1], [plain, robust[0]], workers)
        if errors[1] <= _ROBUST_LOSS * errors[0]:
            tuned[start.kernel] = robust
    runner.advance(2 / (1 + len(kernels)))
    for kernel in kernels[1:]:
        neighbour, _ = tuned[min(tuned, key=lambda done: abs(done - kernel))]
        tuned[kernel] = tune_shared(pilot, neighbour._replace(kernel=kernel), steps, workers)
        runner.advance(1 / (1 + len(kernels)))
    ranked = sorted(tuned.values(), key=lambda pair: -pair[1])
    return pilot, [
        (ranked[0][1] - value, covariance._replace(own_scale=settings.local_scale))
        for covariance, value in ranked
    ]


def _pilot(sites: Sites, lengths: FloatArray, size: int, n_sites: float, rng: Generator) -> Pilot:
    """Return one partition, and random experts of it with about so many sites in all."""
    structure = build(sites.inputs, [(lengths, Shape(1, 2, size, 1))], rng)
    members, chosen = structure.members(sites.inputs), {}
    # Experts whose targets are all equal come last: any noise is too much for them.
    is_flat = [np.ptp(sites.means[rows]) == 0 for rows in members]
    for expert in np.lexsort((rng.random(len(members)), is_flat)).tolist():
        if n_sites <= 0 or (chosen and is_flat[expert] and size >= 10):
            break
        chosen[expert] = without_copies(sites.take(members[expert]))
        n_sites -= len(members[expert])
    return Pilot(structure, chosen)


def without_copies(sites: Sites) -> Sites:
    """Count a row that is only copied once: copies would be proof that there is no noise."""
    return sites._replace(counts=np.where(sites.scatter > 0, sites.counts, 1.0))


def _left_out(pilot: Pilot, covariance: Covariance, n_parts: int = 1) -> tuple[float, float]:
    """Return the mean log-density and squared error of sites left out of the pilot's experts,
    each of which is first cut into parts.
    """
    errors, variances = [], []
    for sites in pilot.sites.values():
        order = np.argsort(
            sites.inputs[:, (sites.inputs.std(axis=0) / covariance.lengths).argmax()]
        )
        for rows in filter(len, np.array_split(order, n_parts)):
            part = sites.take(rows)._replace(counts=np.ones(len(rows)), scatter=np.zeros(len(rows)))
            found = Expert(covariance, part).leave_one_out(np.arange(len(rows)), part.means)
            errors.append((found.mean - part.means) ** 2)
            variances.append(found.signal + found.noise)
    squares, spreads = np.concatenate(errors), np.concatenate(variances)
    return -0.5 * float(np.mean(np.log1p(squares / spreads) + np.log(spreads))), squares.mean()
