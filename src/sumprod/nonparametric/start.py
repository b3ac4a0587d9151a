"""Sequential initialisation: each row is seated given the rows before it.

Early rows choose knowing little, and a wide tree seldom undoes that once it is full. So each time
the rows have doubled, those seated so far are swept a few times and the priors are learned.

Rows leave a needless branch far more readily than they found a needed one. So they are seated under
hyperparameters that favour many branches. The sweeps that follow use the true ones.
"""

from collections.abc import Iterator

import numpy as np

from sumprod.arrays import IntArray
from sumprod.engine.layout import QUADRATIC
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.concentrations import LEAF_MEAN
from sumprod.nonparametric.gibbs.arrays import Concentrations
from sumprod.nonparametric.state import MAX_NODES, State
from sumprod.nonparametric.work import row_work

_FIRST_ROWS = 16
_SWEEPS_A_DOUBLING = 3
_SWEEPING_SHARE = 0.01  # of the budget, at most, for one of those sweeps
_WORK_A_NODE = 6  # for a row, over the seating and the fewest sweeps
_FEWEST_ROWS_PRICED = 20_000  # or a short table could afford a vast tree
_NODES_A_CELL = 4  # of a row in a branch of its own
_FEWEST_BRANCHES = 4  # There is always room for so many such rows.
_CROWDED = 2.0  # branches at the root, over the square root of the rows
_EAGER, _SHUT = 10.0, 1e-200  # concentrations
_MOST_NARROWING = 2.0  # of the log of a leaf's variance
_MOST_NARROWED_ROWS = 8192  # Needless branches with more rows would take long to empty.


def seat_all(chain: Chain, guide: IntArray, budget: float) -> Iterator[float]:
    """Seat every row for the first time, yielding the shares of the rows that are done."""
    n_rows, n_columns = chain.seats.shape
    affordable = min(budget / _WORK_A_NODE / max(n_rows, _FEWEST_ROWS_PRICED), MAX_NODES / 4)
    n_alone = max(int(affordable) // (_NODES_A_CELL * n_columns), _FEWEST_BRANCHES)
    room = _NODES_A_CELL * n_columns * n_alone

    order, seated = chain.rng.permutation(n_rows), 0
    while seated < n_rows:
        before, seated = seated, min(2 * seated or min(_FIRST_ROWS, n_alone), n_rows)
        narrowing = _narrowing(chain) if seated <= _MOST_NARROWED_ROWS else 0.0
        for done in _seat(chain, order[before:seated], guide, room, narrowing):
            yield done / n_rows
        is_cheap = seated * row_work(chain.state, chain.prior) < _SWEEPING_SHARE * budget
        for _ in range(_SWEEPS_A_DOUBLING if seated < n_rows and is_cheap else 0):
            yield from (0.0 for _ in _seat(chain, order[:seated], guide, room, 0.0))


def _seat(
    chain: Chain, rows: IntArray, guide: IntArray, room: int, narrowing: float
) -> Iterator[int]:
    """Seat some rows under steered hyperparameters, and then draw the true ones afresh."""
    true, is_number = chain.state, chain.prior.form == QUADRATIC
    narrowed = true.log_tuning - narrowing * is_number[:, None]
    chain.state = true._replace(concentrations=_steered(true, room), log_tuning=narrowed)
    yield from chain.seat(rows, np.empty(len(rows)), guide)
    chain.state = chain.state._replace(
        concentrations=true.concentrations, log_tuning=true.log_tuning
    )
    chain.resample_priors()


def _narrowing(chain: Chain) -> float:
    """Return how much narrower numbers' leaves look to new rows: more, with more rows a column.

    A tree that is already fine gets none. Narrow leaves teach a narrow prior, so it would run away.
    """
    (n_rows, n_columns), state = chain.seats.shape, chain.state
    if chain.prior.thesis or len(state.leaf_rows) > n_columns * np.sqrt(state.sum_rows[0]):
        return 0.0
    return float(np.clip(np.log(n_rows / n_columns) / 3, 0, _MOST_NARROWING))


def _steered(state: State, room: int) -> Concentrations:
    """Return concentrations that open no branch in a full tree, and otherwise many at the root.

    Rows that sit alone teach the priors nothing, so on a wide table they would stay alone. That is
    why a crowded root is shut.
    """
    if state.n_nodes > room or state.bulk > MAX_NODES / 4:
        return Concentrations(*(np.minimum(values, _SHUT) for values in state.concentrations))
    groups, products, leaves = (values.copy() for values in state.concentrations)
    if len(leaves) > 1:  # Or narrow leaves would multiply within sums, which relates no columns.
        leaves = np.minimum(leaves, LEAF_MEAN)
    if state.n_branches > _CROWDED * np.sqrt(state.sum_rows[0]):
        groups[0], products[0] = min(groups[0], _SHUT), _SHUT
    else:
        products[0] = max(products[0], _EAGER)
    return Concentrations(groups, products, leaves)
