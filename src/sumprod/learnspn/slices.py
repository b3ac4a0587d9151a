"""The tree that LearnSPN grows, and where a slice keeps its columns' tallies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.circuit.layers import ranges, starts
from sumprod.engine.layout import CODE, QUADRATIC
from sumprod.learnspn.sparse import BELL, BIT, COUNT, DECAY, LEVEL
from sumprod.leaves.parametric import Parametric

_USUAL_SHARE = 0.1  # of an imagined row, so that no level's chance dwindles down the tree


class Scope(NamedTuple):
    """Columns and their variables, whose tallies are slots of one array."""

    columns: IntArray  # ascending
    variables: IntArray
    kind: IntArray  # (n_variables,)
    slot_start: IntArray  # (n_variables + 1,)
    slot_column: IntArray  # (n_slots,) counted among `columns`
    is_count: BoolArray  # (n_slots,) whether a slot counts rows
    usual: FloatArray  # (n_slots,) the tallies of a usual row of the table

    def narrowed(self, inside: BoolArray) -> "Scope":
        """Return the scope of the columns marked."""
        if inside.all():
            return self
        slots = inside[self.slot_column]
        kept = slots[self.slot_start[:-1]]
        return Scope(
            self.columns[inside],
            self.variables[kept],
            self.kind[kept],
            starts(np.diff(self.slot_start)[kept]),
            (inside.cumsum() - 1)[self.slot_column[slots]],
            self.is_count[slots],
            self.usual[slots],
        )

    def imagined_row(self, tallies: FloatArray) -> FloatArray:
        """Return the row that smoothing adds to the children of a slice with these tallies."""
        size = np.diff(self.slot_start)
        n_rows = np.add.reduceat(tallies * self.is_count, self.slot_start[:-1]).repeat(size)
        return tallies / n_rows + _USUAL_SHARE * (self.kind != BELL).repeat(size) * self.usual


def whole_scope(families: Parametric) -> Scope:
    form, size = families.form, np.array(families.sizes)[families.group_of]
    family = np.array([choice.family for choice in families.choices])[families.column]
    forms = [form == CODE, form == QUADRATIC, family == "bernoulli", family == "exponential"]
    pairs = zip(families.group_of.tolist(), families.member.tolist(), strict=True)
    return Scope(
        columns=np.arange(len(families.domains)),
        variables=np.arange(len(form)),
        kind=np.select(forms, [LEVEL, BELL, BIT, DECAY], COUNT),
        slot_start=starts(size),
        slot_column=families.column.repeat(size),
        is_count=(form == CODE).repeat(size) | (ranges(np.zeros_like(size), size) == 0),
        usual=np.concatenate([families.usual[group][member] for group, member in pairs]),
    )


@dataclass(frozen=True, eq=False)
class Slice:
    """Some rows of some columns: a product of `sums`, and of a leaf for each other column."""

    scope: Scope
    weight: float  # of its rows
    tallies: FloatArray
    imagined: FloatArray  # the tallies that smoothing adds
    sums: list[tuple["Slice", "Slice"]]
    n_lone_sums: int = 0  # above it, over its one column

    def loose_columns(self) -> BoolArray:
        """Mark the columns that are under none of its sums."""
        loose = np.ones(len(self.scope.columns), bool)
        for child, _ in self.sums:
            loose[self.scope.columns.searchsorted(child.scope.columns)] = False
        return loose
