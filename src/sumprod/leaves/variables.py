"""The engine's variables that learning sees of each column, in groups for NumPy."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.layout import CODE
from sumprod.leaves.domain import Domain, training_variables


class Variables:
    """Each variable is given as its column, its form, its tallies a leaf, and a key to group by."""

    def __init__(
        self, domains: Sequence[Domain], variables: Sequence[tuple[int, int, int, Hashable]]
    ) -> None:
        self.domains = tuple(domains)
        self.column, self.form = np.array([variable[:2] for variable in variables]).T.copy()
        self.first_variable = np.searchsorted(self.column, np.arange(len(domains) + 1))
        by_key: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
        for index, (_, _, size, key) in enumerate(variables):
            by_key[size, key].append(index)
        self.sizes = [size for size, _ in by_key]
        self.grouped: list[IntArray] = [np.array(found) for found in by_key.values()]
        self.group_of, self.member = np.empty((2, len(variables)), np.int64)
        for index, own in enumerate(self.grouped):
            self.group_of[own], self.member[own] = index, np.arange(len(own))

    def encode(self, column: int, cells: FloatArray, rng: Generator) -> Iterator[FloatArray]:
        """Yield the values of a column's variables."""
        return training_variables(self.domains[column], cells, rng)

    def statistics(self, group: int, x: FloatArray) -> FloatArray:
        """Return what values of a group's variables add to a leaf's tallies, on a new axis."""
        orders, x = np.arange(self.sizes[group]), x[..., None].astype(float)
        if self.form[self.grouped[group][0]] == CODE:
            return 1.0 * (x == orders)
        return np.where(np.isnan(x), 0, x**orders)


def padded_size(n_codes: int) -> int:
    """Round a small number of codes up, so that fewer groups are needed. Model files rely on it."""
    return n_codes if n_codes > 32 else max(4, 1 << (n_codes - 1).bit_length())
