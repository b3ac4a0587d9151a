"""Evidence, and its translation into the engine's variables."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import ranges, starts
from sumprod.engine.lanes import n_lanes
from sumprod.engine.layout import CODE, Leaves
from sumprod.engine.workspace import lane_rows, put_rows
from sumprod.leaves.column import ColumnLeaves, Event, Factor
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.tiling import tile_levels

LANES = n_lanes(float)


class Tilt(NamedTuple):
    """Multiplies one column's leaves: row i by exp(log_values[codes[i]]), or not at all if NaN."""

    column: int
    log_values: FloatArray  # (n_codes, n_leaves)
    codes: FloatArray  # (n_rows,)


class Evidence(NamedTuple):
    """Points, a row at a time; and for columns with no points, events that hold in every row."""

    cells: FloatArray  # (n_rows, n_columns), NaN where missing
    events: Mapping[int, Event] = MappingProxyType({})
    tilts: Sequence[Tilt] = ()

    def rows(self, index: slice | IntArray) -> "Evidence":
        tilts = [tilt._replace(codes=tilt.codes[index]) for tilt in self.tilts]
        return Evidence(self.cells[index], self.events, tilts)

    def repeated(self, n_rows: int) -> "Evidence":
        """Return the only row, this many times."""
        return Evidence(np.broadcast_to(self.cells, (n_rows, self.cells.shape[1])), self.events)

    def with_event_for(self, column: int) -> "Evidence":
        """Restate the only row's point on a column, if it has one, as an event."""
        cells, point = self.cells.copy(), self.cells[0, column]
        cells[0, column] = np.nan
        return (
            self
            if np.isnan(point)
            else Evidence(cells, {**self.events, column: np.full((1, 2), point)})
        )

    def leaves(self, circuit: Circuit, column: int) -> ColumnLeaves:
        """Return a column's leaves given the event on it, if there is one."""
        leaves = circuit.columns[column]
        return leaves.restricted(self.events[column]) if column in self.events else leaves


class Program(NamedTuple):
    leaves: Leaves
    cells: FloatArray  # (n_tiles, n_variables, lanes)
    log_constant: FloatArray  # (n_rows,)


class _Usual(NamedTuple):
    """What serves for any points on a circuit; columns of levels are encoded all at once."""

    factors: list[tuple[Factor, ...]]
    first_variable: IntArray
    leaves: Leaves
    numbers: dict[int, NumberLeaves]
    levels: IntArray  # the `places` of `tile_levels`
    log_unseen: FloatArray


def translate(circuit: Circuit, evidence: Evidence) -> Program:
    usual, cells = _usual(circuit), evidence.cells
    tilts = list(evidence.tilts)
    for column, event in evidence.events.items():
        log_values = circuit.columns[column].log_probability(event)[None]
        tilts.append(Tilt(column, log_values, np.zeros(len(cells))))
    n_usual = len(usual.leaves.form)
    tiles = lane_rows(-(-len(cells) // LANES), n_usual + len(tilts), dtype=float)
    if usual.numbers or tilts:
        tiles.fill(np.nan)
    log_constant = np.zeros(len(cells))
    if len(usual.levels):
        rows = (
            cells
            if cells.flags.carray and cells.dtype == float
            else np.array(cells, float, order="C")
        )
        tile_levels(rows, usual.levels, usual.log_unseen, tiles, log_constant)

    factors = usual.factors
    for column, numbers in usual.numbers.items():
        if np.isnan(cells[:, column]).all():
            continue
        encoded = numbers.encode(cells[:, column])
        own = slice(*usual.first_variable[column : column + 2])
        put_rows(tiles, own, np.column_stack(encoded.cells))
        log_constant += encoded.log_constant
        if encoded.factors is not factors[column]:
            factors = [*factors[:column], encoded.factors, *factors[column + 1 :]]
    for variable, tilt in enumerate(tilts, n_usual):
        codes = tilt.codes[:, None] * tilt.log_values.shape[1]
        put_rows(tiles, slice(variable, variable + 1), codes)
    if factors is usual.factors and not tilts:
        return Program(usual.leaves, tiles, log_constant)
    return Program(_bind(circuit, factors, tilts), tiles, log_constant)


def _usual(circuit: Circuit) -> _Usual:
    if "usual" not in circuit.cache:
        factors = [column.factors for column in circuit.columns]
        levels = {j: c for j, c in enumerate(circuit.columns) if isinstance(c, LevelLeaves)}
        first = starts([len(found) for found in factors])
        places = [(j, first[j], c.n_levels, c.code_stride) for j, c in levels.items()]
        circuit.cache["usual"] = _Usual(
            factors=factors,
            first_variable=first,
            leaves=_bind(circuit, factors, []),
            numbers={j: c for j, c in enumerate(circuit.columns) if isinstance(c, NumberLeaves)},
            levels=np.array(places, np.int64).reshape(-1, 4),
            log_unseen=np.array([column.log_unseen for column in levels.values()], float),
        )
    return circuit.cache["usual"]


def _bind(circuit: Circuit, factors: Sequence[Sequence[Factor]], tilts: Sequence[Tilt]) -> Leaves:
    """Give every term a factor for each variable of its column."""
    variables = [(column, factor) for column, found in enumerate(factors) for factor in found]
    variables += [(tilt.column, Factor(CODE, 1, tilt.log_values.ravel())) for tilt in tilts]
    column, form, stride, size = np.array(
        [(column, f.form, f.stride, len(f.parameters)) for column, f in variables]
    ).T.copy()
    used = np.flatnonzero(size)
    used = used[np.argsort(column[used], kind="stable")]
    first_used = np.searchsorted(column[used], np.arange(len(factors) + 1))
    terms = circuit.terms
    n_factors = np.diff(first_used)[terms.column]
    variable = used[ranges(first_used[terms.column], n_factors)]
    offset = starts(size)[variable] + np.repeat(terms.first_leaf, n_factors) * stride[variable]
    parameters = np.concatenate([factor.parameters for _, factor in variables])
    return Leaves(
        form, terms.start, starts(n_factors), variable, offset, stride[variable], parameters
    )
