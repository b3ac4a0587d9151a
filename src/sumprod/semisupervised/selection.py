"""Cross-validation: which start predicts the class best, after how many epochs, and how surely.

The structure that fits each class's density best seldom predicts the class best, as the errors of
two deep trees do not cancel in their ratio.
"""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.hashing import distinct_rows
from sumprod.queries.rows import Runner
from sumprod.semisupervised.calibration import (
    Calibration,
    calibrate,
    guessed_calibration,
    robust_calibration,
    uncalibrated,
)
from sumprod.semisupervised.classes import Labelled, class_prior, of_labels
from sumprod.semisupervised.settings import Settings
from sumprod.semisupervised.supervised import Start, SupervisedFit, fit_supervised

_FEWEST_ROWS = 100  # labelled; fewer could not tell one choice from another
_WEIGHT_OF_COUNTS = 10  # times the fewest rows: a few rows this heavy stand for a large sample
_N_FOLDS = 5
# The folds of a large table are made of a sample: so many cells, within this range of rows.
_SAMPLE_CELLS, _SAMPLE_ROWS = 4_000_000, (4000, 24_000)
_LEAST_EPOCHS = 3  # over a table of which the folds saw a sample, if they took as many
_MOST_HELD_OUT = 2000  # in one fold
# Held-out rows that are enough to calibrate the only candidate left, and to settle a close race
# if the folds are cheap.
_ROWS_TO_CALIBRATE, _ROWS_TO_CHOOSE = 500, 1500
# In standard errors behind the best. The simplest candidate that is as good wins. One that is
# simpler still stays in the race until it is clearly worse.
_AS_GOOD, _CLEARLY_WORSE = 1.0, 2.0
_LEAST_ERROR = 1.0  # nats; where all candidates are nearly perfect, none is better

Starter = Callable[[Labelled, Generator, Runner], list[Start]]  # It makes a start for each class.


class _Verdict(NamedTuple):
    starter: Starter
    n_epochs: int
    calibration: Calibration
    scores: FloatArray  # of each held-out row, times its weight


class _Candidate:
    def __init__(self, starter: Starter) -> None:
        self._starter = starter
        # by fold and epoch: held-out log p(row, class)
        self._histories: list[list[FloatArray]] = []

    def try_fold(
        self,
        training: Labelled,
        held_out: Labelled,
        settings: Settings,
        rng: Generator,
        runner: Runner,
    ) -> None:
        """Held-out rows watch Adam, which overfits. EM runs to its end, as it will on all rows."""
        starts = self._starter(training, rng, runner.share(0.3))
        watched = held_out if settings.objective == "discriminative" else held_out.take(slice(0))
        history: list[FloatArray] = []
        fit = fit_supervised(starts, training, watched, settings, rng, runner.share(0.7), history)
        if not history:
            sample = held_out.sample(fit.classes.families, rng)
            history.append(sample.by_row(fit.classes.log_joint(sample.cells, runner.workers)))
        self._histories.append(history)

    def _after(self, n_epochs: int) -> FloatArray:
        """Join the folds' answers. A fold that stopped sooner gives its last."""
        return np.hstack([own[min(n_epochs, len(own) - 1)] for own in self._histories])

    def verdict(self, held_out: Labelled, shares: FloatArray) -> _Verdict:
        """All folds are judged at the same epoch: the best of each would flatter them."""
        _, labels, weights = held_out

        def scores(calibration: Calibration, n_epochs: int) -> FloatArray:
            return weights * of_labels(calibration.log_posterior(self._after(n_epochs)), labels)

        epochs = range(int(np.median([len(own) for own in self._histories])))
        n_epochs = max(epochs, key=lambda n: scores(robust_calibration(len(shares)), n).sum())
        targets = weights * (labels == np.arange(len(shares))[:, None])
        calibration = calibrate(self._after(n_epochs), targets, shares)
        return _Verdict(self._starter, n_epochs, calibration, scores(calibration, n_epochs))


