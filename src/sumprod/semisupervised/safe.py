"""Maximum contrastive pessimistic learning (Trapp 2020, 4.3 and algorithm 2).

A row's *gain* in a class is its term of the objective there, less the supervised model's. Soft
labels weigh the gains, as in 4.4, and do not mix inside the logarithm, as in 4.10. Both agree on
hard labels, where the worst case of either lies, and this form is linear in the soft labels.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.fitting.weights import project
from sumprod.queries.rows import Runner
from sumprod.semisupervised.classes import UNLABELLED, Classes, Sample, log_posterior, of_labels
from sumprod.semisupervised.objectives import Generative, Objective
from sumprod.semisupervised.stopping import Best
from sumprod.semisupervised.supervised import validation_score

_MOST_GROWTH = 4  # of the pessimist's step, from one to the next


class Iterate(NamedTuple):
    number: int  # 0 for the supervised model
    classes: Classes
    targets: FloatArray  # by class: the soft labels that it was fitted to


class Search(NamedTuple):
    best: Iterate
    supervised: Iterate
    trace: FloatArray  # (n_iterations, 3) margin; the same with optimism; validation score
    promises: bool  # whether the best was chosen among margins of at least 0


def margin(gains: FloatArray, labels: IntArray) -> float:
    """Return the least total of gains, given by class, over all labellings of unlabelled rows."""
    return float(of_labels(gains, labels).sum() + gains.min(axis=0)[labels == UNLABELLED].sum())


class Pessimist:
    """Soft labels that descend their gains and are projected back onto the simplex (4.19).

    A step is the inverse of the curvature that the last one met (Barzilai and Borwein 1988).
    """

    def __init__(self, soft_labels: FloatArray) -> None:
        self.soft_labels, self._size = soft_labels, 1.0
        self._last: tuple[FloatArray, FloatArray] | None = None

    def step(self, gains: FloatArray) -> None:
        labels, slope = self.soft_labels, gains - gains.mean(axis=0)
        if self._last is None:
            self._size = 1 / max(float(np.square(slope).mean()) ** 0.5, 1)
        else:
            moved = labels - self._last[0]
            if (bend := float((moved * (slope - self._last[1])).sum())) > 0:
                self._size = min(float(np.square(moved).sum()) / bend, _MOST_GROWTH * self._size)
        self._last, points = (labels, slope), labels - self._size * slope
        points -= points.max(axis=0)  # The same projection, with no large numbers to cancel.
        projected = project(points.T.ravel(), np.arange(0, labels.size + 1, len(labels)))
        self.soft_labels = projected.reshape(-1, len(labels)).T


def fit_safe(
    objective: Objective, sample: Sample, validation: Sample | None, rng: Generator, runner: Runner
) -> Search:
    """Go on from the supervised model in `objective`, with an epoch for each pessimistic step."""
    settings, optimism = objective.settings, objective.settings.optimism
    n_classes, unlabelled = (
        len(objective.classes.prior),
        np.flatnonzero(sample.labels == UNLABELLED),
    )
    log_joint = objective.classes.log_joint(sample.cells, runner.workers)
    baseline, targets = objective.terms(log_joint), sample.one_hot(n_classes)
    first_hope, hoped = objective.hope(log_joint[:, unlabelled])
    targets[:, unlabelled] = soft_labels = np.exp(log_posterior(log_joint[:, unlabelled]))
    supervised = Iterate(0, objective.classes, targets)
    to_beat = True, validation_score(objective, validation) if validation else 0.0
    if settings.init == "dirichlet":
        soft_labels = rng.dirichlet(np.full(n_classes, 1 / n_classes), len(unlabelled)).T
    # A conditional likelihood can hardly ever be certified, so there validation rows alone decide.
    must_gain = validation is None or isinstance(objective, Generative)

    pessimist = Pessimist(soft_labels)
    best: Best[Iterate] = Best(settings)
    trace: list[tuple[float, float, float]] = []
    while len(unlabelled) and len(trace) < settings.max_iter and not best.is_over:
        targets = targets.copy()
        targets[:, unlabelled] = (1 - optimism) * pessimist.soft_labels + optimism * hoped
        objective.epoch(sample.cells, targets, log_joint, rng)

        log_joint = objective.classes.log_joint(sample.cells, runner.workers)
        gains = objective.terms(log_joint) - baseline
        value = worst = margin(gains, sample.labels)
        if optimism:
            hope, hoped = objective.hope(log_joint[:, unlabelled])
            hoped_for = of_labels(gains, sample.labels).sum() + (hope - first_hope).sum()
            value += optimism * (hoped_for - worst)
        unseen = validation_score(objective, validation) if validation else np.nan
        trace.append((worst, value, unseen))
        is_allowed = bool(value >= 0 or not must_gain)
        score = unseen if validation and is_allowed else value / len(sample.source)
        best.offer(Iterate(len(trace), objective.classes, targets), (is_allowed, score))

        pessimist.step(gains[:, unlabelled])
        runner.advance(1 / settings.max_iter)
    chosen = best.iterate if best.rank > to_beat else supervised
    return Search(chosen, supervised, np.array(trace).reshape(-1, 3), must_gain and not optimism)
