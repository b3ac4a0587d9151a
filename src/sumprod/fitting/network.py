"""A circuit with one value of its parameters, in the form that EM and gradients work on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.engine.layout import Leaves
from sumprod.errors import SumprodError
from sumprod.fitting.scaffold import Placement, Scaffold, Scopes, joined, place
from sumprod.leaves.parametric import Parametric

MAX_PARAMETERS = 5e7


class Network(NamedTuple):
    scaffold: Scaffold
    placement: Placement
    families: Parametric
    weights: FloatArray
    parameters: FloatArray  # each leaf's free parameters, laid out by `placement`

    def by_group(self, function: Callable[..., FloatArray], *matrices: FloatArray) -> FloatArray:
        """Join `function(family, *blocks)` over the groups of leaves."""
        groups = zip(self.placement.members, *map(self.placement.blocks, matrices), strict=True)
        return joined(
            [
                function(self.families.plugin(index, members), *blocks)
                for index, (members, *blocks) in enumerate(groups)
            ]
        )

    def natural(self) -> FloatArray:
        """Return the leaves' parameters in the form that the engine reads."""
        return self.by_group(lambda family, free: family.natural(free), self.parameters)

    def leaves(self, dtype: DTypeLike) -> Leaves:
        return self.placement.leaves._replace(parameters=self.natural().astype(dtype).ravel())

    def circuit(self) -> Circuit:
        """Return the circuit that queries run on. The weights must be normalised."""
        scaffold, scopes, groups = self.scaffold, self.placement.scopes, []
        for index in range(len(self.families.sizes)):
            member, free = self.placement.by_leaf(scaffold, self.parameters, index)
            order = np.argsort(member, kind="stable")
            groups.append((member[order], free[order]))
        terms = new_terms(scaffold.layers, scaffold.leaf_layers[scopes.region], scopes.column)
        return Circuit(scaffold.layers, self.weights, terms, self.families.columns(groups))


def require_small(n_parameters: float, cure: str = "Choose a smaller one") -> None:
    if n_parameters > MAX_PARAMETERS:
        raise SumprodError(
            f"The circuit has over {MAX_PARAMETERS:,.0f} parameters on this table. {cure}."
        )


def blank_network(scaffold: Scaffold, scopes: Scopes, families: Parametric) -> Network:
    """Return even weights, and leaves that each look like their whole column."""
    placement, n_weights = place(scaffold, families, scopes), scaffold.layers.weight_start[-1]
    require_small(n_weights + scaffold.n_leaves * placement.group_start[-1])
    usual = [
        families.plugin(index, members).estimate(families.usual[index][None, members])
        for index, members in enumerate(placement.members)
    ]
    parameters = np.repeat(joined(usual), scaffold.n_leaves, axis=0)
    weights = scaffold.sums.normalised(np.ones(n_weights))
    return Network(scaffold, placement, families, weights, parameters)
