"""The two objectives. An epoch raises Σ targets · terms, both by class, plus the log prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from sumprod.arrays import FloatArray
from sumprod.fitting.em import EM
from sumprod.fitting.gradients import Ascent, gradient
from sumprod.fitting.smoothing import Counts, log_prior
from sumprod.fitting.statistics import expected_statistics
from sumprod.semisupervised.classes import Classes, class_prior
from sumprod.semisupervised.settings import Settings

_EM_RATE, _ADAM_RATE = 0.5, 0.05
_HALF_RATE_EPOCHS = 8  # after which the usual rate of batches has halved
_LARGEST_BATCH = 4096  # rows
_ADAM_BATCHES, _SMALLEST_ADAM_BATCH = 8, 512


class Batch(NamedTuple):
    cells: FloatArray
    targets: FloatArray  # by class: each row's weight in it
    scale: float = 1.0  # the whole table over this batch


class Objective:
    """A learner's state. Each class has `imagined` counts, and the class prior one row of each."""

    def __init__(
        self, classes: Classes, imagined: Sequence[Counts], settings: Settings, workers: int
    ) -> None:
        self.classes, self.imagined, self.settings = classes, imagined, settings
        self.workers, self.n_epochs = workers, 0

    def terms(self, log_joint: FloatArray) -> FloatArray:
        """Return what each row adds to the objective if it belongs to each class."""
        raise NotImplementedError

    def optimistic(self, log_joint: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return what each row adds for an optimist, and the targets that raise that."""
        raise NotImplementedError

    def log_prior(self) -> float:
        of_networks = sum(map(log_prior, self.classes.networks, self.imagined))
        return of_networks + float(np.log(self.classes.prior).sum())

    def epoch(
        self, cells: FloatArray, targets: FloatArray, log_joint: FloatArray | None, rng: Generator
    ) -> None:
        """`log_joint` is that of `self.classes` on these cells, if it is at hand."""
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
        (n_tiles, _, lanes), size = cells.shape, self.settings.batch_size
        if size == "all":
            return 1
        if size is None:
            return self._usual_n_batches(n_tiles * lanes)
        return max(round(n_tiles / -(-int(size) // lanes)), 1)

    def _usual_n_batches(self, n_rows: int) -> int:
        raise NotImplementedError

    def _step(self, batch: Batch, log_joint: FloatArray | None) -> None:
        raise NotImplementedError

    def _rate(self, usual: float, batch: Batch, n_epochs: float) -> float:
        """A given rate is constant. The usual one falls, to average out the batches' noise."""
        slowing = 1 + n_epochs / _HALF_RATE_EPOCHS if batch.scale > 1 else 1
        return self.settings.learning_rate or usual / slowing


class Generative(Objective):
    """log wₖ Sₖ(x), by EM (Trapp 2020, 4.9 and 4.14 to 4.18)."""

    _states: Sequence[EM] = ()

    def terms(self, log_joint: FloatArray) -> FloatArray:
        return log_joint

    def optimistic(self, log_joint: FloatArray) -> tuple[FloatArray, FloatArray]:
        total = logsumexp(log_joint, axis=0)
        return total, np.exp(log_joint - total)

    def epoch(
        self, cells: FloatArray, targets: FloatArray, log_joint: FloatArray | None, rng: Generator
    ) -> None:
        super().epoch(cells, targets, log_joint, rng)
        self.classes = self.classes._replace(prior=class_prior(targets.sum(axis=1)))

    def _usual_n_batches(self, n_rows: int) -> int:
        # With nothing hidden, one step over all the rows is the answer.
        if n_rows <= 2 * _LARGEST_BATCH or not self.classes.has_hidden_variables:
            return 1
        return round(n_rows / _LARGEST_BATCH)

    def _step(self, batch: Batch, log_joint: FloatArray | None) -> None:
        rate, states = self._rate(_EM_RATE, batch, self.n_epochs) if batch.scale > 1 else 1.0, []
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

    def terms(self, log_joint: FloatArray) -> FloatArray:
        return self.classes.calibration.log_posterior(log_joint)

    def optimistic(self, log_joint: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Soft EM would have a gradient of 0 here, so this is hard EM: self-training."""
        terms = self.terms(log_joint)
        return terms.max(axis=0), 1.0 * (terms.argmax(axis=0) == np.arange(len(terms))[:, None])

    def _usual_n_batches(self, n_rows: int) -> int:
        """Adam's progress depends on the number of its steps more than on their accuracy."""
        few = min(n_rows // _SMALLEST_ADAM_BATCH, _ADAM_BATCHES)
        return max(few, round(n_rows / _LARGEST_BATCH), 1)

    def slopes(self, batch: Batch, expected: FloatArray) -> list[FloatArray]:
        """Return each class's gradient, given the shares that the model expects of the rows."""
        errors, found = batch.scale * (batch.targets - expected), []
        networks, tiled = self.classes.networks, errors.reshape(len(errors), len(batch.cells), -1)
        for network, error, imagined in zip(networks, tiled, self.imagined, strict=True):
            statistics = expected_statistics(network, batch.cells, error, self.workers)
            found.append(gradient(network, statistics, imagined, "softmax"))
        return found

    def _step(self, batch: Batch, log_joint: FloatArray | None) -> None:
        if log_joint is None:
            log_joint = self.classes.log_joint(batch.cells, self.workers)
        expected = softmax(log_joint, axis=0) * batch.targets.sum(axis=0)
        # A large table takes few epochs, so there the rate falls with the steps.
        n_epochs = max(
            self.n_epochs, self._states[0].n_steps // _ADAM_BATCHES if self._states else 0
        )
        rate, prior = self._rate(_ADAM_RATE, batch, n_epochs), self.classes.prior
        before = self._states or map(Ascent, self.classes.networks, self.imagined)
        pairs = zip(before, self.slopes(batch, expected), strict=True)
        self._states = [state.climb(slope, rate) for state, slope in pairs]
        # The class prior takes a step of iterative scaling.
        wanted = batch.scale * batch.targets.sum(axis=1) + 1
        got = batch.scale * expected.sum(axis=1) + len(prior) * prior
        prior = prior * (wanted / got) ** (1 / batch.scale)
        networks = tuple(state.network for state in self._states)
        self.classes = self.classes._replace(prior=prior / prior.sum(), networks=networks)


OBJECTIVES: dict[str, type[Objective]] = {
    "generative": Generative,
    "discriminative": Discriminative,
}
