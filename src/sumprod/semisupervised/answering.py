"""A fitted classifier's answers: log p(row, class) in the table's own units."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.engine.layout import PRODUCT
from sumprod.leaves.number_leaves import LOG_STRAY
from sumprod.leaves.parametric import Parametric
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score
from sumprod.semisupervised.axes import without_strange
from sumprod.semisupervised.classes import LEAST_LOG, UNLABELLED, Classes, unweighted
from sumprod.table.schema import Column


class Answering:
    """Answers come from learning's own pass, which encodes a row once for all the classes."""

    def __init__(self, classes: Classes, columns: Sequence[Column]) -> None:
        self.classes, self.families, self.columns = classes, classes.families, columns

    def __reduce__(self) -> tuple[Any, ...]:
        return Answering._unpickled, (self.classes, self.columns)

    @staticmethod
    def _unpickled(classes: Classes, columns: Sequence[Column]) -> "Answering":
        """Copy the arrays: joblib may map them read-only, and the pass would compile again."""
        return Answering(deepcopy(classes), columns)

    @cached_property
    def circuits(self) -> tuple[Circuit, ...]:
        return tuple(network.circuit() for network in self.classes.networks)

    @property
    def _may_underflow(self) -> bool:
        """Only a product of wide layers, unit by unit, can: every other layer keeps its largest."""
        layers = [network.scaffold.layers for network in self.classes.networks]
        return any(((own.kind == PRODUCT) & (own.width > 1)).any() for own in layers)

    def log_joint(self, cells: FloatArray, runner: Runner) -> FloatArray:
        """Return log p(row, class), by class. A strange cell costs every class the same."""
        cells, n_strange = without_strange(self.families.domains, self.columns, cells)
        if self._may_underflow or not len(cells):
            runner = runner.share(1 / len(self.circuits))
            found = np.array([score(own, Evidence(cells), runner) for own in self.circuits])
            found = np.maximum(found, LEAST_LOG) + np.log(self.classes.prior)[:, None]
        else:
            # Nothing is jittered, so the generator only shuffles.
            rows = unweighted(cells, np.full(len(cells), UNLABELLED))
            sample = rows.sample(self.families, np.random.default_rng(0))
            found = sample.by_row(self.classes.log_joint(sample.cells, runner.workers))
            found += _log_shared(self.families, cells)
            runner.advance(1)
        return found + LOG_STRAY * n_strange


def _log_shared(families: Parametric, cells: FloatArray) -> FloatArray:
    """Return the factors that all leaves of a column have, and learning leaves out."""
    total = np.zeros(len(cells))
    for (_, axis), (family, _), x in zip(families.domains, families.choices, cells.T, strict=True):
        if axis is None:
            continue
        if family == "poisson":
            found = -gammaln(x + 1)
        elif family == "binomial":
            trials = axis.grid.highest
            found = gammaln(trials + 1) - gammaln(trials - x + 1) - gammaln(x + 1)
        else:
            found = np.log(axis.warp.slope(x)) * (x[:, None] != axis.atoms).all(axis=1)
        total += np.where(np.isnan(x), 0, found)
    return total
