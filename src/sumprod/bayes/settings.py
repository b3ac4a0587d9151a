"""What a user may set of a Bayesian fit. None leaves a setting to be chosen from the table."""

from typing import Any, NamedTuple

from sumprod.bayes.shapes import Given
from sumprod.bayes.sweep import Moves
from sumprod.checks import require_choice, require_number, require_whole
from sumprod.errors import SumprodError
from sumprod.fitting.scaffold import Scaffold
from sumprod.leaves.prior import LeafPrior

_CHOICES = {
    "structure": ("auto", "regions", "tree"),
    "first_scopes": ("data", "random"),
    "leaf_prior": ("learned", "thesis"),
    "learn_scopes": (True, False),
}
_COUNTS = {
    "n_sums": (1, 256),
    "n_leaves": (1, 256),
    "n_partitions": (1, 256),
    "depth": (1, 12),
    "n_states": (1, 1024),
    "n_hidden": (1, 10**6),
    "n_chains": (1, 1000),
    "n_sweeps": (1, 10**7),
    "burn_in": (0, 10**7),
    "n_draws": (1, 10**4),
}
_AMOUNTS = {"effort": (1e-3, 1e3), "concentration": (1e-6, 1e6), "scope_concentration": (1e-6, 1e6)}
_OF_REGIONS = ("n_sums", "n_leaves", "n_partitions", "depth")
_OF_TREES = ("n_states", "n_hidden")


class Settings(NamedTuple):
    structure: str | Given
    effort: float
    n_sums: int | None
    n_leaves: int | None
    n_partitions: int | None
    depth: int | None
    n_states: int | None
    n_hidden: int | None
    n_chains: int | None
    n_sweeps: int | None
    burn_in: int | None
    n_draws: int | None
    concentration: float | None
    scope_concentration: float
    learn_scopes: bool
    first_scopes: str
    leaf_prior: str

    def checked(self) -> "Settings":
        """Return the settings, with a structure that is named only by its sizes made explicit."""
        for name, value in self._asdict().items():
            _check(name, value)
        if self.n_sweeps and (self.burn_in or 0) + (self.n_draws or 1) > self.n_sweeps:
            raise SumprodError("n_sweeps must be at least burn_in plus n_draws.")
        regions, trees = (
            [name for name in names if getattr(self, name)] for names in (_OF_REGIONS, _OF_TREES)
        )
        structure = "regions" if regions and self.structure == "auto" else self.structure
        if foreign := trees if structure == "regions" else regions:
            raise SumprodError(f"{foreign[0]} does not apply to the structure {structure!r}.")
        # A narrow NumPy integer would overflow when sizes are multiplied.
        counts: dict[str, Any] = {n: int(v) for n in _COUNTS if (v := getattr(self, n)) is not None}
        return self._replace(structure=structure, **counts)

    def scope_prior(self, scaffold: Scaffold) -> float | None:
        """Return β, or None if the scopes are to stay as they are."""
        return self.scope_concentration if self.learn_scopes and scaffold.has_free_scopes else None

    def moves(self, prior: LeafPrior, n_swept: int, beta: float | None, learn: bool) -> Moves:
        """Return the next sweep's moves. Priors change slowly, so only some sweeps learn them."""
        return Moves(
            scope_concentration=beta,
            leaf_priors=learn and not prior.thesis and n_swept % 3 == 0,
            concentrations=learn and self.concentration is None and n_swept % 2 == 1,
        )


def _check(name: str, value: Any) -> None:
    if name in _CHOICES:
        require_choice(name, value, _CHOICES[name])
    elif name in _COUNTS:
        if value is not None:
            require_whole(name, value, *_COUNTS[name])
    elif value is not None or name != "concentration":
        require_number(name, value, *_AMOUNTS[name])
