"""What a user may set of an infinite tree's fit."""

from typing import Any, NamedTuple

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
_WORK = 1.2e10  # nominal nanoseconds at an effort of 1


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
        if settings.n_sweeps and settings.fewest_sweeps > settings.n_sweeps:
            raise SumprodError("n_sweeps must be at least burn_in plus n_draws.")
        return settings

    @property
    def fewest_sweeps(self) -> int:
        return (self.burn_in or 0) + (self.n_draws or 1)

    @property
    def budget(self) -> float:
        return _WORK * self.effort