def fit_selected(
    starters: Sequence[Starter],
    rows: Labelled,
    validation: Labelled,
    settings: Settings,
    rng: Generator,
    runner: Runner,
) -> SupervisedFit:
    """Fit the best of the starters, which run from the simplest; the last, if none is chosen."""
    rows = _merged(rows) if settings.cross_validate else rows
    n_rows, n_classes = len(rows.labels), rows.labels.max() + 1
    fewest = max(_FEWEST_ROWS, 2 * n_classes)
    starter, grown_on = starters[-1], rows
    if not settings.cross_validate:
        calibration = uncalibrated(n_classes)
    elif n_rows < fewest:
        is_table_of_counts = rows.weights.sum() >= _WEIGHT_OF_COUNTS * fewest
        calibration = (uncalibrated if is_table_of_counts else guessed_calibration)(n_classes)
    else:
        sample = _sample(rows, rng)
        starter, n_epochs, calibration, _ = _race(
            starters, sample, settings, rng, runner.share(0.6)
        )
        runner = runner.share(0.4)
        if len(starters) > 1:  # A tree from all the rows could be far larger than the one tried.
            grown_on = sample
        if not len(validation.labels):
            as_many_rows = math.ceil(n_epochs * len(sample.labels) / n_rows)
            n_epochs = max(as_many_rows, min(n_epochs, _LEAST_EPOCHS))
            settings = settings._replace(most_adam_epochs=n_epochs)
    starts = starter(grown_on, rng, runner.share(0.3))
    fit = fit_supervised(starts, rows, validation, settings, rng, runner.share(0.7))
    return fit._replace(classes=fit.classes._replace(calibration=calibration))


def _merged(rows: Labelled) -> Labelled:
    """Make weights of copies, or folds would share them. Coarse rows repeat by chance."""
    first, copy_of = distinct_rows(np.c_[rows.cells, rows.labels])
    if len(first) == len(copy_of):
        return rows
    if all(2 * len(np.unique(column)) <= len(first) for column in rows.cells[first].T):
        return rows
    return rows.take(first)._replace(weights=np.bincount(copy_of, rows.weights).astype(float))


def _race(
    starters: Sequence[Starter], rows: Labelled, settings: Settings, rng: Generator, runner: Runner
) -> _Verdict:
    """Try the starters on one fold after another, and drop those that fall behind."""
    shares = class_prior(rows.class_weights())
    candidates, seen = [_Candidate(starter) for starter in starters], np.empty(0, np.intp)
    folds = _folds(rows.labels, rng)
    for number, (training, held_out) in enumerate(folds, 1):
        for candidate in candidates:
            share = runner.share(1 / (len(folds) * len(candidates)))
            candidate.try_fold(rows.take(training), rows.take(held_out), settings, rng, share)
        seen = np.r_[seen, held_out]
        verdicts = [candidate.verdict(rows.take(seen), shares) for candidate in candidates]
        lags = _lags(np.array([verdict.scores for verdict in verdicts]))
        winner = int(np.argmax(lags <= _AS_GOOD))
        allowed = np.where(np.arange(len(lags)) < winner, _CLEARLY_WORSE, _AS_GOOD)
        candidates = list(compress(candidates, lags <= allowed))
        is_worth_more = len(candidates) > 1 and number * rows.cells.size < _SAMPLE_CELLS
        if len(seen) >= (_ROWS_TO_CHOOSE if is_worth_more else _ROWS_TO_CALIBRATE):
            runner.advance(1 - number / len(folds))
            break
    return verdicts[winner]


def _lags(scores: FloatArray) -> FloatArray:
    """Return how many standard errors each candidate's total is behind the best."""
    gaps = scores[scores.sum(axis=1).argmax()] - scores
    return gaps.sum(axis=1) / np.maximum(gaps.std(axis=1) * gaps.shape[1] ** 0.5, _LEAST_ERROR)


def _sample(rows: Labelled, rng: Generator) -> Labelled:
    """Return a large table's sample, with a row of every class; or all of a small table."""
    size = int(np.clip(_SAMPLE_CELLS // rows.cells.shape[1], *_SAMPLE_ROWS))
    if len(rows.labels) <= size:
        return rows
    firsts, others = _shuffled(rows.labels, rng)
    return rows.take(np.r_[firsts, others[:size]])


def _folds(labels: IntArray, rng: Generator) -> list[tuple[IntArray, IntArray]]:
    """Return each fold's training rows and held-out rows, with even shares of every class.

    One row of each class is never held out.
    """
    others = _shuffled(labels, rng)[1][: _N_FOLDS * _MOST_HELD_OUT]
    others = others[np.argsort(labels[others], kind="stable")]
    parts = [others[fold::_N_FOLDS] for fold in range(_N_FOLDS)]
    return [(np.delete(np.arange(len(labels)), part), part) for part in parts]


def _shuffled(labels: IntArray, rng: Generator) -> tuple[IntArray, IntArray]:
    """Return a random row of each class, and the others in random order."""
    order = rng.permutation(len(labels))
    _, firsts = np.unique(labels[order], return_index=True)
    return order[firsts], np.delete(order, firsts)
