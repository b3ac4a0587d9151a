"""Kept draws, and the circuits that they stand for (Trapp 2020, 5.4.3)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.sweep import State
from sumprod.circuit.circuit import Circuit, Terms, new_terms
from sumprod.circuit.layers import mixture_layers, starts
from sumprod.fitting.pins import with_indicators
from sumprod.leaves.predictive import LeafTallies, column_leaves
from sumprod.leaves.prior import LeafPrior

_SPREAD_DRAWS = (24, 200)
_SPREAD_NUMBERS = 2e7


class Posterior(NamedTuple):
    """Each draw is the statistics of a state, from which its parameters follow in closed form."""

    prior: LeafPrior
    draws: Sequence[State]
    shares: FloatArray  # (n_draws,) summing to 1

    @staticmethod
    def even(prior: LeafPrior, draws: Sequence[State]) -> "Posterior":
        return Posterior(prior, draws, np.full(len(draws), 1 / len(draws)))

    def predictive(self) -> Circuit:
        """Return a sum over the draws, each with its parameters integrated out."""
        return _mixture(self.prior, self.draws, self.shares, None)

    def each_predictive(self) -> Iterator[Circuit]:
        """Yield a circuit for each draw. They share their columns, which are slow to prepare."""
        whole, first = self.predictive(), 0
        for draw in self.draws:
            layers, stop = draw.scaffold.layers, first + len(draw.scaffold.layers.kind)
            weights = whole.weights[slice(*whole.layers.weight_start[[first, stop]])]
            start, column, first_leaf = whole.terms
            own = slice(start[first], start[stop])
            terms = Terms(start[first : stop + 1] - start[first], column[own], first_leaf[own])
            yield Circuit(layers, weights, terms, whole.columns)
            first = stop

    def sample_circuit(self, rng: Generator, n_draws: int = 1) -> Circuit:
        """Return an even sum over fresh draws of all the parameters."""
        points = (np.arange(n_draws) + rng.random()) / n_draws
        chosen = np.searchsorted(self.shares.cumsum()[:-1], points)
        draws = [self.draws[index] for index in chosen]
        return _mixture(self.prior, draws, np.full(n_draws, 1 / n_draws), rng)

    def spread_circuit(self, rng: Generator) -> Circuit:
        """Return as many parameter draws as a credible interval needs and memory allows."""
        size = max(draw.counts.size + draw.tallies.size for draw in self.draws)
        return self.sample_circuit(rng, int(np.clip(_SPREAD_NUMBERS // size, *_SPREAD_DRAWS)))


def _mixture(
    prior: LeafPrior, draws: Sequence[State], shares: FloatArray, rng: Generator | None
) -> Circuit:
    layers = mixture_layers([draw.scaffold.layers for draw in draws])
    first_layer = starts([len(draw.scaffold.layers.kind) for draw in draws])
    weights, term_layers = [], []
    for draw, first in zip(draws, first_layer, strict=False):
        sums, posterior = draw.scaffold.sums, (draw.concentration, draw.counts)
        weights.append(sums.draw(*posterior, rng) if rng else sums.mean(*posterior))
        term_layers.append(first + draw.scaffold.leaf_layers[draw.placement.scopes.region])
    term_columns = np.concatenate([draw.placement.scopes.column for draw in draws])
    terms = new_terms(layers, np.concatenate(term_layers), term_columns)
    groups = [_leaf_tallies(prior, draws, index) for index in range(len(prior.groups))]
    first_term = starts([len(own) for own in term_layers])
    pins = [
        np.add(d.scaffold.pins, (first, 0, 0)) for d, first in zip(draws, first_term, strict=False)
    ]
    columns = with_indicators(column_leaves(prior, groups, rng), terms, np.concatenate(pins))
    return Circuit(layers, np.concatenate([*weights, shares]), terms, columns)


def _leaf_tallies(prior: LeafPrior, draws: Sequence[State], index: int) -> LeafTallies:
    """Gather one group's leaves by variable, each variable's in the order of its terms."""
    group, found = prior.groups[index], []
    for draw in draws:
        member, tallies = draw.placement.by_leaf(draw.scaffold, draw.tallies, index)
        found.append((member, tallies, draw.log_tuning[group.variables[member]]))
    fields = [np.concatenate(field) for field in zip(*found, strict=True)]
    order = np.argsort(fields[0], kind="stable")
    return LeafTallies(*(field[order] for field in fields))
