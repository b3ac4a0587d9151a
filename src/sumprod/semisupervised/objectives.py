"""The two objectives. An epoch raises Σ targets · terms, both by class, plus the log prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.fitting.em import EM
from sumprod.fitting.gradients import Ascent, gradient
from sumprod.fitting.smoothing import Counts, log_prior
from sumprod.fitting.statistics import expected_statistics
from sumprod.semisupervised.classes import Classes, class_prior, log_posterior, log_total
from sumprod.semisupervised.settings import Settings

_EM_RATE, _ADAM_RATE = 0.5, 0.05
_MOST_UNBATCHED, _LARGEST_BATCH = 8192, 4096  # rows


class Batch(NamedTuple):
    cells: FloatArray
    targets: FloatArray  # by class: each row's share in it
    scale: float = 1.0  # the whole table over this batch


class Objective:
    """A learner's state. Each class has `imagined` counts, and the class prior one row of each."""

    def __init__(
        self, classes: Classes, imagined: Sequence[Counts], settings: Settings, workers: int
    ) -> None:
        self.classes, self.imagined, self.settings = classes, imagined, settings
        self.workers, self.n_epochs = workers, 0

    @staticmethod
    def terms(log_joint: FloatArray) -> FloatArray:
        """Return what each row adds to the objective if it belongs to each class."""
        raise NotImplementedError

    @staticmethod
    def hope(log_joint: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return what each row adds for an optimist, and the targets that raise that."""
        raise NotImplementedError

    def log_prior(self) -> float:
        of_networks = sum(map(log_prior, self.classes.networks, self.imagined))
        return of_networks + float(np.log(self.classes.prior).sum())

    def epoch(
        self, cells: FloatArray, targets: FloatArray, log_joint: FloatArray, rng: Generator
    ) -> None:
        """`log_joint` is that of `self.classes` on these cells."""
        (n_tiles, _, lanes), n_batches = cells.shape, self.n_batches(cells)
        if n_batches == 1:
            self._step(Batch(cells, targets), log_joint)
        else:
            tiled = targets.reshape(len(targets), n_tiles, lanes)
            for own in np.array_split(rng.permutation(n_tiles), n_batches):
                part = tiled[:, own].reshape(len(targets), -1)
                self._step(Batch(cells[own], part, n_tiles / len(own)), None)
        self.n_epochs += 1

    def n_batches(self, cells: FloatArray) -> int:
        n_tiles, _, lanes = cells.shape
        return max(round(n_tiles / -(-self._rows_a_batch(n_tiles * lanes) // lanes)), 1)

    def _rows_a_batch(self, n_rows: int) -> int:
        if (size := self.settings.batch_size) is not None:
            return n_rows if size == "all" else int(size)
        return n_rows if n_rows <= _MOST_UNBATCHED else _LARGEST_BATCH

    def _step(self, batch: Batch, log_joint: FloatArray | None) -> None:
        raise NotImplementedError

    def _rate(self, usual: float, batch: Batch) -> float:
        """A given rate is constant. The usual one falls, to average out the batches' noise."""
        return self.settings.learning_rate or usual / (1 + (batch.scale > 1) * self.n_epochs / 8)


class Generative(Objective):
    """log wₖ Sₖ(x), by EM (Trapp 2020, 4.9 and 4.14 to 4.18)."""

    _states: Sequence[EM] = ()

    @staticmethod
    def terms(log_joint: FloatArray) -> FloatArray:
        return log_joint

    @staticmethod
    def hope(log_joint: FloatArray) -> tuple[FloatArray, FloatArray]:
        total = log_total(log_joint)
        return total, np.exp(log_joint - total)

    def epoch(
        self, cells: FloatArray, targets: FloatArray, log_joint: FloatArray, rng: Generator
    ) -> None:
        super().epoch(cells, targets, log_joint, rng)
        self.classes = self.classes._replace(prior=class_prior(targets.sum(axis=1)))

    def _rows_a_batch(self, n_rows: int) -> int:
        # With nothing hidden, one step over all the rows is the answer.
        is_exact = self.settings.batch_size is None and not self.classes.has_hidden_variables
        return n_rows if is_exact else super()._rows_a_batch(n_rows)

    def _step(self, batch: Batch, log_joint: FloatArray | None) -> None:
        rate, states = self._rate(_EM_RATE, batch) if batch.scale > 1 else 1.0, []
        before = self._states or map(EM, self.classes.networks, self.imagined)
        for state, target in zip(before, batch.targets, strict=True):
            weights = target.reshape(len(batch.cells), -1)
            found = expected_statistics(state.network, batch.cells, weights, self.workers)
            total = batch.scale * found.weight
            states.append(state.step(found, total, rate) if total > 1e-100 else state)
        self._states = states
        self.classes = self.classes._replace(networks=tuple(state.network for state in states))


class Discriminative(Objective):
    """log wₖ Sₖ(x) - log S(x), by Adam (Trapp 2020, 3.24 to 3.28 and 4.25 to 4.32)."""

    _states: Sequence[Ascent] = ()

    @staticmethod
    def terms(log_joint: FloatArray) -> FloatArray:
        return log_posterior(log_joint)

    @staticmethod
    def hope(log_joint: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Soft EM would have a gradient of 0 here, so this is hard EM: self-training."""
        best = log_joint.argmax(axis=0) == np.arange(len(log_joint))[:, None]
        return log_posterior(log_joint).max(axis=0), 1.0 * best

    def slopes(self, batch: Batch, expected: FloatArray) -> list[FloatArray]:
        """Return each class's gradient, given the shares that the model expects of the rows."""
        found = []
        errors = batch.scale * (batch.targets - expected).reshape(
            len(expected), len(batch.cells), -1
        )
        for network, error, imagined in zip(
            self.classes.networks, errors, self.imagined, strict=True
        ):
            statistics = expected_statistics(network, batch.cells, error, self.workers)
            found.append(gradient(network, statistics, imagined, "softmax"))
        return found

    def _step(self, batch: Batch, log_joint: FloatArray | None) -> None:
        if log_joint is None:
            log_joint = self.classes.log_joint(batch.cells, self.workers)
        expected = np.exp(log_posterior(log_joint)) * batch.targets.sum(axis=0)
        rate, prior = self._rate(_ADAM_RATE, batch), self.classes.prior
        before = self._states or map(Ascent, self.classes.networks, self.imagined)
        pairs = zip(before, self.slopes(batch, expected), strict=True)
        self._states = [state.climb(slope, rate) for state, slope in pairs]
        # The class prior takes a step of iterative scaling.
        wanted = batch.scale * batch.targets.sum(axis=1) + 1
        got = batch.scale * expected.sum(axis=1) + len(prior) * prior
        prior = prior * (wanted / got) ** (1 / batch.scale)
        self.classes = Classes(prior / prior.sum(), tuple(own.network for own in self._states))


OBJECTIVES: dict[str, type[Objective]] = {
    "generative": Generative,
    "discriminative": Discriminative,
}
