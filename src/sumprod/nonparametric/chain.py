"""One Markov chain over trees: every row's seats, and the steps that change them.

Long steps are generators, which pause now and then so that progress shows and Ctrl-C is heard.
"""

from collections.abc import Iterator
from dataclasses import dataclass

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

_VISITS_A_CALL = 2**27  # a few tenths of a second
_VISITS_A_SEAT = 100  # Moving a row in one column takes as long as visiting so many nodes.


@dataclass(eq=False)
class Chain:
    prior: TreePrior
    means: Concentrations | None  # of the concentrations' priors; None holds them fixed
    cells: FloatArray  # (n_rows, n_variables)
    seats: IntArray  # (n_rows, n_columns) int32
    state: State
    rng: Generator

    @property
    def visits_a_row(self) -> int:
        """The cost of one row's step."""
        return self.state.n_nodes + _VISITS_A_SEAT * self.seats.shape[1]

    def seat(
        self, rows: IntArray, log_gains: FloatArray, guide: IntArray = UNGUIDED
    ) -> Iterator[int]:
        """Draw these rows' induced trees in turn, yielding how many more are done.

        `log_gains` gets each row's log-predictive given the others, less that of an empty tree.
        """
        done, stream = 0, new_stream()
        while done < len(rows):
            tree, has_room = thaw(self.state, self.prior), True
            while has_room and done < len(rows):
                some = rows[done : done + max(_VISITS_A_CALL // self.visits_a_row, 64)]
                draws = (guide, stream, new_key(self.rng))
                seated = seat_rows(tree, self.cells, self.seats, some, *draws, log_gains[done:])
                done, has_room = done + seated, seated == len(some)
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
