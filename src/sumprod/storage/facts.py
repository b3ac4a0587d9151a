"""Checking what a checkpoint says of a piece of work, besides its states."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sumprod.storage.domains import MAX_COUNT
from sumprod.storage.records import require, typed

_MOST_LABELS = 2**20
# A mixture's concentration is drawn near its number of components, or given, and a sweep opens new
# components in proportion to it.
_MOST_EXTRA_CONCENTRATION = 100


class _Position(NamedTuple):
    state: dict
    spawned: int


# The fields of a `Mixture`, after its components.
_MIXTURE = tuple[list[float], float, list[int], int, list[float], int]
_KINDS = {
    "rng": _Position,
    "n_components": int,
    "n_batches": int,
    "log_likelihood": float,
    "log_prior": float,
    "weight": float,
}


def check_facts(facts: Mapping[str, Any], n_states: int) -> None:
    """Refuse the facts that would spoil or stall a fit without raising an error in it."""
    for name in facts.keys() & _KINDS.keys():
        typed(_KINDS[name], facts[name], name)
    for step in typed(list[Any], facts.get("trace", []), "a trace"):
        typed(tuple[float, float, float] if isinstance(step, list) else float, step, "a trace")
    require(0 <= facts.get("weight", 0) <= MAX_COUNT, "weight")
    if "mixture" in facts:
        require(_is_mixture(n_states, *typed(_MIXTURE, facts["mixture"], "a mixture")), "a mixture")


def _is_mixture(
    n_components: int,
    sizes: list[float],
    concentration: float,
    labels: list[int],
    n_labels: int,
    least_fractions: list[float],
    key: int,
) -> bool:
    return (
        0 < n_components == len(sizes) == len(labels) == len(set(labels)) == len(least_fractions)
        and all(0 <= size <= MAX_COUNT for size in sizes)
        and 0 < concentration <= 2 * n_components + _MOST_EXTRA_CONCENTRATION
        and 0 <= min(labels) <= max(labels) < n_labels <= _MOST_LABELS
        and all(0 < fraction <= 1 for fraction in least_fractions)
        and key >= 0
    )
