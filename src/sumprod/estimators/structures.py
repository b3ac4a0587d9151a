"""A structure that the user gives, laid over the columns of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.base import clone

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.shapes import Given, Guide
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import ranges
from sumprod.engine.layout import LEAF
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from sumprod.table.frames import as_frame
from sumprod.table.levels import level_codes
from sumprod.table.schema import Schema, listing, name_key
from sumprod.toolkit.regions import Region, compile_graph

_GUIDE_ROWS = 8192


def settled(structure: Any, table: Any, sample_weight: Any) -> Region | Circuit:
    """Return a structure's graph or circuit. An estimator that is not fitted is fitted first."""
    if isinstance(structure, DensityModel):
        if not hasattr(structure, "circuit_"):
            structure = clone(structure).fit(table, sample_weight=sample_weight)
        structure = structure.circuit_
    if isinstance(structure, Region) or (isinstance(structure, Circuit) and structure.schema):
        return structure
    raise SumprodError(
        "structure must be a name, a Region, a node, a density model or its circuit_, "
        f"not a {type(structure).__name__}."
    )


def _schema_of(circuit: Circuit) -> Schema:
    assert circuit.schema is not None
    if len(circuit.schema.modelled) < len(circuit.columns):
        raise SumprodError("A model fitted with model_missing cannot serve as a structure.")
    return circuit.schema


def implied_types(structure: Region | Circuit, table: Any, column_types: Any) -> dict[Any, Any]:
    """Return column types that set aside what the structure lacks, and follow a circuit's kinds."""
    names = as_frame(table).names
    kinds = (
        dict.fromkeys(map(name_key, structure.scope))
        if isinstance(structure, Region)
        else {name_key(column.name): column.kind for column in _schema_of(structure).modelled}
    )
    if absent := sorted(set(kinds).difference(map(name_key, names))):
        raise SumprodError(
            f"The structure has columns that the table lacks: {listing(absent)}. "
            f"The table has {listing(names)}."
        )
    if not isinstance(column_types, Mapping):
        column_types = dict.fromkeys(names, column_types) if column_types else {}
    by_key = {name_key(name): kind for name, kind in column_types.items()}
    loose = {"binary": "category", "ordinal": None}  # The table may have other levels.
    found = {
        key: by_key.get(key) or loose.get(kinds[key] or "", kinds[key])
        if key in kinds
        else "ignore"
        for key in map(name_key, names)
    }
    return by_key | {key: kind for key, kind in found.items() if kind}


def _position(schema: Schema, name: Any) -> int | None:
    return None if schema[name].kind == "ignore" else schema.position(name)


def graph_layers(
    root: Region, schema: Schema, n_sums: int, n_leaves: int
) -> tuple[Scaffold, Scopes]:
    return compile_graph(root, lambda name: _position(schema, name), n_sums, n_leaves)


def circuit_layers(
    circuit: Circuit, schema: Schema, table: Any, kept: Any, rng: Generator
) -> Given:
    """Return a circuit's layers, and the leaves that it chooses for some of the `kept` rows."""
    source, layers, terms = _schema_of(circuit), circuit.layers, circuit.terms
    positions = (_position(schema, column.name) for column in source.modelled)
    position = np.array([-1 if found is None else found for found in positions])
    term = np.flatnonzero(position[terms.column] >= 0)
    layer = np.searchsorted(terms.start, term, "right") - 1
    scopes = Scopes(np.cumsum(layers.kind == LEAF)[layer] - 1, position[terms.column[term]])

    cells = _source_cells(source, table)[kept]
    rows = rng.permutation(len(cells))[:_GUIDE_ROWS]
    rows = rows[passes.log_values(circuit, Evidence(cells[rows])) > -np.inf]
    if not len(rows):
        raise SumprodError("The structure gives the table's rows probability 0. Check its leaves.")
    chosen = passes.chosen_leaves(circuit, Evidence(cells[rows]), new_key(rng), 0)

    found = np.empty((2, len(rows), len(schema.modelled)), np.int64)
    pins: list[IntArray] = [np.empty((0, 3), np.int64)]
    for old in np.flatnonzero(position >= 0).tolist():
        # Which term and unit each of the column's leaves is.
        own = np.flatnonzero(scopes.column == position[old])
        own = own[np.argsort(terms.first_leaf[term[own]])]
        widths = layers.width[layer[own]]
        places = np.array([np.repeat(own, widths), ranges(0 * widths, widths)])
        found[:, :, position[old]] = places[:, chosen[:, old]]
        leaves, column = circuit.columns[old], schema.modelled[position[old]]
        if isinstance(leaves, LevelLeaves) and column.kind in ("binary", "category"):
            leaf, level = np.nonzero(leaves.probabilities == 1)
            code = np.array(level_codes(column, source.modelled[old].levels), np.int64)[level]
            pins.append(np.c_[places[:, leaf].T, code][code < len(column.levels)])
    scaffold = Scaffold(layers, pins=np.concatenate(pins))
    return Given(scaffold, scopes, Guide(circuit.weights, rows, *found))


def _source_cells(source: Schema, table: Any) -> FloatArray:
    frame = as_frame(table)
    where = {name_key(name): index for index, name in enumerate(frame.names)}
    columns = {c.name: frame.series(where[name_key(c.name)]).to_numpy() for c in source.modelled}
    return Coding(Schema(source.modelled)).cells(pd.DataFrame(columns))
