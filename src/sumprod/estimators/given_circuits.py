"""A given circuit's layers over a table's columns, with its indicators and its choice of leaves."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.shapes import Given, Guide
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import ranges
from sumprod.engine.layout import LEAF
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.indicators import NO_ROW, indicators_alone, only_rows, possible_rows
from sumprod.estimators.sessions import Session
from sumprod.estimators.training import Training
from sumprod.fitting.pins import find_indicators
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.leaves.domain import Domain
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from sumprod.table.frames import as_frame
from sumprod.table.levels import level_codes
from sumprod.table.schema import Schema, name_key
from sumprod.toolkit.unpacking import schema_of

_GUIDE_ROWS = 8192
_UNORDERED = {"binary", "category"}


def circuit_over(circuit: Circuit, training: Training, job: Session) -> tuple[Training, Given]:
    """Return the rows that a circuit can learn from, and its layers over their columns."""
    training = _with_levels(training, schema_of(circuit))
    cells = _cells_for(schema_of(circuit), job.table)
    if job.weights is not None:  # `training` has lost the rows of weight 0.
        cells = cells[np.asarray(job.weights, float) > 0]
    scaffold, scopes, guide = _layers(circuit, training.coding.schema, cells, job.rng)
    if len(scaffold.pins):
        allowed = possible_rows(*indicators_alone(Given(scaffold, scopes), guide.weights, training))
        training, kept = only_rows(training, allowed), allowed[guide.rows]
        rows = (allowed.cumsum() - 1)[guide.rows[kept]]
        guide = Guide(guide.weights, rows, guide.term[kept], guide.unit[kept])
    return training, Given(scaffold, scopes, guide)


def _with_levels(training: Training, source: Schema) -> Training:
    """Add the levels that a circuit has and the table lacks: its indicators may stand for them."""
    schema, domains, longer = training.coding.schema, list(training.domains), {}
    for old in source.modelled:
        column = schema[old.name]
        if {column.kind, old.kind} <= _UNORDERED:
            absent = level_codes(column, old.levels) == len(column.levels)
            if more := tuple(compress(old.levels, absent)):
                longer[column.name] = replace(column, kind="category", levels=column.levels + more)
                j = schema.position(old.name)
                domains[j] = Domain(np.pad(domains[j].counts, (0, len(more))))
    schema = replace(schema, columns=tuple(longer.get(c.name, c) for c in schema.columns))
    return training._replace(coding=Coding(schema), domains=domains)


def _cells_for(source: Schema, table: Any) -> FloatArray:
    """Encode a table as the circuit's own was, with no note about its other columns."""
    frame = as_frame(table)
    where = {name_key(name): index for index, name in enumerate(frame.names)}
    columns = {c.name: frame.series(where[name_key(c.name)]).to_numpy() for c in source.modelled}
    return Coding(Schema(source.modelled)).cells(pd.DataFrame(columns))


def _layers(
    circuit: Circuit, schema: Schema, cells: FloatArray, rng: Generator
) -> tuple[Scaffold, Scopes, Guide]:
    """A column that `schema` sets aside is summed out: its terms are dropped."""
    source, layers, terms = schema_of(circuit), circuit.layers, circuit.terms
    where = {name_key(column.name): j for j, column in enumerate(schema.modelled)}
    position = np.array([where.get(name_key(column.name), -1) for column in source.modelled])
    kept = np.flatnonzero(position[terms.column] >= 0)
    layer = np.searchsorted(terms.start, kept, "right") - 1
    scopes = Scopes(np.cumsum(layers.kind == LEAF)[layer] - 1, position[terms.column[kept]])

    rows, chosen = _chosen_leaves(circuit, cells, rng)
    term, unit = np.empty((2, len(rows), len(schema.modelled)), np.int64)
    pins: list[IntArray] = [np.empty((0, 3), np.int64)]
    for old in np.flatnonzero(position >= 0).tolist():
        new = position[old]
        own = np.flatnonzero(scopes.column == new)
        own = own[np.argsort(terms.first_leaf[kept[own]])]
        widths = layers.width[layer[own]]
        term_of_leaf, unit_of_leaf = np.repeat(own, widths), ranges(np.zeros_like(widths), widths)
        term[:, new], unit[:, new] = term_of_leaf[chosen[:, old]], unit_of_leaf[chosen[:, old]]
        leaves, column = circuit.columns[old], schema.modelled[new]
        if isinstance(leaves, LevelLeaves) and column.kind in _UNORDERED:
            leaf, level = find_indicators(leaves)
            code = np.array(level_codes(column, source.modelled[old].levels), np.int64)[level]
            found = np.column_stack([term_of_leaf[leaf], unit_of_leaf[leaf], code])
            pins.append(found[code < len(column.levels)])
    guide = Guide(circuit.weights, rows, term, unit)
    return Scaffold(layers, pins=np.concatenate(pins)), scopes, guide


def _chosen_leaves(
    circuit: Circuit, cells: FloatArray, rng: Generator
) -> tuple[IntArray, IntArray]:
    """Return some rows that the circuit allows, and the leaves of a tree drawn for each."""
    rows = rng.permutation(len(cells))[:_GUIDE_ROWS]
    rows = rows[passes.log_values(circuit, Evidence(cells[rows])) > -np.inf]
    if not len(rows):
        raise SumprodError(NO_ROW)
    return rows, passes.chosen_leaves(circuit, Evidence(cells[rows]), new_key(rng), 0)
