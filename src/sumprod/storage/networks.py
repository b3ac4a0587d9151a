"""A circuit with plug-in leaves in a model file: its layers, weights and free parameters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sumprod.engine.layout import CODE
from sumprod.fitting.network import MAX_PARAMETERS, Network, blank_network
from sumprod.fitting.scaffold import place
from sumprod.leaves.domain import Domain
from sumprod.leaves.parametric import MOST_COUNT, Choice, Parametric, usual_choice
from sumprod.storage.archive import Archive
from sumprod.storage.domains import check_domains
from sumprod.storage.layers import Sizes, pack_layers, read_layers
from sumprod.storage.records import plain, require, typed
from sumprod.table.schema import Column

_FURTHEST = 1e150  # A leaf that no row has moved may lie anywhere.


class _Outline(NamedTuple):
    domains: list[Domain]
    choices: list[Choice]
    exact: bool
    sizes: Sizes


def pack_network(network: Network, folder: str = "network") -> tuple[Any, dict[str, np.ndarray]]:
    families = network.families
    sizes, arrays = pack_layers(network.scaffold, network.placement.scopes, folder)
    arrays |= {f"{folder}/weights": network.weights, f"{folder}/parameters": network.parameters}
    outline = _Outline(list(families.domains), list(families.choices), families.exact, sizes)
    return plain(outline), arrays


def unpack_network(
    stored: Any, archive: Archive, columns: Sequence[Column], folder: str = "network"
) -> Network:
    """Invert `pack_network` for a model of these columns, trusting nothing."""
    domains, choices, exact, sizes = typed(_Outline, stored, folder)
    check_domains(domains, columns)
    require(len(choices) == len(domains) and all(map(_suits, choices, domains)), "the families")
    families = Parametric(domains, choices, exact)
    scaffold, scopes = read_layers(archive, folder, sizes, len(columns))

    # The file must hold these numbers before anything of their size is allocated.
    n_weights = int(scaffold.layers.weight_start[-1])
    n_parameters = scaffold.n_leaves * int(place(scaffold, families, scopes).group_start[-1])
    require(n_weights + n_parameters <= MAX_PARAMETERS, f"the size of {folder}")
    weights = archive.floats(f"{folder}/weights", n_weights, 0, 1 + 1e-9)
    parameters = archive.floats(f"{folder}/parameters", n_parameters, -np.inf, _FURTHEST)
    require((abs(scaffold.sums.totals(weights) - 1) < 1e-9).all(), f"the sums of {folder}")

    blank = blank_network(scaffold, scopes, families)
    network = blank._replace(weights=weights, parameters=parameters.reshape(blank.parameters.shape))
    padding_is_out = (network.parameters == -np.inf)[blank.parameters == -np.inf].all()
    require(padding_is_out and _has_proper_leaves(network), f"the leaves of {folder}")
    return network


def _has_proper_leaves(network: Network) -> bool:
    """Only a level's logit may be -inf, and not all of one leaf's."""
    families, blocks = network.families, network.placement.blocks(network.natural())
    return all(
        np.isfinite(block.max(axis=-1) if families.form[own[0]] == CODE else block).all()
        for own, block in zip(families.grouped, blocks, strict=True)
    )


def _suits(choice: Choice, domain: Domain) -> bool:
    """Whether a fit could have given this family to a column of this domain."""
    axis, family = domain.axis, choice.family
    if not 0 < choice.least_spread < _FURTHEST:
        return False
    if family == usual_choice(domain).family or (family == "categorical" and axis is None):
        return True
    if axis is None or len(axis.atoms) or axis.grid.lowest != 0:
        return False
    if family == "binomial":
        return axis.counted and 1 <= axis.grid.highest <= MOST_COUNT and not axis.grid.highest % 1
    return axis.grid.highest == np.inf and family == ("poisson" if axis.counted else "exponential")
