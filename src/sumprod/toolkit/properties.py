"""The checks of structural properties, for nodes, region graphs and learned models."""

from typing import Any

from sumprod.checks import require_choice
from sumprod.errors import SumprodError
from sumprod.toolkit.determinism import require_deterministic
from sumprod.toolkit.regions import Region
from sumprod.toolkit.unpacking import to_nodes
from sumprod.toolkit.validity import ScopeTable, StructureError

_CHECKS = {
    "complete": (ScopeTable.require_complete,),
    "consistent": (ScopeTable.require_consistent,),
    "decomposable": (ScopeTable.require_decomposable,),
    "deterministic": (ScopeTable.require_valid, require_deterministic),
}


def check(circuit: Any, *properties: str) -> None:
    """Raise a `StructureError` that names the node at fault, if a property fails.

    The properties are "complete", "consistent", "decomposable" and "deterministic". With none
    given, check the two that every query needs: decomposable and complete.
    """
    for name in properties:
        require_choice("A property", name, _CHECKS)
    if isinstance(circuit, Region) and "deterministic" in properties:
        raise SumprodError(
            "A region graph has no leaves to be deterministic. Check a fitted model."
        )
    scopes = ScopeTable(circuit if isinstance(circuit, Region) else to_nodes(circuit))
    for name in properties or ("decomposable", "complete"):
        for require in _CHECKS[name]:
            require(scopes)


def satisfies(circuit: Any, *properties: str) -> bool:
    """Return whether `check` passes."""
    try:
        check(circuit, *properties)
    except StructureError:
        return False
    return True
