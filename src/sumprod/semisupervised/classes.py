"""One circuit a class under a class prior, and the rows that it learns from."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.fitting.network import Network
from sumprod.fitting.rows import training_rows
from sumprod.fitting.statistics import log_values
from sumprod.leaves.parametric import Parametric
from sumprod.semisupervised.calibration import Calibration

UNLABELLED, PADDING = -1, -2
MAX_CLASSES = 1000
LEAST_LOG = -1e100  # stands for a value lost to underflow, so that differences stay numbers


class Sample(NamedTuple):
    """Rows in tiles, in random order. An array "by class" is (n_classes, n_tiles · lanes)."""

    cells: FloatArray  # (n_tiles, n_variables, lanes)
    labels: IntArray  # (n_tiles · lanes,) a class, `UNLABELLED` or `PADDING`
    weights: FloatArray  # (n_tiles · lanes,) 0 for padding
    source: IntArray  # (n_rows,) each row's place in the table

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    def one_hot(self, n_classes: int) -> FloatArray:
        return 1.0 * (self.labels == np.arange(n_classes)[:, None])

    def by_row(self, by_class: FloatArray) -> FloatArray:
        """Return an array by class in the table's order, without its padding."""
        return by_class[:, np.argsort(self.source)]


class Labelled(NamedTuple):
    """Encoded rows. A row of weight w counts as w rows."""

    cells: FloatArray
    labels: IntArray  # a class, or `UNLABELLED`
    weights: FloatArray

    def take(self, chosen: slice | BoolArray | IntArray) -> "Labelled":
        return Labelled(self.cells[chosen], self.labels[chosen], self.weights[chosen])

    def of_class(self, k: int) -> "Labelled":
        """Return a class's rows, as the only class."""
        own = self.take(self.labels == k)
        return own._replace(labels=own.labels - k)

    def class_weights(self) -> FloatArray:
        return np.bincount(self.labels, self.weights).astype(float)

    def by_class(self) -> list["Labelled"]:
        return [self.of_class(k) for k in range(self.labels.max() + 1)]

    def sample(self, families: Parametric, rng: Generator) -> Sample:
        rows, source = training_rows(families, self.cells, self.weights, rng, False, np.float64)
        labels, weights = np.full(rows.copies.size, PADDING), np.zeros(rows.copies.size)
        labels[: len(source)], weights[: len(source)] = self.labels[source], self.weights[source]
        return Sample(rows.cells, labels, weights, source)


def unweighted(cells: FloatArray, labels: IntArray) -> Labelled:
    return Labelled(cells, labels, np.ones(len(cells)))


class Classes(NamedTuple):
    prior: FloatArray  # (n_classes,)
    networks: tuple[Network, ...]
    calibration: Calibration

    @property
    def families(self) -> Parametric:
        """Those of any class: they differ only in their smoothing."""
        return self.networks[0].families

    @property
    def has_hidden_variables(self) -> bool:
        return any((network.weights < 1).any() for network in self.networks)

    def log_joint(self, cells: FloatArray, workers: int) -> FloatArray:
        """Return log wₖ Sₖ(x) by class, less a term that depends only on the row."""
        found = np.array([log_values(own, cells, workers).ravel() for own in self.networks])
        return np.maximum(found, LEAST_LOG) + np.log(self.prior)[:, None]


def class_prior(n_rows: FloatArray) -> FloatArray:
    """Return the classes' shares, with one row more of each."""
    return (n_rows + 1) / (n_rows + 1).sum()


def of_labels(by_class: FloatArray, labels: IntArray) -> FloatArray:
    """Return each labelled row's entry for its own class."""
    rows = np.flatnonzero(labels >= 0)
    return by_class[labels[rows], rows]
