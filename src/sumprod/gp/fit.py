"""Fitting one target: inputs, covariances, structure, experts, then their weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.gp.committee import Committee
from sumprod.gp.covariance import Covariance
from sumprod.gp.features import learn_features, standardiser
from sumprod.gp.planning import plan
from sumprod.gp.regression import Regression
from sumprod.gp.settings import Settings
from sumprod.gp.sites import Sites, merge, without_copies
from sumprod.gp.stacking import stack
from sumprod.gp.structure import Structure, build
from sumprod.gp.tuning import Pilot, fine_tune, tune_shared
from sumprod.queries.rows import Runner

_STACKING_ROWS = 6000
_LEAST_FLOOR = 1e-14
_POLISH_WORK, _POLISH_STEPS = 4e9, 20  # Σ size³ over experts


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
    planning = float(np.clip(5000 / len(sites.means), 0.05, 0.7)) / (1 + 3 * settings.fine_tune)
    tuning = 0.75 * settings.fine_tune * (1 - planning)

    branches = plan(originals, settings, rng, runner.share(planning))
    structure = build(sites.inputs, [(one.units, one.shape) for one in branches], rng)
    covariances, choice = [one.covariance for one in branches], structure.branch
    if settings.weights == "posterior":
        covariances = _polished(covariances, structure, originals, settings.effort, runner.workers)
    if settings.fine_tune:
        shared, members = [covariances[k] for k in choice], structure.members(sites.inputs)
        covariances = fine_tune(shared, originals, members, runner.share(tuning))
        choice = np.arange(len(choice))
    committee = Committee(sites, structure, covariances, choice, settings.cache_size * 2**20)

    rows = rng.permutation(len(targets))[: _STACKING_ROWS * is_stacked]
    log_evidence, experts, moments = committee.appraise(
        site_of_row[rows], targets[rows], runner.share(1 - planning - tuning)
    )
    fit = Regression(features, target, committee, log_evidence, settings.weights)
    if not is_stacked:
        return fit
    floor = float(np.clip((resolution / fit.unit) ** 2 / 12, _LEAST_FLOOR, 1))
    blend = stack(fit.opinions(experts, moments), targets[rows], len(branches), floor)
    return replace(fit, blend=blend.widened(len(covariances[0].logs), sites.counts.sum()))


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
