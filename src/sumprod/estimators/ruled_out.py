"""Leaving out the rows that a given structure's indicators rule out, when more rows come."""

from functools import partial

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.shapes import Given
from sumprod.circuit.circuit import Circuit
from sumprod.estimators.coding import Coding
from sumprod.estimators.indicators import indicators_alone, only_rows, possible_rows
from sumprod.estimators.large import Tiling
from sumprod.estimators.training import Training
from sumprod.fitting.rows import Rows, training_rows
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score


def allowed_training(given: Given, training: Training) -> Training:
    if not len(given.scaffold.pins):
        return training
    return only_rows(training, possible_rows(*_indicators(given, training)))


def allowed_tiling(given: Given, coding: Coding) -> Tiling:
    """Return what does the same to each block of a large table."""
    return partial(_allowed_rows, given, coding) if len(given.scaffold.pins) else training_rows


def _allowed_rows(
    given: Given,
    coding: Coding,
    prior: LeafPrior,
    cells: FloatArray,
    weights: FloatArray,
    rng: Generator,
) -> tuple[Rows, IntArray]:
    circuit, read = _indicators(given, Training(coding, cells, weights, list(prior.domains)))
    allowed = np.flatnonzero(score(circuit, Evidence(read), Runner()) > -np.inf)
    rows, source = training_rows(prior, cells[allowed], weights[allowed], rng)
    return rows, allowed[source]


def _indicators(given: Given, training: Training) -> tuple[Circuit, FloatArray]:
    if given.guide:
        return indicators_alone(given, given.guide.weights, training)
    # A fitted structure has no guide any more, and none of its weights is 0.
    even = given.scaffold.sums.normalised(np.ones(given.scaffold.layers.weight_start[-1]))
    return indicators_alone(given, even, training)
