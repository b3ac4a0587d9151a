"""A draw of a mixture as one Bayesian SPN, so that a `Posterior` and its file serve as they are.

The root has an input for each component and a last one for the leftover stick. Its counts are
(n₁, …, nₖ, 0) and its concentrations (0, …, 0, α), which gives the Dirichlet process's posterior.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.sticks import pooled_blocks
from sumprod.bayes.sweep import State
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import starts
from sumprod.circuit.regions import RegionGraph, hidden_tree
from sumprod.engine.layout import Layers
from sumprod.fitting.scaffold import Scaffold, Scopes, joined, place
from sumprod.leaves.prior import LeafPrior

_NEXT_TO_NOTHING = 1e-30


def join(components: Sequence[State], sizes: FloatArray, alpha: float, prior: LeafPrior) -> State:
    parts = [*components, _leftover(components[0], prior)]
    scaffold = Scaffold.of(_under_one_root([part.scaffold.regions for part in parts]))
    first = starts([len(part.scaffold.leaf_layers) for part in parts])
    regions = [part.placement.scopes.region + at for part, at in zip(parts, first, strict=False)]
    columns = [part.placement.scopes.column for part in parts]
    occupied = np.full(len(sizes), _NEXT_TO_NOTHING)
    return State(
        scaffold,
        place(scaffold, prior, Scopes(np.concatenate(regions), np.concatenate(columns))),
        counts=np.concatenate([*(part.counts for part in parts), sizes, [0]]),
        tallies=joined(pooled_blocks(parts)),
        concentration=np.concatenate([*(part.concentration for part in parts), occupied, [alpha]]),
        log_tuning=components[-1].log_tuning,
    )


def _leftover(like: State, prior: LeafPrior) -> State:
    """Whatever its graph, an empty component predicts the product of the columns' priors."""
    n_leaves, columns = like.scaffold.n_leaves, np.arange(len(prior.domains))
    scaffold = Scaffold.of(hidden_tree(np.array([-1]), np.array([n_leaves]))[0])
    placement = place(scaffold, prior, Scopes(0 * columns, columns))
    tallies = np.zeros((n_leaves, placement.group_start[-1]))
    concentration = scaffold.sums.first_concentration()
    return State(scaffold, placement, np.zeros(n_leaves), tallies, concentration, like.log_tuning)


def _under_one_root(graphs: Sequence[RegionGraph]) -> RegionGraph:
    first, ones = starts([len(graph.width) for graph in graphs]), np.ones(len(graphs), np.int64)
    children = [graph.children + shift for graph, shift in zip(graphs, first, strict=False)]
    n_partitions = [np.diff(graph.partition_start) for graph in graphs]
    return RegionGraph(
        width=np.concatenate([*(graph.width for graph in graphs), [1]]),
        partition_start=starts(np.concatenate([*n_partitions, [len(graphs)]])),
        outer=np.concatenate([*(graph.outer for graph in graphs), ones < 0]),
        child_start=starts(np.concatenate([*(np.diff(g.child_start) for g in graphs), ones])),
        children=np.concatenate([*children, first[1:] - 1]),
    )


def component_shares(draw: State) -> FloatArray:
    """Return the expected share of each component, and then of the leftover stick."""
    sums = draw.scaffold.sums
    return sums.mean(draw.concentration, draw.counts)[sums.start[-2] :]


def over_components(draw: State, prior: LeafPrior) -> Circuit:
    """Return a draw's predictive, with the sum over its components at the root."""
    circuit = Posterior.even(prior, [draw]).predictive()  # It adds a root of one input.
    layers = Layers(*(field[:-1] for field in circuit.layers))
    terms = circuit.terms._replace(start=circuit.terms.start[:-1])
    return replace(circuit, layers=layers, weights=circuit.weights[:-1], terms=terms)
