"""Sequential initialisation: each row is seated given the rows before it.

Early rows choose knowing little, and a wide tree seldom undoes that once it is full. So each time
the rows have doubled, those seated so far are swept a few times and the priors are learned.
"""

from collections.abc import Iterator

import numpy as np

from sumprod.arrays import IntArray
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.gibbs.arrays import Concentrations

_FIRST_ROWS = 16
_SWEEPS_A_DOUBLING = 3
_SWEEPING_SHARE = 0.03  # of the budget, at most, for one of those sweeps
_CROWDED = 2.0  # products at the root, over the square root of the rows
_NODES_A_COLUMN, _MOST_NODES = 200, 2**19
_SHUT = 1e-200


def seat_all(chain: Chain, guide: IntArray, budget: float) -> Iterator[float]:
    """Seat every row for the first time, yielding the shares of the rows that are done."""
    n_rows, n_columns = chain.seats.shape
    order, seated = chain.rng.permutation(n_rows), 0
    room = min(max(budget / n_rows, _NODES_A_COLUMN * n_columns), _MOST_NODES)
    while seated < n_rows:
        before, seated = seated, min(max(2 * seated, _FIRST_ROWS), n_rows)
        for done in _seat(chain, order[before:seated], guide, room):
            yield done / n_rows
        if seated < n_rows and seated * chain.visits_a_row < _SWEEPING_SHARE * budget:
            for _ in range(_SWEEPS_A_DOUBLING):
                yield from (0.0 for _ in _seat(chain, order[:seated], guide, room))


def _seat(chain: Chain, rows: IntArray, guide: IntArray, room: float) -> Iterator[int]:
    """Open no branch in a tree that is too large, and none at a root that is crowded.

    Rows that sit alone teach the priors nothing, so on a wide table they would stay alone.
    """
    state, given = chain.state, chain.state.concentrations
    shut = Concentrations(*(np.minimum(values, _SHUT) for values in given))
    if state.bulk > room:
        chain.state = state._replace(concentrations=shut)
    elif state.n_branches > _CROWDED * np.sqrt(state.sum_rows[0]):
        groups, products = (np.r_[shut[index][0], given[index][1:]] for index in (0, 1))
        chain.state = state._replace(concentrations=Concentrations(groups, products, given.leaves))
    yield from chain.seat(rows, np.empty(len(rows)), guide)
    chain.state = chain.state._replace(concentrations=given)
    chain.resample_priors()
