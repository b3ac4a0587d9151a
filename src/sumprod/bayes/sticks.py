"""A Dirichlet-process mixture of Bayesian SPNs, and its global step (Trapp 2020, 5.5.2).

The global step sees no row, only the summed statistics of `slices.sweep_block`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.scopes import prior_scopes
from sumprod.bayes.slices import Drawn, Offer, Statistics
from sumprod.bayes.sweep import Moves, State, absorb, sample_parameters
from sumprod.engine.gamma import draw_gammas
from sumprod.engine.streams import new_key
from sumprod.fitting.scaffold import place
from sumprod.fitting.tuning import sample_tuning
from sumprod.leaves.prior import LeafPrior

PRIOR_SHAPE, PRIOR_RATE = 1.0, 1.0  # of the Gamma prior of a learned α
_THINNEST_SLICE = 1e-30
_LEAST_SIZE = 0.5  # Or every row of little weight would keep a component to itself.


class Base(NamedTuple):
    """The base measure: one of the graphs, evenly, with scopes and parameters from their prior."""

    prior: LeafPrior
    graphs: Sequence[State]  # Their statistics are ignored.
    scope_concentration: float | None  # β; with None, a graph comes with its scopes
    learns_concentration: bool

    def draw(self, log_tuning: FloatArray, rng: Generator) -> State:
        state = self.graphs[int(rng.integers(len(self.graphs)))]
        scaffold, placement = state.scaffold, state.placement
        if self.scope_concentration:
            scopes = prior_scopes(scaffold, len(self.prior.domains), self.scope_concentration, rng)
            placement = place(scaffold, self.prior, scopes)
        tallies = np.zeros((scaffold.n_leaves, placement.group_start[-1]))
        return State(
            scaffold, placement, 0 * state.counts, tallies, state.concentration, log_tuning
        )


class Mixture(NamedTuple):
    """All that a chain keeps between sweeps, besides a label for each row."""

    components: Sequence[State]  # the occupied ones, which share their `log_tuning`
    sizes: FloatArray  # (n_components,) the weight of each one's rows
    concentration: float  # α
    labels: IntArray  # (n_components,) how the rows know each
    n_labels: int
    least_fractions: FloatArray  # (n_components,) see `Statistics`
    key: int  # of the last sweep

    @staticmethod
    def unlabelled(components: Sequence[State], sizes: FloatArray, alpha: float) -> "Mixture":
        """Return a first state, for rows that have no labels yet."""
        n = len(components)
        return Mixture(components, sizes, alpha, np.arange(n), n, np.ones(n), 0)


def sweep_mixture(
    mixture: Mixture,
    base: Base,
    sweep_rows: Callable[[Offer, int], Statistics],
    moves: Moves,
    rng: Generator,
    workers: int = 1,
) -> tuple[Mixture, float]:
    """Return the next state, and the mean log-likelihood of the rows and their labels.

    `sweep_rows` maps `sweep_block` over the table, with an offer and a key, and adds the results.
    A component whose label is below the old number of components is that old component.
    """
    shares, n_old = draw_shares(mixture, rng), len(mixture.components)
    log_tuning = mixture.components[0].log_tuning
    states = [*mixture.components, *(base.draw(log_tuning, rng) for _ in shares[n_old:])]
    label_shares = np.zeros(mixture.n_labels + 1)
    label_shares[mixture.labels] = shares[:n_old]
    drawn = [Drawn(s.scaffold, *sample_parameters(s, base.prior, rng, workers)) for s in states]
    watched, key = base.prior if moves.scope_concentration else None, new_key(rng)

    statistics = sweep_rows(Offer(drawn, shares, label_shares, mixture.key, watched), key)

    labels = np.flatnonzero(statistics.sizes >= min(_LEAST_SIZE, statistics.sizes.max()))
    components = [
        absorb(states[label], base.prior, sums, moves._replace(leaf_priors=False), rng, workers)
        for label in labels.tolist()
        if (sums := statistics.tallies[label])
    ]
    if moves.leaf_priors:
        components = _retuned(components, base.prior, rng)
    sizes, alpha = statistics.sizes[labels], mixture.concentration
    if base.learns_concentration:
        alpha = _draw_concentration(alpha, len(sizes), sizes.sum(), rng)
    least = statistics.least_fractions()[labels]
    moved = Mixture(components, sizes, alpha, labels, len(states), least, key)
    return moved, statistics.log_likelihood / statistics.sizes.sum()


def draw_shares(mixture: Mixture, rng: Generator) -> FloatArray:
    """Return the shares of the occupied components, then of the new ones that a slice may reach.

    They are Dir(n₁, …, nₖ, α), with the remainder broken until it is below every slice.
    """
    gammas = draw_gammas(np.append(mixture.sizes, mixture.concentration), rng)
    *shares, remainder = np.maximum(gammas / gammas.sum(), 1e-300)
    thinnest = max((shares * mixture.least_fractions).min(), _THINNEST_SLICE)
    while remainder > thinnest:
        stick = remainder * rng.beta(1, mixture.concentration)
        remainder -= stick
        if stick > thinnest:
            shares.append(stick)
    return np.array(shares)


def pooled_blocks(components: Sequence[State]) -> list[FloatArray]:
    """Return each group's tallies, with the factors of one component after another."""
    blocks = [state.placement.blocks(state.tallies) for state in components]
    return [np.concatenate(own, axis=1) for own in zip(*blocks, strict=True)]


def _retuned(components: Sequence[State], prior: LeafPrior, rng: Generator) -> list[State]:
    """The leaf priors belong to the base measure, so all the components' leaves inform them."""
    by_group = zip(*(state.placement.members for state in components), strict=True)
    members, blocks = [np.concatenate(own) for own in by_group], pooled_blocks(components)
    log_tuning = sample_tuning(prior, members, blocks, components[0].log_tuning, rng)
    return [state._replace(log_tuning=log_tuning) for state in components]


def _draw_concentration(alpha: float, n_components: int, n_rows: float, rng: Generator) -> float:
    """Draw α given the number of components (Escobar and West 1995)."""
    rate = PRIOR_RATE - np.log(max(rng.beta(alpha + 1, n_rows), 1e-300))
    shape = PRIOR_SHAPE + n_components - 1
    shape += rng.random() * (shape + n_rows * rate) < shape
    return max(float(rng.gamma(shape) / rate), 1e-12)
