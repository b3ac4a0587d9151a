"""Learning from labelled rows alone (Trapp 2020, 3.3.2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.fitting.network import Network
from sumprod.fitting.smoothing import Counts
from sumprod.leaves.parametric import Parametric
from sumprod.queries.rows import Runner
from sumprod.semisupervised.classes import Classes, Sample, class_prior, new_sample, of_labels
from sumprod.semisupervised.objectives import Discriminative, Generative, Objective
from sumprod.semisupervised.settings import Settings
from sumprod.semisupervised.stopping import Best


class Labelled(NamedTuple):
    cells: FloatArray
    labels: IntArray

    def of_class(self, k: int) -> "Labelled":
        """Return a class's rows, as the only class."""
        cells = self.cells[self.labels == k]
        return Labelled(cells, np.zeros(len(cells), np.int64))

    def sample(self, families: Parametric, rng: Generator) -> Sample | None:
        return new_sample(families, *self, rng) if len(self.cells) else None


def fit_supervised(
    starts: Sequence[tuple[Network, Counts]],
    rows: Labelled,
    validation: Labelled,
    settings: Settings,
    rng: Generator,
    runner: Runner,
) -> tuple[Classes, int]:
    """Return the classes and the epochs taken. Each class starts as a network with its prior.

    The generative fit is one for each class. The discriminative fit goes on from there.
    """
    is_generative = settings.objective == "generative"
    runner, n_epochs = runner.share(1 if is_generative else 0.5), 0
    networks: list[Network] = []
    for k, (network, imagined) in enumerate(starts):
        alone = Classes(np.ones(1), (network,))
        own = settings if is_generative else settings._replace(learning_rate=None)
        if not alone.has_hidden_variables:
            own = own._replace(max_iter=1, batch_size="all")
        objective: Objective = Generative(alone, [imagined], own, runner.workers)
        parts = rows.of_class(k), validation.of_class(k)
        networks += _climb(objective, *parts, rng, runner.share(1 / len(starts))).networks
        n_epochs = max(n_epochs, objective.n_epochs)
    classes = Classes(class_prior(1.0 * np.bincount(rows.labels)), tuple(networks))
    if is_generative:
        return classes, n_epochs
    objective = Discriminative(classes, [prior for _, prior in starts], settings, runner.workers)
    return _climb(objective, rows, validation, rng, runner), objective.n_epochs


def validation_score(objective: Objective, validation: Sample) -> float:
    log_joint = objective.classes.log_joint(validation.cells, objective.workers)
    return float(of_labels(objective.terms(log_joint), validation.labels).mean())


def _climb(
    objective: Objective, rows: Labelled, validation: Labelled, rng: Generator, runner: Runner
) -> Classes:
    settings, families = objective.settings, objective.classes.networks[0].families
    sample, held_out = new_sample(families, *rows, rng), validation.sample(families, rng)
    targets = sample.one_hot(len(objective.classes.prior))
    # An epoch of several batches is several steps, so fewer epochs show that nothing is gained.
    patience = settings.n_iter_no_change
    patience = max(-(-patience // objective.n_batches(sample.cells)), min(patience, 2))
    best: Best[Classes] = Best(settings._replace(n_iter_no_change=patience))
    while True:
        log_joint = objective.classes.log_joint(sample.cells, runner.workers)
        # EM's start may be random, whereas a generative fit is an answer already.
        if objective.n_epochs or isinstance(objective, Discriminative):
            total = np.vdot(targets, objective.terms(log_joint)) + objective.log_prior()
            score = validation_score(objective, held_out) if held_out else total / len(rows.cells)
            best.offer(objective.classes, (True, float(score)))
        if best.is_over or objective.n_epochs == settings.max_iter:
            runner.advance(1 - objective.n_epochs / settings.max_iter)
            return best.iterate
        objective.epoch(sample.cells, targets, log_joint, rng)
        runner.advance(1 / settings.max_iter)
