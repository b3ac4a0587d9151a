"""Kept states, and the circuits that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Circuit, Terms
from sumprod.circuit.layers import mixture_layers, starts
from sumprod.engine.gamma import draw_gammas
from sumprod.leaves.predictive import LeafTallies, column_leaves
from sumprod.nonparametric.centres import recentred
from sumprod.nonparametric.gibbs.arrays import DEEPEST
from sumprod.nonparametric.layout import NO_EDGE, Layout, lay_out
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import State, leaves_of_groups, occupied_groups

_SPREAD_DRAWS = (24, 200)
_SPREAD_NODES = 300_000


@dataclass(frozen=True, eq=False)
class Posterior:
    prior: TreePrior
    draws: Sequence[State]

    @cached_property
    def _layouts(self) -> list[Layout]:
        return [lay_out(draw) for draw in self.draws]

    def predictive(self) -> Circuit:
        """Return an even sum over the draws, each with its parameters integrated out."""
        return self._mixture(range(len(self.draws)), None)

    def sample_circuit(self, rng: Generator, n_draws: int = 1) -> Circuit:
        """Return an even sum over fresh draws of the weights and the leaves' parameters."""
        return self._mixture(np.resize(rng.permutation(len(self.draws)), n_draws).tolist(), rng)

    @cached_property
    def spread_circuit(self) -> Circuit:
        """Parameter draws for credible intervals. A fixed seed gives one answer to one question."""
        rng = np.random.default_rng(0)
        affordable = _SPREAD_NODES // max(draw.bulk for draw in self.draws)
        return self.sample_circuit(rng, int(np.clip(affordable, *_SPREAD_DRAWS)))

    def _mixture(self, chosen: Sequence[int], rng: Generator | None) -> Circuit:
        draws, layouts = [self.draws[i] for i in chosen], [self._layouts[i] for i in chosen]
        n_leaves = np.array([draw.leaves_per_column + 1 for draw in draws])
        terms = _joined_terms([layout.terms for layout in layouts], n_leaves)
        pairs = list(zip(draws, layouts, strict=True))
        weights = [_weights(draw, layout.edges, rng) for draw, layout in pairs]
        prior, leaves = self.prior, self._leaf_tallies(pairs)
        if rng:
            prior = recentred(prior, leaves, n_leaves, rng)
        return Circuit(
            mixture_layers([layout.layers for layout in layouts]),
            np.concatenate([*weights, np.full(len(draws), 1 / len(draws))]),
            terms,
            column_leaves(prior, leaves, rng),
        )

    def _leaf_tallies(self, draws: Sequence[tuple[State, Layout]]) -> list[LeafTallies]:
        """List each variable's leaves draw by draw. Every draw ends with an empty leaf."""
        members, found = [draw.members(self.prior) for draw, _ in draws], []
        blocks = [_ordered_tallies(draw, self.prior, layout.leaves) for draw, layout in draws]
        log_tuning = np.array([draw.log_tuning for draw, _ in draws])
        for index, (variables, size, _) in enumerate(self.prior.groups):
            everyone, empty = np.arange(len(variables)), np.zeros((len(variables), size))
            runs = [np.append(own[index], everyone) for own in members]
            order = np.argsort(np.concatenate(runs), kind="stable")
            member = np.concatenate(runs)[order]
            owner = np.repeat(np.arange(len(draws)), [len(run) for run in runs])[order]
            tallies = np.vstack([block for own in blocks for block in (own[index], empty)])
            found.append(LeafTallies(member, tallies[order], log_tuning[owner, variables[member]]))
        return found


def _joined_terms(parts: Sequence[Terms], n_leaves: IntArray) -> Terms:
    """Lay draws end to end, of which each has (n_draws, n_columns) leaves, and then their sum."""
    before = n_leaves.cumsum(axis=0) - n_leaves
    pairs = zip(parts, before, strict=True)
    return Terms(
        starts(np.concatenate([*(np.diff(part.start) for part in parts), [0]])),
        np.concatenate([part.column for part in parts]),
        np.concatenate([part.first_leaf + shift[part.column] for part, shift in pairs]),
    )


def _ordered_tallies(state: State, prior: TreePrior, order: IntArray) -> list[FloatArray]:
    """Return each group's tallies with the leaves in this order, which keeps columns in theirs."""
    n_leaves = state.leaves_per_column
    leaves = leaves_of_groups(prior, starts(n_leaves), n_leaves)
    return [
        block[np.arange(len(own)) + order[own] - own]
        for block, own in zip(state.tallies, leaves, strict=True)
    ]


def _weights(state: State, edges: IntArray, rng: Generator | None) -> FloatArray:
    """Return the means of these edges' Dirichlet posteriors, or with `rng` a draw from those."""
    given, groups, n_sums = state.concentrations, occupied_groups(state), len(state.sum_rows)
    level, gamma = np.minimum(state.sum_level, DEEPEST), np.zeros(n_sums)
    alpha = given.groups[level] * (state.sum_size > 1)
    beta = given.products[level[groups.parent]]
    gamma[state.leaf_parent] = given.leaves[state.leaf_column]

    occupied = np.bincount(groups.parent, minlength=n_sums) / groups.n_splits
    with_prior = groups.rows + (alpha / groups.n_splits)[groups.parent]
    of_group, new_group = _shares(with_prior, groups.parent, alpha * (1 - occupied).clip(0), rng)
    of_product, new_product = _shares(1.0 * state.sum_rows[1::2], groups.of_product, beta, rng)
    of_leaf, new_leaf = _shares(1.0 * state.leaf_rows, state.leaf_parent, gamma, rng)
    unopened = new_group + np.bincount(groups.parent, of_group * new_product, n_sums) + new_leaf
    weights = np.concatenate([of_group[groups.of_product] * of_product, of_leaf, unopened])
    return np.where(edges == NO_EDGE, 0.0, weights[edges])


def _shares(
    taken: FloatArray, parent: IntArray, spare: FloatArray, rng: Generator | None
) -> tuple[FloatArray, FloatArray]:
    """Share out each parent's weight between its children and what it has to spare for new ones."""
    if rng:
        taken, spare = draw_gammas(taken, rng), draw_gammas(spare, rng) * (spare > 0)
    total = np.maximum(np.bincount(parent, taken, len(spare)) + spare, 1e-300)
    return taken / total[parent], spare / total
