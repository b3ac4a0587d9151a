"""The rows and the first network of an `SPN`, for each kind of structure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.bayes.shapes import Given, Tree
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.families import fitted_domain, read_parametric
from sumprod.estimators.structures import (
    implied_types,
    laid_over,
    only_rows,
    possible_rows,
    settled,
)
from sumprod.estimators.training import Training, weighted
from sumprod.fitting.affinity import measure_affinity
from sumprod.fitting.clustering import clustered_network
from sumprod.fitting.em import maximise
from sumprod.fitting.network import Network, blank_network
from sumprod.fitting.pins import pinned_parameters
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


class Source(NamedTuple):
    """A table, and how to read it."""

    table: Any
    sample_weight: Any
    column_types: Any
    leaves: Any
    rng: Generator
    workers: int

    def read(self) -> tuple[Training, Parametric]:
        return read_parametric(
            self.table, self.sample_weight, self.column_types, self.leaves, self.workers
        )


def from_leaves(layout: Layout, source: Source, unnormalised: bool) -> tuple[Training, Network]:
    """Start from the nodes' own parameters, on latent axes that suit the table."""
    if source.leaves != "auto":
        raise SumprodError("Nodes have leaves of their own. Leave `leaves` at 'auto'.")
    own_schema = layout.schema()
    kinds = implied_types(layout.circuit(own_schema), source.table, source.column_types)
    schema = infer_schema(source.table, kinds)
    columns = (_as_leaves_have_it(c, layout.columns.get(name_key(c.name))) for c in schema.columns)
    coding = Coding(replace(schema, columns=tuple(columns)))
    cells, weights = weighted(coding.cells(source.table), source.sample_weight)

    domains = []
    for own, column, x in zip(
        layout.in_order(coding.schema), coding.schema.modelled, cells.T, strict=True
    ):
        if column.levels:
            seen = ~np.isnan(x)
            counts = np.bincount(x[seen].astype(np.intp), weights[seen], len(column.levels))
            domains.append(Domain(counts[: len(column.levels)].astype(float)))
        else:
            domains.append(fitted_domain(own.family, column, x, own.trials))
    training = Training(coding, cells, weights, domains)
    start = layout.network(coding.schema, domains, layout.normalised()[0])
    if (start.parameters == -np.inf).any():
        levels = np.where([domain.axis is None for domain in domains], cells, np.nan)
        training = only_rows(training, possible_rows(start.circuit(), levels))
    return training, start._replace(weights=layout.weights) if unnormalised else start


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
    structure: Any, source: Source, widths: Sequence[int]
) -> tuple[Training, Network]:
    """Start a region graph from clusters, and a circuit from the rows that it sends each leaf."""
    table, sample_weight, rng = source.table, source.sample_weight, source.rng
    structure = settled(structure, table, sample_weight)
    kinds = implied_types(structure, table, source.column_types, follow=source.leaves == "auto")
    training, families = source._replace(column_types=kinds).read()
    training, given = laid_over(structure, training, table, sample_weight, widths, rng)
    if given.guide is None:
        rows = training.cells, training.weights
        return training, clustered_network(*given[:2], families, *rows, rng, source.workers)
    return training, _guided(given, training, families.choices, rng)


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
    counts = Counts(guide.weights, tallies).plus(imagined_rows(blank, 0.5))
    return maximise(blank, counts)._replace(weights=guide.weights)


def hidden_chow_liu(source: Source, n_states: int) -> tuple[Training, Network]:
    """Join a hidden variable for each column along the tree of greatest mutual information."""
    (training, families), rng = source.read(), source.rng
    sample = rng.permutation(len(training.cells))[:SUBSAMPLE_ROWS]
    rows = training.cells[sample], training.weights[sample]
    ordered = [domain.axis is not None for domain in training.domains]
    # With endless rows the information is not perturbed, so the tree is Chow and Liu's own.
    affinity = measure_affinity(*rows, ordered, source.workers)._replace(n_rows=np.inf)
    tree = Tree(len(ordered), n_states).build(affinity, rng)
    return training, clustered_network(*tree, families, *rows, rng, source.workers)
