"""Kept states, and the circuits that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit, Terms
from sumprod.circuit.layers import mixture_layers, starts
from sumprod.engine.gamma import draw_gammas
from sumprod.leaves.predictive import LeafTallies, column_leaves
from sumprod.nonparametric.centres import recentred
from sumprod.nonparametric.gibbs.arrays import DEEPEST
from sumprod.nonparametric.layout import Layout, lay_out
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import State, occupied_groups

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
        before = n_leaves.cumsum(axis=0) - n_leaves
        terms = Terms(
            starts(np.concatenate([*(layout.n_terms for layout in layouts), [0]])),
            np.concatenate([layout.column for layout in layouts]),
            np.concatenate(
                [x.seat + own[x.column] for x, own in zip(layouts, before, strict=True)]
            ),
        )
        weights = [_weights(x, rng)[own.weights] for x, own in zip(draws, layouts, strict=True)]
        prior, leaves = self.prior, self._leaf_tallies(draws)
        if rng:
            prior = recentred(prior, leaves, n_leaves, rng)
        return Circuit(
            mixture_layers([layout.layers for layout in layouts]),
            np.concatenate([*weights, np.full(len(draws), 1 / len(draws))]),
            terms,
            column_leaves(prior, leaves, rng),
        )

    def _leaf_tallies(self, draws: Sequence[State]) -> list[LeafTallies]:
        """List each variable's leaves draw by draw. Every draw ends with an empty leaf."""
        members, found = [draw.members(self.prior) for draw in draws], []
        log_tuning = np.array([draw.log_tuning for draw in draws])
        for index, (variables, size, _) in enumerate(self.prior.groups):
            everyone, empty = np.arange(len(variables)), np.zeros((len(variables), size))
            runs = [np.append(own[index], everyone) for own in members]
            order = np.argsort(np.concatenate(runs), kind="stable")
            member = np.concatenate(runs)[order]
            owner = np.repeat(np.arange(len(draws)), [len(run) for run in runs])[order]
            tallies = np.vstack([block for draw in draws for block in (draw.tallies[index], empty)])
            found.append(LeafTallies(member, tallies[order], log_tuning[owner, variables[member]]))
        return found


def _weights(state: State, rng: Generator | None) -> FloatArray:
    """Return the weights of the products, the leaves and each sum's unopened branches.

    They are the means of their Dirichlet posteriors, or with `rng` a draw from those.
    """

    def shares(taken: FloatArray, parent: np.ndarray, spare: FloatArray) -> list[FloatArray]:
        if rng:
            taken, spare = draw_gammas(taken, rng), draw_gammas(spare, rng) * (spare > 0)
        total = np.maximum(np.bincount(parent, taken, len(spare)) + spare, 1e-300)
        return [taken / total[parent], spare / total]

    given, groups, n_sums = state.concentrations, occupied_groups(state), len(state.sum_rows)
    level, gamma = np.minimum(state.sum_level, DEEPEST), np.zeros(n_sums)
    alpha = given.groups[level] * (state.sum_size > 1)
    occupied = np.bincount(groups.parent, minlength=n_sums) / groups.n_splits
    with_prior = groups.rows + (alpha / groups.n_splits)[groups.parent]
    of_group, unoccupied = shares(with_prior, groups.parent, alpha * np.maximum(1 - occupied, 0))
    beta = given.products[level[groups.parent]]
    of_product, in_group = shares(1.0 * state.sum_rows[1::2], groups.of_product, beta)
    gamma[state.leaf_parent] = given.leaves[state.leaf_column]
    of_leaf, new_leaf = shares(1.0 * state.leaf_rows, state.leaf_parent, gamma)
    unopened = unoccupied + np.bincount(groups.parent, of_group * in_group, n_sums) + new_leaf
    return np.concatenate([of_group[groups.of_product] * of_product, of_leaf, unopened])
