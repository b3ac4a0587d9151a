"""What the density models with one value of their parameters share."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel
from sumprod.estimators.sessions import Session, keeping
from sumprod.estimators.training import Training
from sumprod.fitting.batches import even_rows
from sumprod.fitting.epochs import train
from sumprod.fitting.network import Network
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.stages import Trained
from sumprod.storage.archive import Archive
from sumprod.storage.networks import pack_network, unpack_network
from sumprod.storage.records import require, typed

_TRACE = ("log_likelihood", "objective", "held_out")


class NetworkModel(DensityModel):
    """A subclass's `fit` ends in `_learn` or `_take`."""

    def _schedule(self) -> Schedule:
        known = self.get_params(deep=False)
        return Schedule(
            **{name: known[name] for name in Schedule._fields if name in known}
        ).checked()

    def _learn(self, training: Training, start: Network, job: Session) -> Self:
        coding, cells, weights, _ = training
        arrays = *start.scaffold.layers, *start[-2:]
        rest = job.begin(training, start.families, *arrays, tile=even_rows), job.journal
        with keeping(partial(self._take, coding)):
            trained = train(start, cells, weights, self._schedule(), job.rng, *job.runner, *rest)
        return self._take(coding, trained)

    def _take(self, coding: Coding, trained: Trained) -> Self:
        self._adopt(coding, trained.network.circuit())
        self._kept, self.n_iter_ = trained, len(trained.trace)
        return self

    @property
    def _trained(self) -> Trained:
        check_is_fitted(self, "circuit_")
        return self._kept

    @property
    def trace_(self) -> pd.DataFrame:
        """Each epoch's mean scores, up to a constant. `objective` includes the smoothing."""
        return pd.DataFrame(self._trained.trace, columns=list(_TRACE)).rename_axis("epoch")

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        outline, arrays = pack_network(self._trained.network)
        return {"network": outline, "trace": self._trained.trace.ravel().tolist()}, arrays

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        stored = typed(dict, stored, "fit")
        trace = np.array(typed(list[float], stored.get("trace"), "the trace"))
        require(len(trace) % len(_TRACE) == 0, "the trace")
        network = unpack_network(stored.get("network"), archive, coding.columns)
        self._take(coding, Trained(network, trace.reshape(-1, len(_TRACE))))
