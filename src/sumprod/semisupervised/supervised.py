"""Learning from labelled rows alone (Trapp 2020, 3.3.2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.fitting.network import Network
from sumprod.fitting.smoothing import Counts
from sumprod.queries.rows import Runner
from sumprod.semisupervised.calibration import uncalibrated
from sumprod.semisupervised.classes import Classes, Labelled, Sample, class_prior, of_labels
from sumprod.semisupervised.objectives import Discriminative, Generative, Objective
from sumprod.semisupervised.settings import Settings
from sumprod.semisupervised.stopping import Best

_LEAST_PATIENCE = 3  # epochs
_LOOSER_FOR_ADAM = 20  # times `tol`: EM need not finish a start that Adam will move anyway


class Start(NamedTuple):
    """A class's first network, and the counts that smooth it."""

    network: Network
    imagined: Counts


class SupervisedFit(NamedTuple):
    classes: Classes
    imagined: Sequence[Counts]
    n_epochs: int


def fit_supervised(
    starts: Sequence[Start],
    rows: Labelled,
    validation: Labelled,
    settings: Settings,
    rng: Generator,
    runner: Runner,
    history: list[FloatArray] | None = None,
) -> SupervisedFit:
    """The generative fit is one for each class. The discriminative fit goes on from there.

    It adds to `history` the validation rows' log p(row, class), at first and after each epoch.
    """
    if settings.objective == "generative":
        return _fit_each_class(starts, rows, validation, settings, rng, runner)
    rough = settings._replace(learning_rate=None, tol=_LOOSER_FOR_ADAM * settings.tol)
    start = _fit_each_class(starts, rows, validation.take(slice(0)), rough, rng, runner.share(0.3))
    objective = Discriminative(start.classes, start.imagined, settings, runner.workers)
    most_epochs = min(settings.max_iter, settings.most_adam_epochs)
    return _climb(objective, rows, validation, most_epochs, rng, runner.share(0.7), history)


def _fit_each_class(
    starts: Sequence[Start],
    rows: Labelled,
    validation: Labelled,
    settings: Settings,
    rng: Generator,
    runner: Runner,
) -> SupervisedFit:
    fits, runner = [], runner.share(1 / len(starts))
    for k, (network, imagined) in enumerate(starts):
        alone, own = Classes(np.ones(1), (network,), uncalibrated(1)), settings
        if not alone.has_hidden_variables:
            own = settings._replace(max_iter=1, batch_size="all")
        objective = Generative(alone, [imagined], own, runner.workers)
        parts = rows.of_class(k), validation.of_class(k)
        fits.append(_climb(objective, *parts, own.max_iter, rng, runner))
    prior = class_prior(rows.class_weights())
    networks = tuple(fit.classes.networks[0] for fit in fits)
    return SupervisedFit(
        Classes(prior, networks, uncalibrated(len(prior))),
        [start.imagined for start in starts],
        max(fit.n_epochs for fit in fits),
    )


def validation_score(
    objective: Objective, validation: Sample, history: list[FloatArray] | None = None
) -> float:
    log_joint = objective.classes.log_joint(validation.cells, objective.workers)
    if history is not None:
        history.append(validation.by_row(log_joint))
    return float(of_labels(objective.terms(log_joint), validation.labels).mean())


def _climb(
    objective: Objective,
    rows: Labelled,
    validation: Labelled,
    most_epochs: int,
    rng: Generator,
    runner: Runner,
    history: list[FloatArray] | None = None,
) -> SupervisedFit:
    """Take epochs until the validation rows, or else the objective, stop gaining."""
    families = objective.classes.families
    sample = rows.sample(families, rng)
    held_out = validation.sample(families, rng) if len(validation.labels) else None
    targets = sample.one_hot(len(objective.classes.prior)) * sample.weights
    patience = _patience(objective, sample, held_out is not None)
    best = Best(objective.classes, objective.settings.tol, patience)
    while True:
        log_joint = None
        # EM's start may be random, whereas a generative fit is an answer already.
        if objective.n_epochs or isinstance(objective, Discriminative):
            if held_out:
                score = validation_score(objective, held_out, history)
            else:
                log_joint = objective.classes.log_joint(sample.cells, runner.workers)
                total = np.vdot(targets, objective.terms(log_joint)) + objective.log_prior()
                score = float(total / sample.total)
            best.offer(objective.classes, (True, score))
        if best.is_over or objective.n_epochs == most_epochs:
            break
        objective.epoch(sample.cells, targets, log_joint, rng)
        runner.advance(1 / most_epochs)
    runner.advance(1 - objective.n_epochs / max(most_epochs, 1))
    return SupervisedFit(best.iterate, objective.imagined, objective.n_epochs)


def _patience(objective: Objective, sample: Sample, is_validated: bool) -> int:
    """Return how many epochs without gain show that no more is to come."""
    asked, n_batches = objective.settings.n_iter_no_change, objective.n_batches(sample.cells)
    is_steady = (
        isinstance(objective, Generative) and not is_validated
    )  # EM does not stall and go on.
    needed = 0 if is_steady else -(-asked // n_batches)
    return max(needed, min(asked, _LEAST_PATIENCE))
