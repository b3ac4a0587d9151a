"""What every Bayesian fit is given, and what it gives back."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.settings import Settings
from sumprod.bayes.sweep import State
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Journal
from sumprod.fitting.rows import fingerprint
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.rows import Runner


class Task(NamedTuple):
    """With `blocks`, the cells are only a sample of the table."""

    prior: LeafPrior
    cells: FloatArray
    weights: FloatArray
    settings: Settings
    rng: Generator
    runner: Runner
    blocks: Blocks | None = None
    journal: Journal | None = None

    def fingerprint(self) -> int:
        return self.blocks.fingerprint if self.blocks else fingerprint(self.cells, self.weights)


class Chain(NamedTuple):
    """What a person may want to know of one chain."""

    shape: str
    n_draws: int  # how many of the posterior's draws, in order, are its own
    held_out: float  # mean log-score of rows that it had not seen; NaN if none were held out
    trace: FloatArray  # mean log-score of the training rows at each sweep, up to a constant
    sharpness: float


class Fit(NamedTuple):
    posterior: Posterior
    chains: Sequence[Chain]
    advice: str
    fingerprint: int  # of the rows fitted; 0 if they had weights


def interrupted_fit(prior: LeafPrior, draws: Sequence[State], chains: Sequence[Chain]) -> Fit:
    advice = "The fit was interrupted, so this model is rough. Fit it again."
    return Fit(Posterior.even(prior, draws), chains, advice, 0)
