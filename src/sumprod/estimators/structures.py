"""A structure that the user gives, laid over the columns of a table."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.base import clone

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.bayes.shapes import Given, Guide
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.circuit.layers import ranges
from sumprod.engine.layout import LEAF
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError, SumprodWarning
from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel
from sumprod.estimators.training import Training
from sumprod.fitting.pins import find_indicators, with_indicators
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.leaves.domain import Domain
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score
from sumprod.table.frames import as_frame
from sumprod.table.levels import level_codes
from sumprod.table.schema import Schema, listing, name_key
from sumprod.toolkit.layout import Layout
from sumprod.toolkit.nodes import Node
from sumprod.toolkit.reading import schema_of
from sumprod.toolkit.regions import Region, compile_graph
from sumprod.toolkit.transforms import pruned

_GUIDE_ROWS = 8192
_NO_ROW = "The structure gives the table's rows probability 0. Check its leaves and their levels."


def settled(structure: Any, table: Any, sample_weight: Any) -> Region | Circuit:
    """Return a structure's graph or circuit. An estimator that is not fitted is fitted first."""
    if isinstance(structure, Node):
        layout = Layout(pruned(structure, collapse=False))  # A sampler would revive a weight of 0.
        return layout.circuit(layout.schema())
    if isinstance(structure, DensityModel):
        if not hasattr(structure, "circuit_"):
            structure = clone(structure).fit(table, sample_weight=sample_weight)
        structure = structure.circuit_
    if isinstance(structure, Region) or (isinstance(structure, Circuit) and structure.schema):
        return structure
    if structure is None:
        raise SumprodError("A model file does not keep `structure`. Set it to fit again.")
    raise SumprodError(
        "structure must be a name, a Region, a node, a density model or its circuit_, "
        f"not a {type(structure).__name__}."
    )


def implied_types(
    structure: Region | Circuit, table: Any, column_types: Any, follow: bool = True
) -> dict[Any, Any]:
    """Return column types that set aside what a structure lacks, and `follow` a circuit's kinds."""
    names = as_frame(table).names
    kinds = (
        dict.fromkeys(map(name_key, structure.scope))
        if isinstance(structure, Region)
        else {name_key(c.name): c.kind if follow else None for c in schema_of(structure).modelled}
    )
    if not kinds:
        raise SumprodError("The structure has no columns. Give some to its atomic regions.")
    if absent := sorted(set(kinds).difference(map(name_key, names))):
        raise SumprodError(
            f"The structure has columns that the table lacks: {listing(absent)}. "
            f"The table has {listing(names)}. Use the same names in both."
        )
    if not isinstance(column_types, Mapping | str | None):
        raise SumprodError("column_types must be one kind, or a dict from column to kind.")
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


def laid_over(
    structure: Region | Circuit,
    training: Training,
    table: Any,
    sample_weight: Any,
    widths: Sequence[int],
    rng: Generator,
) -> tuple[Training, Given]:
    """Return the rows that a structure can learn from, and its layers over their columns.

    `widths` are a region graph's `n_sums` and `n_leaves`.
    """
    if isinstance(structure, Region):
        return training, Given(*graph_layers(structure, training.coding.schema, *widths))
    training = _with_levels(training, schema_of(structure))
    kept = np.flatnonzero(np.ones(len(as_frame(table))) if sample_weight is None else sample_weight)
    given = circuit_layers(structure, training.coding.schema, table, kept, rng)
    if not len(given.scaffold.pins):
        return training, given
    allowed = possible_rows(*indicators_alone(given, structure.weights, training))
    assert given.guide is not None
    weights, rows, term, unit = given.guide
    own = allowed[rows]
    guide = Guide(weights, (allowed.cumsum() - 1)[rows[own]], term[own], unit[own])
    return only_rows(training, allowed), given._replace(guide=guide)


