"""Which iterate to keep, and when to stop."""

from typing import Generic, TypeVar

import numpy as np

from sumprod.semisupervised.settings import Settings

Iterate = TypeVar("Iterate")
Rank = tuple[bool, float]  # whether an iterate may be returned, and its score a row


class Best(Generic[Iterate]):
    """The best so far. The search is over when several in a row have gained less than `tol`."""

    iterate: Iterate

    def __init__(self, settings: Settings) -> None:
        self._settings, self._n_idle = settings, 0
        self.rank: Rank = (False, -np.inf)
        self._bar = self.rank

    def offer(self, iterate: Iterate, rank: Rank) -> None:
        if rank > self.rank or not hasattr(self, "iterate"):
            self.iterate, self.rank = iterate, rank
        self._n_idle += 1
        if rank > self._bar:
            self._bar, self._n_idle = (rank[0], rank[1] + self._settings.tol), 0

    @property
    def is_over(self) -> bool:
        return self._n_idle >= self._settings.n_iter_no_change
