"""One Markov chain over trees: every row's seats, and the steps that change them.

Long steps are generators, which pause now and then so that progress shows and Ctrl-C is heard.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.streams import new_key, new_stream
from sumprod.errors import SumprodError
from sumprod.fitting.tuning import sample_tuning
from sumprod.nonparametric.concentrations import sample_concentrations
from sumprod.nonparametric.gibbs.arrays import Concentrations
from sumprod.nonparametric.gibbs.step import seat_rows
from sumprod.nonparametric.guide import UNGUIDED
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import MAX_NODES, State
from sumprod.nonparametric.thawing import freeze, thaw
from sumprod.nonparametric.work import round_work, row_work, sweeps_a_round

_WORK_A_CALL = 2e8
_FEWEST_ROWS_A_CALL = 64


@dataclass(eq=False)
class Chain:
    prior: TreePrior
    means: Concentrations | None  # of the concentrations' priors; None holds them fixed
    cells: FloatArray  # (n_rows, n_variables)
    seats: IntArray  # (n_rows, n_columns) int32
    state: State
    rng: Generator
    work: float = 0.0  # spent so far
    trace: list[float] = field(default_factory=list)  # each sweep's mean log-gain

    def sweep(self, n_sweeps: int) -> Iterator[float]:
        """Sweep the rows in rounds, drawing the priors after each; yield the shares done."""
        n_rows, stop = len(self.seats), len(self.trace) + n_sweeps
        while (swept := len(self.trace)) < stop:
            in_round = min(sweeps_a_round(n_rows), max(swept, 1), stop - swept)
            log_gains = np.empty(in_round * n_rows)
            for done in self.seat(np.tile(self.rng.permutation(n_rows), in_round), log_gains):
                yield done / n_rows / n_sweeps
            self.resample_priors()
            self.trace += log_gains.reshape(in_round, n_rows).mean(axis=1).tolist()

    def seat(
        self, rows: IntArray, log_gains: FloatArray, guide: IntArray = UNGUIDED
    ) -> Iterator[int]:
        """Draw these rows' induced trees in turn, yielding how many more are done.

        `log_gains` gets each row's log-predictive given the others, less that of an empty tree.
        """
        done, stream = 0, new_stream()
        while done < len(rows):
            tree, has_room = thaw(self.state, self.prior), True
            work = row_work(self.state, self.prior)
            while has_room and done < len(rows):
                some = rows[done : done + max(int(_WORK_A_CALL / work), _FEWEST_ROWS_A_CALL)]
                draws = (guide, stream, new_key(self.rng))
                seated = seat_rows(tree, self.cells, self.seats, some, *draws, log_gains[done:])
                done, has_room = done + seated, seated == len(some)
                self.work += seated * work
                yield seated
            self.state = freeze(tree, self.prior, self.state.log_tuning, self.seats)
            if self.state.bulk > MAX_NODES:
                raise SumprodError(
                    f"The tree has grown past the limit of {MAX_NODES:,} nodes. Give a smaller "
                    "concentration, fewer sweeps or fewer columns, or use BayesianSPN."
                )

    def resample_priors(self) -> None:
        state, prior, rng = self.state, self.prior.sampled, self.rng
        if self.means is not None:
            state = state._replace(concentrations=sample_concentrations(state, self.means, rng))
        if not prior.thesis:
            blocks = [block[None] for block in state.tallies]
            tuning = sample_tuning(prior, state.members(prior), blocks, state.log_tuning, rng)
            state = state._replace(log_tuning=tuning)
        self.state = state
        self.work += round_work(state)
