"""A sum-product network as layers in flat arrays."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import ranges, starts
from sumprod.circuit.unrolling import list_units, unrolled_layers
from sumprod.engine import layout
from sumprod.engine.layout import Layers, Slots
from sumprod.leaves.column import ColumnLeaves
from sumprod.table.schema import Schema


class Terms(NamedTuple):
    """The scope function: which columns each leaf layer is a product over, if any.

    Unit k of a term's layer takes leaf `first_leaf + k` of the term's column.
    """

    start: IntArray  # (n_layers + 1,)
    column: IntArray  # (n_terms,)
    first_leaf: IntArray  # (n_terms,)


def new_terms(layers: Layers, layer: IntArray, column: IntArray) -> Terms:
    """Give every term, listed in the order of its layer, leaves of its own."""
    order = np.argsort(column, kind="stable")
    before = starts(layers.width[layer[order]])[:-1]
    first_leaf = np.empty(len(column), np.int64)
    first_leaf[order] = before - before[np.searchsorted(column[order], column[order])]
    return Terms(starts(np.bincount(layer, minlength=len(layers.kind))), column, first_leaf)


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """A complete, decomposable and normalised circuit over numbered columns."""

    layers: Layers
    weights: FloatArray
    terms: Terms
    columns: tuple[ColumnLeaves, ...]
    schema: Schema | None = None  # what the columns are, in a fitted model's circuit

    def __repr__(self) -> str:
        return (
            f"Circuit({len(self.columns):,} columns, {len(self.layers.kind):,} layers, "
            f"{len(self.weights):,} weights, {self.n_leaves:,} leaves)"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Circuit._unpickled, tuple(getattr(self, field.name) for field in fields(self))

    @staticmethod
    def _unpickled(layers: Layers, weights: FloatArray, terms: Terms, *others: Any) -> "Circuit":
        """Copy the arrays: joblib may map them read-only, and every pass would compile again."""
        layers, terms = Layers(*map(np.array, layers)), Terms(*map(np.array, terms))
        return Circuit(layers, np.array(weights), terms, *others)

    def __deepcopy__(self, memo: dict) -> "Circuit":
        """A circuit never changes."""
        return self

    @cached_property
    def leaves_per_column(self) -> IntArray:
        return np.array([column.n_leaves for column in self.columns])

    @property
    def n_leaves(self) -> int:
        return int(self.leaves_per_column.sum())

    @cached_property
    def upward_slots(self) -> Slots:
        return layout.plan_upward(self.layers)

    @cached_property
    def expected_slots(self) -> Slots:
        return layout.plan_expected(self.layers)

    @cached_property
    def sampled_slots(self) -> Slots:
        return layout.plan_sampled(self.layers)

    @cached_property
    def visit_start(self) -> IntArray:
        return layout.plan_visits(self.layers)

    @cached_property
    def cache(self) -> dict[str, Any]:
        """What queries derive from the circuit and want to find again."""
        return {}

    @cached_property
    def unrolled(self) -> "Circuit":
        """The same distribution with one unit a layer, so one scale a unit: nothing underflows."""
        terms, (layer, unit) = self.terms, list_units(self.layers)
        n_terms = np.diff(terms.start)[layer]
        term = ranges(terms.start[layer], n_terms)
        first_leaf = terms.first_leaf[term] + np.repeat(unit, n_terms)
        # An input of weight 0 must not set its sum's scale. It may be left with no parent.
        is_kept = self.weights > 0
        return Circuit(
            unrolled_layers(self.layers, is_kept),
            self.weights[is_kept],
            Terms(starts(n_terms), terms.column[term], first_leaf),
            self.columns,
        )
