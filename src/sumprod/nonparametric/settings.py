"""What a user may set of an infinite tree's fit, and how the rest follows from the table."""

import math
from typing import Any, NamedTuple

import numpy as np

from sumprod.checks import require_choice, require_number, require_whole
from sumprod.errors import SumprodError

_CHOICES = {
    "leaves": ("normal-inverse-gamma", "normal-normal"),
    "leaf_prior": ("learned", "plain", "thesis"),
    "first_scopes": ("data", "random"),
}
_COUNTS = {
    "n_chains": (1, 100),
    "n_sweeps": (1, 10**7),
    "burn_in": (0, 10**7),
    "n_draws": (1, 10**4),
}
MAX_KEPT_NODES = 2**23  # in all the draws together
MAX_DRAWS = 10**4

_VISITS = 1e10  # of a row to a node, at an effort of 1: about 20 seconds of one core
_CHAINS, _SWEEPS, _DRAWS = 4, 500, 25  # the most at an effort of 1
_FEWEST_SWEEPS, _SWEEPS_WORTH_A_CHAIN = 2, 20
_KEPT_NODES = 400_000  # Every query visits them all.


class Plan(NamedTuple):
    n_chains: int
    n_sweeps: int
    burn_in: int
    n_draws: int


class Settings(NamedTuple):
    flat: bool  # only the root branches: an infinite mixture of independent columns
    leaves: str
    effort: float
    n_chains: int | None
    n_sweeps: int | None
    burn_in: int | None
    n_draws: int | None
    concentration: float | None
    leaf_prior: str
    first_scopes: str

    def checked(self) -> "Settings":
        for name, choices in _CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        found: dict[str, Any] = {"effort": require_number("effort", self.effort, 1e-3, 1e3)}
        if self.concentration is not None:
            found["concentration"] = require_number("concentration", self.concentration, 1e-6, 1e6)
        for name, ends in _COUNTS.items():
            if getattr(self, name) is not None:
                found[name] = require_whole(name, getattr(self, name), *ends)
        settings = self._replace(**found)
        if settings.n_sweeps and settings._fewest_sweeps > settings.n_sweeps:
            raise SumprodError("n_sweeps must be at least burn_in plus n_draws.")
        return settings

    @property
    def _fewest_sweeps(self) -> int:
        return (self.burn_in or 0) + (self.n_draws or 1)

    @property
    def budget(self) -> float:
        return _VISITS * self.effort

    def plan(self, visits_a_sweep: float, n_nodes: int) -> Plan:
        """Fill in what is not set, given the cost and the size of the first tree."""
        affordable, scale = self.budget / visits_a_sweep, math.sqrt(self.effort)
        n_chains = self.n_chains or _within(
            affordable / (self.n_sweeps or _SWEEPS_WORTH_A_CHAIN), 1, math.ceil(_CHAINS * scale)
        )
        n_sweeps = self.n_sweeps or max(
            _within(affordable / n_chains, _FEWEST_SWEEPS, _SWEEPS * scale), 2 * self._fewest_sweeps
        )
        burn_in = self.burn_in
        if burn_in is None:
            burn_in = min(n_sweeps // 3, n_sweeps - self._fewest_sweeps)
        n_draws = self.n_draws or _within(
            _KEPT_NODES * scale / n_chains / n_nodes, 1, min(_DRAWS, n_sweeps - burn_in)
        )
        require_room(n_chains * n_draws, n_chains * n_draws * n_nodes)
        return Plan(n_chains, n_sweeps, burn_in, n_draws)


def _within(amount: float, least: int, greatest: float) -> int:
    return int(np.clip(amount, least, greatest))


def require_room(n_draws: int, n_nodes: int) -> None:
    if n_draws > MAX_DRAWS or n_nodes > MAX_KEPT_NODES:
        raise SumprodError(
            f"The model would keep {n_draws:,} draws with {n_nodes:,} nodes, over the limit of "
            f"{MAX_DRAWS:,} draws or {MAX_KEPT_NODES:,} nodes. Lower n_draws or n_chains."
        )
