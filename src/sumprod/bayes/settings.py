"""What a user may set of a Bayesian fit. None leaves a setting to be chosen from the table."""

from typing import NamedTuple


class Settings(NamedTuple):
    structure: str
    effort: float
    n_sums: int | None
    n_leaves: int | None
    n_partitions: int | None
    depth: int | None
    n_states: int | None
    n_chains: int | None
    n_sweeps: int | None
    burn_in: int | None
    n_draws: int | None
    concentration: float | None
    scope_concentration: float
    learn_scopes: bool
    first_scopes: str
    leaf_prior: str
