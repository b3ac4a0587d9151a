"""From nodes to layers of one unit each."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.circuit.layers import LayerBuilder, ranges
from sumprod.circuit.normalising import locally_normalised
from sumprod.errors import SumprodError
from sumprod.fitting.network import Network, blank_network
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.leaves.domain import Domain
from sumprod.leaves.parametric import Parametric
from sumprod.table.frames import plain_name
from sumprod.table.schema import MAX_COLUMNS, Column, Library, Schema, listing, name_key
from sumprod.toolkit.columns import LeafColumn
from sumprod.toolkit.distributions import Leaf
from sumprod.toolkit.nodes import Node, Slot, Sum, with_children
from sumprod.toolkit.validity import ScopeTable


def _unshared_factors(nodes: Sequence[Node]) -> set[Leaf]:
    """Return the leaves whose only parent is a product."""
    n_parents = Counter(child for node in nodes for child in node.children)
    factors = (child for node in nodes if node.multiplies for child in node.children)
    return {child for child in factors if n_parents[child] == 1 and isinstance(child, Leaf)}


class Layout:
    """A valid circuit's layers. The leaves that only one product has are one layer together."""

    def __init__(self, root: Node) -> None:
        scopes = ScopeTable(root)
        scopes.require_valid()
        self.root = root
        self.nodes: list[Node] = list(scopes.of)
        self.leaves: list[Leaf] = []  # one for each term
        self._n_terms: list[int] = []  # of each leaf layer
        self._layer_of: dict[Node, int] = {}
        self._builder, merged = LayerBuilder(), _unshared_factors(self.nodes)
        for node in self.nodes:
            if node not in merged:
                self._layer_of[node] = self._add(node, merged)
        weights = [node.weights for node in self.nodes if isinstance(node, Sum)]
        if not weights:  # Every learner expects a sum.
            self._builder.sum(1, [self._layer_of[root]])
        self.weights: FloatArray = np.concatenate(weights or [np.ones(1)])
        self.scaffold = Scaffold(self._builder.build())

    def _add(self, node: Node, merged: set[Leaf]) -> int:
        if isinstance(node, Slot):
            raise SumprodError(f"{self.root.locate(node)} has no scope yet. Call apply_scopes.")
        layers = [self._layer_of[child] for child in node.children if child not in merged]
        if isinstance(node, Sum):
            if not node.weights.any():
                raise SumprodError(f"{self.root.locate(node)} has only weights of 0. Raise one.")
            return self._builder.sum(1, layers)
        leaves = [node] if isinstance(node, Leaf) else [c for c in node.children if c in merged]
        if leaves or not layers:
            self.leaves += leaves
            self._n_terms.append(len(leaves))
            layers.append(self._builder.leaf(1))
        return self._builder.product(layers)

    @cached_property
    def columns(self) -> dict[str, LeafColumn]:
        """Each column's leaves by `name_key`, in the order in which columns first appear."""
        found: dict[str, list[Leaf]] = {
            name_key(name): [] for node in self.nodes for name in node.columns
        }
        for leaf in self.leaves:
            found[name_key(leaf.column)].append(leaf)
        if not 0 < len(found) <= MAX_COLUMNS:
            raise SumprodError(f"A circuit has 1 to {MAX_COLUMNS:,} columns, not {len(found):,}.")
        return {key: LeafColumn(leaves) for key, leaves in found.items()}

    @property
    def is_plain(self) -> bool:
        """Whether every leaf is of a named family, and none is `Learned`."""
        return all(column.family != "learned" for column in self.columns.values())

    def normalised(self) -> tuple[FloatArray, float]:
        """Return the locally normalised weights, and the log of the partition function."""
        return locally_normalised(self.scaffold.layers, self.weights)

    def schema(self, order: Iterable[Hashable] | None = None) -> Schema:
        """Return the columns in this order; those with no leaves are set aside.

        By default numbered columns are an array's, and named ones come as they first appear.
        """
        names = [column.name for column in self.columns.values()]
        if order is not None:
            names = [plain_name(name) for name in order]
        elif all(isinstance(name, int) and 0 <= name < MAX_COLUMNS for name in names):
            names = list(range(int(max(names)) + 1))
        keys = dict.fromkeys(map(name_key, names))
        if len(keys) < len(names) or not self.columns.keys() <= keys.keys():
            raise SumprodError(f"columns must list each of {listing(self.columns)} once.")
        columns = (
            self.columns[key].description
            if key in self.columns
            else Column(name, "ignore", note="not in the circuit")
            for key, name in zip(keys, names, strict=True)
        )
        library: Library = "numpy" if names == list(range(len(names))) else "pandas"
        return Schema(tuple(columns), library)

    def in_order(self, schema: Schema) -> list[LeafColumn]:
        return [self.columns[name_key(column.name)] for column in schema.modelled]

    def _scopes(self, schema: Schema) -> Scopes:
        region = np.repeat(np.arange(len(self._n_terms)), self._n_terms)
        return Scopes(region, np.array([schema.position(leaf.column) for leaf in self.leaves]))

    def network(self, schema: Schema, domains: Sequence[Domain], weights: FloatArray) -> Network:
        """Return a plain circuit as a network over these domains of the schema's columns."""
        columns, scopes = self.in_order(schema), self._scopes(schema)
        choices = [own.choice(domain) for own, domain in zip(columns, domains, strict=True)]
        blank = blank_network(self.scaffold, scopes, Parametric(domains, choices, exact=True))
        # A plain column is one variable, so factors are terms.
        offsets = blank.placement.leaves.offset[np.argsort(scopes.column, kind="stable")]
        free = list(map(LeafColumn.free, columns, domains, choices))
        sizes = np.repeat([own.shape[1] for own in free], [len(own) for own in free])
        blank.parameters[0, ranges(offsets, sizes)] = np.concatenate(free, axis=None)
        return blank._replace(weights=weights)

    def circuit(self, schema: Schema) -> Circuit:
        """Return the normalised circuit. Each column's leaves are in the order of `in_order`."""
        layers, scopes = self.scaffold.layers, self._scopes(schema)
        terms = new_terms(layers, self.scaffold.leaf_layers[scopes.region], scopes.column)
        columns = tuple(column.compiled() for column in self.in_order(schema))
        return Circuit(layers, self.normalised()[0], terms, columns, schema)

    def rebuilt(self, weights: FloatArray, leaves: Mapping[Node, Node]) -> Node:
        """Return the same graph, with its names, under other weights and some other leaves."""
        start = self.scaffold.layers.weight_start

        def renewed(node: Node, children: list[Node]) -> Node:
            if not isinstance(node, Sum):
                return leaves.get(node) or with_children(node, children)
            layer = self._layer_of[node]
            return with_children(node, children, weights[start[layer] : start[layer + 1]])

        return self.root.fold(renewed)[self.root]
