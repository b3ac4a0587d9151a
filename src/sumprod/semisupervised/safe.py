"""Maximum contrastive pessimistic learning (Trapp 2020, 4.3 and algorithm 2).

A row's *gain* in a class is its term of the objective there, less the supervised model's. Soft
labels weigh the gains, as in 4.4, and do not mix inside the logarithm, as in 4.10. Both agree on
hard labels, where the worst case of either lies, and this form is linear in the soft labels.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from sumprod.arrays import FloatArray, IntArray
from sumprod.fitting.weights import project
from sumprod.queries.rows import Runner
from sumprod.semisupervised.classes import UNLABELLED, Classes, Sample, of_labels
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

    def __init__(self, soft_labels: FloatArray, weights: FloatArray) -> None:
        self.soft_labels, self._weights, self._size = soft_labels, weights, 1.0
        self._last: tuple[FloatArray, FloatArray] | None = None

    def _mean(self, by_class: FloatArray) -> float:
        return float(np.average(by_class.mean(axis=0), weights=self._weights))

    def step(self, gains: FloatArray) -> None:
        labels, slope = self.soft_labels, gains - gains.mean(axis=0)
        if self._last is None:
            self._size = 1 / max(self._mean(slope**2) ** 0.5, 1)
        else:
            moved = labels - self._last[0]
            if (bend := self._mean(moved * (slope - self._last[1]))) > 0:
                self._size = min(self._mean(moved**2) / bend, _MOST_GROWTH * self._size)
        self._last, points = (labels, slope), labels - self._size * slope
        points -= points.max(axis=0)  # The same projection, with no large numbers to cancel.
        projected = project(points.T.ravel(), np.arange(0, labels.size + 1, len(labels)))
        self.soft_labels = projected.reshape(-1, len(labels)).T


def fit_safe(
    objective: Objective, sample: Sample, validation: Sample | None, rng: Generator, runner: Runner
) -> Search:
    """Go on from the supervised model in `objective`, with an epoch for each pessimistic step."""
    settings, optimism, weights = objective.settings, objective.settings.optimism, sample.weights
    n_classes, unlabelled = len(objective.classes.prior), sample.labels == UNLABELLED
    log_joint = objective.classes.log_joint(sample.cells, runner.workers)
    baseline, targets = objective.terms(log_joint), sample.one_hot(n_classes)
    first_hopes, hoped_labels = objective.optimistic(log_joint[:, unlabelled])
    targets[:, unlabelled] = soft_labels = softmax(log_joint[:, unlabelled], axis=0)
    supervised = Iterate(0, objective.classes, targets)
    to_beat = True, validation_score(objective, validation) if validation else 0.0
    if settings.first_labels == "dirichlet":
        soft_labels = rng.dirichlet(np.full(n_classes, 1 / n_classes), unlabelled.sum()).T
    # A conditional likelihood can hardly ever be certified, so there validation rows alone decide.
    must_gain = validation is None or isinstance(objective, Generative)

    pessimist = Pessimist(soft_labels, weights[unlabelled])
    best = Best(supervised, settings.tol, settings.n_iter_no_change)
    trace: list[tuple[float, float, float]] = []
    while weights[unlabelled].any() and len(trace) < settings.max_iter and not best.is_over:
        targets = targets.copy()
        targets[:, unlabelled] = (1 - optimism) * pessimist.soft_labels + optimism * hoped_labels
        objective.epoch(sample.cells, targets * weights, log_joint, rng)

        log_joint = objective.classes.log_joint(sample.cells, runner.workers)
        gains = objective.terms(log_joint) - baseline
        value = worst = margin(gains * weights, sample.labels)
        if optimism:
            hopes, hoped_labels = objective.optimistic(log_joint[:, unlabelled])
            of_labelled = of_labels(gains * weights, sample.labels).sum()
            value += optimism * (of_labelled + weights[unlabelled] @ (hopes - first_hopes) - worst)
        unseen = validation_score(objective, validation) if validation else np.nan
        trace.append((worst, value, unseen))
        is_allowed = bool(value >= 0 or not must_gain)
        score = unseen if validation and is_allowed else value / sample.total
        best.offer(Iterate(len(trace), objective.classes, targets), (is_allowed, score))

        pessimist.step(gains[:, unlabelled])
        runner.advance(1 / settings.max_iter)
    chosen = best.iterate if best.rank > to_beat else supervised
    return Search(chosen, supervised, np.array(trace).reshape(-1, 3), must_gain and not optimism)
