"""The rows and the first network of an `SPN`, for each kind of structure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.shapes import Given, Tree
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.families import fitted_domain, read_parametric
from sumprod.estimators.given_structures import graph_or_circuit, implied_types, laid_over
from sumprod.estimators.indicators import only_rows, possible_rows
from sumprod.estimators.sessions import Session
from sumprod.estimators.training import Training, weighted
from sumprod.fitting.affinity import measure_affinity
from sumprod.fitting.clustering import clustered_network
from sumprod.fitting.em import maximise
from sumprod.fitting.network import Network, blank_network
from sumprod.fitting.pins import pinned_parameters
from sumprod.fitting.random_start import FIRST_SMOOTHING
from sumprod.fitting.rows import SUBSAMPLE_ROWS
from sumprod.fitting.seeds import assigned_tallies
from sumprod.fitting.smoothing import Counts, imagined_rows
from sumprod.leaves.domain import Domain
from sumprod.leaves.parametric import Choice, Parametric
from sumprod.table.infer import infer_schema
from sumprod.table.levels import level_codes
from sumprod.table.schema import Column, listing, name_key
from sumprod.toolkit.columns import LeafColumn
from sumprod.toolkit.layout import Layout


def _read(job: Session, column_types: Any, leaves: Any) -> tuple[Training, Parametric]:
    return read_parametric(job.table, job.weights, column_types, leaves, job.runner.workers)


def from_nodes(layout: Layout, job: Session, unnormalised: bool) -> tuple[Training, Network]:
    """Start from the nodes' own parameters, on latent axes that suit the table."""
    kinds = implied_types(layout.schema(), job.table, job.column_types)
    schema = infer_schema(job.table, kinds)
    columns = (_as_leaves_have_it(c, layout.columns.get(name_key(c.name))) for c in schema.columns)
    coding = Coding(replace(schema, columns=tuple(columns)))
    cells, weights = weighted(coding.cells(job.table), job.weights)
    by_column = zip(layout.in_order(coding.schema), coding.schema.modelled, cells.T, strict=True)
    domains = [_domain(leaves, column, x, weights) for leaves, column, x in by_column]
    training = Training(coding, cells, weights, domains)
    start = layout.network(coding.schema, domains, layout.normalised()[0])
    if (start.parameters == -np.inf).any():
        levels = np.where([domain.axis is None for domain in domains], cells, np.nan)
        training = only_rows(training, possible_rows(start.circuit(), levels))
    return training, start._replace(weights=layout.weights) if unnormalised else start


def _domain(leaves: LeafColumn, column: Column, cells: FloatArray, weights: FloatArray) -> Domain:
    if not column.levels:
        return fitted_domain(leaves.family, column, cells, leaves.trials)
    seen, n_levels = ~np.isnan(cells), len(column.levels)
    counts = np.bincount(cells[seen].astype(np.intp), weights[seen], n_levels)
    return Domain(counts[:n_levels].astype(float))


def _as_leaves_have_it(column: Column, leaves: LeafColumn | None) -> Column:
    """Return a table's column with the levels of its leaves, which must cover its own."""
    if leaves is None:
        return column
    wanted = leaves.description
    if not wanted.levels and column.kind == wanted.kind:
        return replace(column, note=leaves.family)
    if not (wanted.levels and (column.kind in ("binary", "category") or column.note == "empty")):
        raise SumprodError(
            f"Column {column.name!r} is declared {column.kind}, but has {leaves.family} leaves. "
            "Leave it out of column_types."
        )
    codes = level_codes(wanted, column.levels)
    if strangers := [column.levels[i] for i in np.flatnonzero(codes == len(wanted.levels))]:
        raise SumprodError(
            f"Column {column.name!r} has {listing(strangers)}, but its leaves have only "
            f"{listing(wanted.levels)}. Add to their levels, or drop those rows."
        )
    return replace(column, kind=wanted.kind, levels=wanted.levels, note="")


def from_structure(
    structure: Any, job: Session, leaves: Any, widths: Sequence[int]
) -> tuple[Training, Network]:
    """Start a region graph from clusters, and a circuit from the rows that it sends each leaf."""
    structure = graph_or_circuit(structure, job)
    kinds = implied_types(structure, job.table, job.column_types, follow=leaves == "auto")
    training, families = _read(job, kinds, leaves)
    training, given = laid_over(structure, training, job, widths)
    if given.guide:
        return training, _guided(given, training, families.choices, job.rng)
    layers, rows = (given.scaffold, given.scopes), (training.cells, training.weights)
    return training, clustered_network(*layers, families, *rows, job.rng, job.runner.workers)


def _guided(given: Given, training: Training, choices: Sequence[Choice], rng: Generator) -> Network:
    scaffold, scopes, guide = given
    assert guide is not None
    # Only a categorical can rule a level out, or take one more than the table has.
    pinned = set(scopes.column[scaffold.pins[:, 0]].tolist())
    choices = [
        Choice("categorical")
        if j in pinned or (not domain.axis and len(domain.counts) > 2)
        else own
        for j, (own, domain) in enumerate(zip(choices, training.domains, strict=True))
    ]
    families = Parametric(training.domains, choices)
    blank = blank_network(scaffold, scopes, families)._replace(weights=guide.weights)
    if pinned:
        places, values = pinned_parameters(scaffold.pins, blank.placement, families)
        blank.parameters.flat[places] = np.where(values < 0, -np.inf, 0)
    chosen = training.cells[guide.rows], guide.term, guide.unit
    tallies = assigned_tallies(scaffold, blank.placement, families, *chosen, rng)
    counts = Counts(guide.weights, tallies).plus(imagined_rows(blank, FIRST_SMOOTHING))
    return maximise(blank, counts)._replace(weights=guide.weights)


def from_chow_liu(job: Session, leaves: Any, n_states: int) -> tuple[Training, Network]:
    """Join a hidden variable for each column along the tree of greatest mutual information."""
    training, families = _read(job, job.column_types, leaves)
    rng, workers = job.rng, job.runner.workers
    sample = rng.permutation(len(training.cells))[:SUBSAMPLE_ROWS]
    rows = training.cells[sample], training.weights[sample]
    ordered = [domain.axis is not None for domain in training.domains]
    # With endless rows the information is not perturbed, so the tree is Chow and Liu's own.
    affinity = measure_affinity(*rows, ordered, workers)._replace(n_rows=np.inf)
    tree = Tree(len(ordered), n_states).build(affinity, rng)
    return training, clustered_network(*tree, families, *rows, rng, workers)
