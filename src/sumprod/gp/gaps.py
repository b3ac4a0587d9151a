"""Values for missing inputs, lent by the training rows that are most like the rest of the row."""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import split

N_DONORS = 8
_POOL_ROWS = 2048
_BLOCK_CELLS = 2**20


def donor_pool(inputs: FloatArray, counts: FloatArray) -> FloatArray:
    """Return a fixed, even sample of a table in which `inputs[i]` occurs `counts[i]` times."""
    ends = counts.cumsum()
    size = int(np.clip(ends[-1], N_DONORS, _POOL_ROWS))
    places = (np.random.default_rng(0).permutation(size) + 0.5) / size
    return inputs[ends.searchsorted(places * ends[-1])]


def completions(inputs: FloatArray, pool: FloatArray) -> FloatArray:
    """Return each row as each of its donors would complete it: (n_rows, N_DONORS, n_inputs)."""
    donors, gaps = np.empty((len(inputs), N_DONORS), int), np.isnan(inputs)
    # Ties go to the first rows of the pool, whatever the rounding.
    squares, order = pool**2, 1e-9 * np.arange(len(pool))
    for block in split(len(inputs), 1 + _BLOCK_CELLS // len(pool)):
        distances = ~gaps[block] @ squares.T - 2 * np.nan_to_num(inputs[block]) @ pool.T + order
        donors[block] = np.argpartition(distances, N_DONORS - 1)[:, :N_DONORS]
    return np.where(gaps[:, None], pool[np.sort(donors)], inputs[:, None])


def filled(inputs: FloatArray, pool: FloatArray) -> FloatArray:
    """Return the rows with their donors' mean in each gap."""
    blocks = split(len(inputs), 1 + _BLOCK_CELLS // inputs.shape[1])
    means = np.vstack([completions(inputs[block], pool).mean(axis=1) for block in blocks])
    return np.where(np.isnan(inputs), means, inputs)
