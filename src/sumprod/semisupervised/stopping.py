"""Which iterate to keep, and when to stop."""

from typing import Generic, TypeVar

import numpy as np

Iterate = TypeVar("Iterate")
Rank = tuple[bool, float]  # whether an iterate may be returned, and its score a row


class Best(Generic[Iterate]):
    """The best so far. The search is over when `patience` in a row gain less than `tol` in all."""

    def __init__(self, fallback: Iterate, tol: float, patience: int) -> None:
        self.iterate, self._tol, self._patience = fallback, tol, patience
        self.rank: Rank = (False, -np.inf)
        self._bar, self._n_idle = self.rank, 0

    def offer(self, iterate: Iterate, rank: Rank) -> None:
        if rank > self.rank:
            self.iterate, self.rank = iterate, rank
        self._n_idle += 1
        if rank > self._bar:
            self._bar, self._n_idle = (rank[0], rank[1] + self._tol), 0

    @property
    def is_over(self) -> bool:
        return self._n_idle >= self._patience
