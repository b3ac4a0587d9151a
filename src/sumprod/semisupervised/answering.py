"""The circuits of a fitted classifier, which answer its queries."""

from collections.abc import Sequence

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.leaves.number_leaves import LOG_STRAY
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score
from sumprod.semisupervised.axes import tamed
from sumprod.semisupervised.classes import LEAST_LOG, Classes
from sumprod.table.schema import Column


class Answering:
    def __init__(self, classes: Classes, columns: Sequence[Column]) -> None:
        self.classes, self._columns = classes, columns
        self.circuits = tuple(network.circuit() for network in classes.networks)

    def log_joint(self, cells: FloatArray, runner: Runner) -> FloatArray:
        """Return log p(row, class), by class. A strange cell costs every class the same."""
        cells, n_strange = tamed(self.classes.networks[0].families.domains, self._columns, cells)
        runner = runner.share(1 / len(self.circuits))
        found = np.array([score(circuit, Evidence(cells), runner) for circuit in self.circuits])
        shared = LOG_STRAY * n_strange
        return np.maximum(found, LEAST_LOG) + np.log(self.classes.prior)[:, None] + shared
