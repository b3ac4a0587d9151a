"""Sequential initialisation: each row is seated given the rows before it.

Early rows choose knowing little, and a wide tree seldom undoes that once it is full. So each time
the rows have doubled, those seated so far are swept a few times and the priors are learned.
"""

from collections.abc import Iterator

import numpy as np

from sumprod.arrays import IntArray
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.gibbs.arrays import Concentrations
from sumprod.nonparametric.state import MAX_NODES, State

_FIRST_ROWS = 16
_SWEEPS_A_DOUBLING = 3
_SWEEPING_SHARE = 0.03  # of the budget, at most, for one of those sweeps
_BUDGET_A_NODE = 20_000  # the least, however few the rows
_FEWEST_BRANCHES = 4  # There is always room for so many single rows, of four nodes a column.
_CROWDED = 2.0  # branches at the root, over the square root of the rows
_EAGER, _SHUT = 10.0, 1e-200


def seat_all(chain: Chain, guide: IntArray, budget: float) -> Iterator[float]:
    """Seat every row for the first time, yielding the shares of the rows that are done."""
    n_rows, n_columns = chain.seats.shape
    affordable = min(budget / max(n_rows, _BUDGET_A_NODE), MAX_NODES / 4)
    n_single = max(int(affordable) // (4 * n_columns), _FEWEST_BRANCHES)

    def seat(rows: IntArray) -> Iterator[int]:
        given = chain.state.concentrations
        steered = _steered(chain.state, 4 * n_columns * n_single)
        chain.state = chain.state._replace(concentrations=steered)
        yield from chain.seat(rows, np.empty(len(rows)), guide)
        chain.state = chain.state._replace(concentrations=given)
        chain.resample_priors()

    order, seated = chain.rng.permutation(n_rows), 0
    while seated < n_rows:
        before, seated = seated, min(2 * seated or min(_FIRST_ROWS, n_single), n_rows)
        yield from (done / n_rows for done in seat(order[before:seated]))
        if seated < n_rows and seated * chain.visits_a_row < _SWEEPING_SHARE * budget:
            for _ in range(_SWEEPS_A_DOUBLING):
                yield from (0.0 for _ in seat(order[:seated]))


def _steered(state: State, room: int) -> Concentrations:
    """Return concentrations that open no branch in a full tree, and otherwise many at the root.

    Rows leave a needless branch far more readily than they found a needed one. But rows that sit
    alone teach the priors nothing, so on a wide table they would stay alone: a crowded root shuts.
    """
    groups, products, leaves = (values.copy() for values in state.concentrations)
    if state.bulk > room:
        return Concentrations(*(np.minimum(values, _SHUT) for values in state.concentrations))
    if state.n_branches > _CROWDED * np.sqrt(state.sum_rows[0]):
        groups[0], products[0] = min(groups[0], _SHUT), _SHUT
    else:
        products[0] = max(products[0], _EAGER)
    return Concentrations(groups, products, leaves)
