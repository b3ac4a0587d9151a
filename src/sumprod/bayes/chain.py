"""One chain: a state, the sweeps that move it, and the draws kept along the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.crew import chains_on_blocks, run_chains
from sumprod.bayes.settings import Settings
from sumprod.bayes.sweep import State, sweep
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Entry, Journal, position, resumed
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.rows import Runner

SWEEPS_BEFORE_LEARNING = 4  # Priors fitted to a first state would only keep it as it is.
_GROWTH = 4  # of the rows swept, from the sample to the whole table
_LONG_SWEEP = 2**17  # rows; a chain on another thread would be slow to heed Ctrl-C


def _nothing() -> None:
    pass


@dataclass(eq=False)
class Sampler:
    settings: Settings
    prior: LeafPrior
    state: State
    rng: Generator
    sharpness: float = 1.0
    trace: list[float] = field(default_factory=list)
    workers: int = 1
    swept: Callable[[], None] = _nothing  # called after every sweep; it may raise to stop
    journal: Journal | None = None
    name: str = ""  # in the journal

    def __getstate__(self) -> dict[str, Any]:
        """A chain goes to a cluster and back without its ties to this process."""
        return self.__dict__ | {"swept": _nothing, "journal": None}

    def step(self, rows: Rows | Blocks, move_scopes: bool, learn: bool) -> FloatArray:
        """Sweep once, and return each row's log-likelihood under the parameters drawn."""
        count = len(self.trace)
        beta = self.settings.scope_prior(self.state.scaffold) if move_scopes else None
        learn &= count >= SWEEPS_BEFORE_LEARNING
        moves = self.settings.moves(self.prior, count, beta, learn)
        state, sharp = self.state, rows
        if self.sharpness != 1:  # The chain runs as if every row counted so many times.
            state, sharp = state.scaled(self.sharpness), rows.scaled(self.sharpness)
        state, log_values = sweep(state, self.prior, sharp, moves, self.rng, self.workers)
        self.state = state if self.sharpness == 1 else state.scaled(1 / self.sharpness)
        weights = rows.weights() if isinstance(rows, Rows) else np.ones(1)
        self.trace.append(float((log_values * weights).sum() / max(weights.sum(), 1e-9)))
        self.swept()
        return log_values

    def burn(self, rows: Rows | Blocks, n_sweeps: int) -> None:
        self._run(rows, n_sweeps, pooled=False)

    def draw(self, rows: Rows | Blocks, n_sweeps: int) -> State:
        """Return the statistics averaged over some sweeps, which is less noisy than the last's.

        Priors are held fixed, and scopes move only in the first, so that the statistics add.
        """
        return self._run(rows, n_sweeps, pooled=True).scaled(1 / n_sweeps)

    def _run(self, rows: Rows | Blocks, n_sweeps: int, pooled: bool) -> State:
        """Sweep, from where the journal says that this run had got to."""
        first, total = len(self.trace), self.state
        name = f"{self.name} from {first}"
        if n_sweeps and self.journal and (entry := self.journal.entries.get(name)):
            self.state, total = entry.states[0], entry.states[-1]
            self.rng = resumed(self.rng, entry.facts["rng"])
            for score in entry.facts["trace"]:
                self.trace.append(score)
                self.swept()
        for count in range(len(self.trace) - first, n_sweeps):
            self.step(rows, move_scopes=not (pooled and count), learn=not pooled)
            total = total.plus(self.state) if pooled and count else self.state
            if self.journal:
                facts = {"rng": position(self.rng), "trace": self.trace[first:]}
                states = [self.state] + [total] * (total is not self.state)
                self.journal.note({name: Entry(facts, states)})
        return total

    def finish(self, rows: Rows | Blocks, n_sweeps: int, n_draws: int) -> list[State]:
        """Go on from a subsample to all the rows, and keep draws, in `sweep_sizes` sweeps."""
        sizes = sweep_sizes(rows, n_sweeps, n_draws)
        n_full = sizes.count(sizes[-1])
        for size in sizes[:-n_full]:
            self.burn(rows.first(size), 1)
        return [self.draw(rows, len(window)) for window in np.array_split(range(n_full), n_draws)]


def sweep_sizes(rows: Rows | Blocks, n_sweeps: int, n_draws: int) -> list[int]:
    """Return the rows of each last sweep. On a large table each tells more, so there are fewer."""
    sizes: list[int] = []
    while (size := SUBSAMPLE_ROWS * _GROWTH ** (len(sizes) + 1)) < rows.size:
        sizes.append(size)
    return sizes + [rows.size] * max(round(n_sweeps * min(SUBSAMPLE_ROWS / rows.size, 1)), n_draws)


def finish_chains(
    samplers: Sequence[Sampler],
    lengths: Sequence[tuple[int, int]],
    rows: Rows | Blocks,
    runner: Runner,
) -> list[list[State]]:
    """Return each chain's draws, given its numbers of sweeps and of draws."""

    def job(index: int, workers: int, swept: Callable[[], None]) -> list[State]:
        samplers[index].workers, samplers[index].swept = workers, swept
        return samplers[index].finish(rows, *lengths[index])

    run = chains_on_blocks if isinstance(rows, Blocks) or rows.size > _LONG_SWEEP else run_chains
    return run(job, [len(sweep_sizes(rows, *length)) for length in lengths], runner)
