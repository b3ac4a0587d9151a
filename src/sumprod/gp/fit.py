"""Fitting one target: inputs, covariances, structure, experts, then their weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.gp.committee import Committee
from sumprod.gp.covariance import Covariance
from sumprod.gp.features import learn_features
from sumprod.gp.planning import plan
from sumprod.gp.readings import standardiser
from sumprod.gp.regression import Regression
from sumprod.gp.settings import Settings
from sumprod.gp.sites import Sites, merge, without_copies
from sumprod.gp.stacking import stack
from sumprod.gp.structure import Structure, build
from sumprod.gp.tuning import Pilot, fine_tune, tune_shared
from sumprod.queries.rows import Runner

_STACKING_ROWS = 6000
_LEAST_FLOOR = 1e-14  # of a standardised variance
_POLISH_WORK = 4e9  # Σ size³ over experts
_POLISH_STEPS = 20
_PLANNING_SITES = 5000  # Planning takes about as long as the experts of so many sites.


def fit_regression(
    cells: FloatArray,
    n_levels: Sequence[int],
    values: FloatArray,
    resolution: float,
    settings: Settings,
    rng: Generator,
    runner: Runner,
) -> Regression:
    """Learn from rows that all have a target value, which was rounded to `resolution`."""
    target = standardiser(values)
    targets = target.forward(values)
    features, inputs = learn_features(cells, n_levels, targets, settings.derive_inputs, rng)
    sites, site_of_row = merge(inputs, targets)
    del inputs
    originals, is_stacked = without_copies(sites), settings.weights == "stacked"
    if is_stacked:  # Or a row that is left out would be predicted from its copy.
        sites = originals
    planning, tuning, appraising = map(runner.share, _shares_of_time(sites, settings))

    branches = plan(originals, settings, rng, planning)
    structure = build(sites.inputs, [(one.units, one.shape) for one in branches], rng)
    covariances, choice = [one.covariance for one in branches], structure.branch
    if settings.weights == "posterior":
        covariances = _polished(covariances, structure, originals, settings.effort, runner.workers)
    if settings.fine_tune:
        shared, members = [covariances[k] for k in choice], structure.members(sites.inputs)
        covariances = fine_tune(shared, originals, members, tuning)
        choice = np.arange(len(choice))
    committee = Committee(sites, structure, covariances, choice, settings.cache_size * 2**20)

    rows = rng.permutation(len(targets))[: _STACKING_ROWS if is_stacked else 0]
    log_evidence, experts, moments = committee.appraise(
        site_of_row[rows], targets[rows], appraising
    )
    fit = Regression(features, target, committee, log_evidence, settings.weights)
    if not is_stacked:
        return fit
    rounding_variance = (resolution / fit.unit) ** 2 / 12
    floor = float(np.clip(rounding_variance, _LEAST_FLOOR, 1))
    blend = stack(fit.opinions(experts, moments), targets[rows], len(branches), floor)
    return replace(fit, blend=blend.widened(len(covariances[0].logs), sites.counts.sum()))


def _shares_of_time(sites: Sites, settings: Settings) -> tuple[float, float, float]:
    """Guess, for the progress bar, the shares of planning, fine-tuning and appraising experts."""
    planning = float(np.clip(_PLANNING_SITES / len(sites.means), 0.05, 0.7))
    if settings.fine_tune:
        return planning / 4, 0.75, (1 - planning) / 4
    return planning, 0.0, 1 - planning


def _polished(
    covariances: list[Covariance], structure: Structure, sites: Sites, effort: float, workers: int
) -> list[Covariance]:
    """Maximise each branch's whole evidence, not a sample's, if that is quick."""
    members = structure.members(sites.inputs)
    if sum(len(rows) ** 3 for rows in members) > _POLISH_WORK * effort:
        return covariances
    polished = []
    for branch, covariance in enumerate(covariances):
        experts = np.flatnonzero(structure.branch == branch).tolist()
        pilot = Pilot(structure, {e: sites.take(members[e]) for e in experts})
        polished.append(tune_shared(pilot, covariance, _POLISH_STEPS, workers)[0])
    return polished