def _with_levels(training: Training, source: Schema) -> Training:
    """Add the levels that a circuit has and the table lacks: its indicators may stand for them."""
    schema, domains, longer = training.coding.schema, list(training.domains), {}
    for old in source.modelled:
        column = schema[old.name]
        if {column.kind, old.kind} <= {"binary", "category"}:
            absent = level_codes(column, old.levels) == len(column.levels)
            if more := tuple(compress(old.levels, absent)):
                longer[column.name] = replace(column, kind="category", levels=column.levels + more)
                j = schema.position(old.name)
                domains[j] = Domain(np.pad(domains[j].counts, (0, len(more))))
    schema = replace(schema, columns=tuple(longer.get(c.name, c) for c in schema.columns))
    return training._replace(coding=Coding(schema), domains=domains)


def indicators_alone(
    given: Given, weights: FloatArray, training: Training
) -> tuple[Circuit, FloatArray]:
    """Return a circuit whose other leaves are all 1, and the cells that its indicators read."""
    scaffold, scopes, _ = given
    layer = scaffold.leaf_layers[scopes.region]
    terms = new_terms(scaffold.layers, layer, scopes.column)
    n_leaves = np.bincount(scopes.column, scaffold.layers.width[layer]).astype(int)
    ones = [
        LevelLeaves(np.ones((n, 1 if domain.axis else len(domain.counts))), 0.0)
        for n, domain in zip(n_leaves, training.domains, strict=True)
    ]
    circuit = Circuit(scaffold.layers, weights, terms, with_indicators(ones, terms, scaffold.pins))
    is_read = np.isin(np.arange(len(ones)), scopes.column[scaffold.pins[:, 0]])
    return circuit, np.where(is_read, training.cells, np.nan)


def possible_rows(circuit: Circuit, cells: FloatArray) -> BoolArray:
    """Mark the rows that a circuit allows, and warn of the others."""
    allowed = score(circuit, Evidence(cells), Runner()) > -np.inf
    if not allowed.any():
        raise SumprodError(_NO_ROW)
    if not allowed.all():
        warnings.warn(
            f"The structure gives {(~allowed).sum():,} of the {len(cells):,} rows probability 0, "
            "whatever is learned, so they are left out. Check its indicators and zero weights.",
            SumprodWarning,
            stacklevel=2,
        )
    return allowed


def only_rows(training: Training, kept: BoolArray) -> Training:
    if kept.all():
        return training
    return training._replace(cells=training.cells[kept], weights=training.weights[kept])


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
    source, layers, terms = schema_of(circuit), circuit.layers, circuit.terms
    positions = (_position(schema, column.name) for column in source.modelled)
    position = np.array([-1 if found is None else found for found in positions])
    term = np.flatnonzero(position[terms.column] >= 0)
    layer = np.searchsorted(terms.start, term, "right") - 1
    scopes = Scopes(np.cumsum(layers.kind == LEAF)[layer] - 1, position[terms.column[term]])

    cells = _source_cells(source, table)[kept]
    rows = rng.permutation(len(cells))[:_GUIDE_ROWS]
    rows = rows[passes.log_values(circuit, Evidence(cells[rows])) > -np.inf]
    if not len(rows):
        raise SumprodError(_NO_ROW)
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
            leaf, level = find_indicators(leaves)
            code = np.array(level_codes(column, source.modelled[old].levels), np.int64)[level]
            pins.append(np.c_[places[:, leaf].T, code][code < len(column.levels)])
    scaffold = Scaffold(layers, pins=np.concatenate(pins))
    return Given(scaffold, scopes, Guide(circuit.weights, rows, *found))


def _source_cells(source: Schema, table: Any) -> FloatArray:
    frame = as_frame(table)
    where = {name_key(name): index for index, name in enumerate(frame.names)}
    columns = {c.name: frame.series(where[name_key(c.name)]).to_numpy() for c in source.modelled}
    return Coding(Schema(source.modelled)).cells(pd.DataFrame(columns))
