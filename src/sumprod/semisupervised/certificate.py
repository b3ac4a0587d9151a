"""The safe classifier's result, with a margin from the very code that will answer queries."""

from typing import NamedTuple

from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.queries.rows import Runner
from sumprod.semisupervised.answering import Answering
from sumprod.semisupervised.classes import Labelled
from sumprod.semisupervised.objectives import Objective
from sumprod.semisupervised.safe import fit_safe, margin


class Certified(NamedTuple):
    answering: Answering
    margin: float
    best_iter: int
    trace: FloatArray  # as in `Search`
    soft_labels: FloatArray  # (n_rows, n_classes)
    log_joint: FloatArray  # of the rows, by class


def fit_certified(
    start: Answering,
    objective: Objective,
    rows: Labelled,
    validation: Labelled,
    rng: Generator,
    runner: Runner,
) -> Certified:
    """Go on from the supervised `start`, which `objective` holds too."""
    sample = rows.sample(start.families, rng)
    held_out = validation.sample(start.families, rng) if len(validation.labels) else None
    search, quiet = fit_safe(objective, sample, held_out, rng, runner), runner.share(0)

    chosen, answering, worst = search.supervised, start, 0.0
    log_joint = start.log_joint(rows.cells, quiet)
    if search.best.number:
        found = Answering(search.best.classes, start.columns)
        after = found.log_joint(rows.cells, quiet)
        gains = objective.terms(after) - objective.terms(log_joint)
        least = margin(gains * rows.weights, rows.labels)
        if least >= 0 or not search.promises:
            chosen, answering, worst, log_joint = search.best, found, least, after
    soft_labels = sample.by_row(chosen.targets).T
    return Certified(answering, worst, chosen.number, search.trace, soft_labels, log_joint)
