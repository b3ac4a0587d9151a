"""What the density models with one value of their parameters share."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray
from sumprod.checks import require_whole
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel
from sumprod.estimators.sessions import Session, keeping
from sumprod.estimators.training import Training
from sumprod.fitting.batches import even_rows
from sumprod.fitting.epochs import train
from sumprod.fitting.network import Network
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.stages import TRACE_COLUMNS, Trained
from sumprod.storage.archive import Archive
from sumprod.storage.networks import pack_network, unpack_network
from sumprod.storage.records import require, typed
from sumprod.toolkit.regions import MAX_WIDTH

# What the settings that are left at None stand for.
USUAL_SCHEDULE = Schedule(smoothing=0.1, validation_fraction=0.1)
_MAY_BE_NONE = ("batch_size", "smoothing", "tol", "validation_fraction")


class NetworkModel(DensityModel):
    """A subclass's `fit` ends in `_learn` or `_take`."""

    _network: Network | None = None
    _trace: FloatArray

    def _schedule(self, usual: Schedule = USUAL_SCHEDULE) -> Schedule:
        given = Schedule(*(getattr(self, name) for name in Schedule._fields))
        unset = [name for name in _MAY_BE_NONE if getattr(given, name) is None]
        return given._replace(**{name: getattr(usual, name) for name in unset}).checked()

    def _width(self, name: str) -> int:
        return require_whole(name, getattr(self, name), 1, MAX_WIDTH)

    def _learn(self, training: Training, start: Network, schedule: Schedule, job: Session) -> Self:
        coding, cells, weights, _ = training
        arrays = *start.scaffold.layers, start.weights, start.parameters
        blocks = job.begin(training, start.families, *arrays, tile=even_rows)
        workers, advance = job.runner
        with keeping(partial(self._take, coding)):
            trained = train(
                start, cells, weights, schedule, job.rng, workers, advance, blocks, job.journal
            )
        return self._take(coding, trained)

    def _take(self, coding: Coding, trained: Trained) -> Self:
        self._adopt(coding, trained.network.circuit())
        self._network, self._trace = trained
        self.n_iter_ = len(trained.trace)
        return self

    @property
    def trace_(self) -> pd.DataFrame:
        """Each epoch's mean scores, up to a constant. `objective` includes the smoothing."""
        check_is_fitted(self, "circuit_")
        return pd.DataFrame(self._trace, columns=list(TRACE_COLUMNS)).rename_axis("epoch")

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        check_is_fitted(self, "circuit_")
        if self._network is None:
            raise SumprodError(
                "Learned leaves are not plain parameters, so this model has no file. "
                "Fit it on a table first, or pickle it."
            )
        outline, arrays = pack_network(self._network)
        return {"network": outline, "trace": self._trace.ravel().tolist()}, arrays

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        stored = typed(dict, stored, "fit")
        trace = np.array(typed(list[float], stored.get("trace"), "the trace"))
        require(len(trace) % len(TRACE_COLUMNS) == 0, "the trace")
        network = unpack_network(stored.get("network"), archive, coding.columns)
        self._take(coding, Trained(network, trace.reshape(-1, len(TRACE_COLUMNS))))
