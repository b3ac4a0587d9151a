"""What a chain's steps cost, in nominal nanoseconds of one core. Plans never read the clock."""

from sumprod.engine.layout import QUADRATIC
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import State

_ROWS_A_ROUND = 2000  # at least, between draws of the priors, which cost about a thousand rows
_NODES_IN_CACHE = 50_000


def row_work(state: State, prior: TreePrior) -> float:
    """Return the cost of one row's step: it visits every node, and changes some in each column."""
    numbers = prior.column[prior.form == QUADRATIC]
    visits = state.n_nodes + 3 * int(state.leaves_per_column[numbers].sum())
    changes = 500 + 60 * len(prior.domains) + 160 * len(numbers)
    return (visits + changes) * min(1 + state.n_nodes / _NODES_IN_CACHE, 3)


def round_work(state: State) -> float:
    """Return the cost of a round besides its rows: thawing, freezing and drawing the priors."""
    return 3e6 + 400 * state.n_nodes + 200 * state.n_tallies


def sweeps_a_round(n_rows: int) -> int:
    return max(_ROWS_A_ROUND // n_rows, 1)


def sweep_work(state: State, prior: TreePrior) -> float:
    n_rows = int(state.sum_rows[0])
    return n_rows * row_work(state, prior) + round_work(state) / sweeps_a_round(n_rows)
