"""One circuit a class under a class prior, and the rows that it learns from."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.fitting.network import Network
from sumprod.fitting.rows import training_rows
from sumprod.fitting.statistics import log_values
from sumprod.leaves.parametric import Parametric

UNLABELLED, PADDING = -1, -2
MAX_CLASSES = 1000
LEAST_LOG = -1e100  # stands for a value lost to underflow, so that differences stay numbers


class Sample(NamedTuple):
    """Rows in tiles, in random order. An array "by class" is (n_classes, n_tiles · lanes)."""

    cells: FloatArray  # (n_tiles, n_variables, lanes)
    labels: IntArray  # (n_tiles · lanes,) a class, `UNLABELLED` or `PADDING`
    source: IntArray  # (n_rows,) each row's place in the table

    def one_hot(self, n_classes: int) -> FloatArray:
        return 1.0 * (self.labels == np.arange(n_classes)[:, None])


def new_sample(families: Parametric, cells: FloatArray, labels: IntArray, rng: Generator) -> Sample:
    rows, source = training_rows(families, cells, np.ones(len(cells)), rng, False, np.float64)
    padded = np.full(rows.copies.size, PADDING)
    padded[: len(source)] = labels[source]
    return Sample(rows.cells, padded, source)


class Classes(NamedTuple):
    prior: FloatArray  # (n_classes,)
    networks: tuple[Network, ...]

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


def log_total(log_joint: FloatArray) -> FloatArray:
    """Return log Σₖ wₖ Sₖ(x)."""
    top = log_joint.max(axis=0)
    return top + np.log(np.exp(log_joint - top).sum(axis=0))


def log_posterior(log_joint: FloatArray) -> FloatArray:
    shifted = log_joint - log_joint.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


def of_labels(by_class: FloatArray, labels: IntArray) -> FloatArray:
    """Return each labelled row's entry for its own class."""
    rows = np.flatnonzero(labels >= 0)
    return by_class[labels[rows], rows]
