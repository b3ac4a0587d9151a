"""The slice sampler's step over rows (Walker 2007; Ge, Chen, Wan and Ghahramani 2015).

A row's slice is u = v π, where π is its component's share and v is uniform. The row moves to a
component with a share above u, in proportion to its likelihood there, and draws an induced tree.

`sweep_block` is a pure function, and its statistics add exactly. A row's next v is drawn a sweep
ahead, and drawn again from the same key when it is needed: so the statistics can tell how thin the
thinnest slice will be, and a row keeps nothing but its label.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.trees import sample_trees
from sumprod.circuit.layers import ranges, starts
from sumprod.engine.blocks import split
from sumprod.engine.layout import Leaves
from sumprod.engine.streams import new_key
from sumprod.engine.tallies import Tallies
from sumprod.engine.upward import score_tiles
from sumprod.engine.workspace import SINGLE_FLOOR, lane_rows, new_workspace
from sumprod.fitting.rows import SCORE_GRAIN, Rows, grained
from sumprod.fitting.scaffold import Scaffold
from sumprod.leaves.prior import LeafPrior

Labels = NDArray[np.int32]  # (n_tiles, lanes)
NO_LABEL = -1
CHUNK_TILES = 64  # Rows are regrouped by component within so many tiles, which share a stream.
_N_OCTAVES = 54


class Drawn(NamedTuple):
    """A component with its parameters drawn."""

    scaffold: Scaffold
    weights: FloatArray
    leaves: Leaves

    def log_values(self, cells: FloatArray) -> FloatArray:
        """Return the log-likelihood of every lane of some tiles, on the latent axes."""
        layers, slots = self.scaffold.layers, self.scaffold.upward_slots
        work = new_workspace(layers, self.leaves, slots, SINGLE_FLOOR)
        found = lane_rows(len(cells), dtype=np.float32)
        score_tiles(layers, self.weights, self.leaves, slots, work, cells, found)
        return found.ravel()


class Offer(NamedTuple):
    """The global parameters of one sweep: every component that some row's slice may reach."""

    components: Sequence[Drawn]
    shares: FloatArray  # (n_components,) π
    label_shares: FloatArray  # π of each of the last labels; 0 if closed, and for `NO_LABEL`
    last_key: int
    watched: LeafPrior | None  # as for `sample_trees`


class Statistics(NamedTuple):
    """Sums over rows, for each component on offer."""

    tallies: Sequence[Tallies | None]  # None if it has no rows
    sizes: FloatArray  # (n_components,) the weight of its rows
    octaves: IntArray  # (n_components, _N_OCTAVES) how many of them have 2⁻ʲ⁻¹ ≤ v < 2⁻ʲ
    log_likelihood: float  # Σ log π p(row | component)

    def plus(self, other: "Statistics") -> "Statistics":
        tallies = [
            Tallies(*map(np.add, a, b)) if a and b else a or b
            for a, b in zip(self.tallies, other.tallies, strict=True)
        ]
        return Statistics(
            tallies,
            self.sizes + other.sizes,
            self.octaves + other.octaves,
            self.log_likelihood + other.log_likelihood,
        )

    def least_fractions(self) -> FloatArray:
        """Return, for each component, a bound below the v of all its rows."""
        return 0.5 ** (1 + ((self.octaves > 0) * np.arange(_N_OCTAVES)).max(axis=1))


def slice_fractions(key: int, first_tile: int, n_rows: int) -> FloatArray:
    """Return the v of a chunk's rows in the sweep after the one with this key."""
    return np.maximum(np.random.default_rng([key, first_tile, 1]).random(n_rows), 0.5**_N_OCTAVES)


def sweep_block(
    offer: Offer, key: int, rows: Rows, first_tile: int, labels: Labels
) -> tuple[Labels, Statistics]:
    """Return a block's new labels and its statistics.

    Neither depends on where blocks are cut, if each starts at a multiple of `CHUNK_TILES`. A row
    with `NO_LABEL` has no slice yet, and is drawn from the components on offer by their shares.
    """
    assert first_tile % CHUNK_TILES == 0
    moved, total = np.empty_like(labels), None
    for chunk in split(len(labels), CHUNK_TILES):
        own = rows.tiles(chunk), first_tile + chunk.start, labels[chunk]
        moved[chunk], found = _sweep_chunk(offer, key, *own)
        total = total.plus(found) if total else found
    assert total is not None
    return moved, total


def _sweep_chunk(
    offer: Offer, key: int, rows: Rows, first_tile: int, labels: Labels
) -> tuple[Labels, Statistics]:
    rng, n_components = np.random.default_rng([key, first_tile]), len(offer.shares)
    fractions = slice_fractions(offer.last_key, first_tile, labels.size)
    slices = offer.label_shares[labels.ravel()] * fractions
    # In the order of their slices, the rows that can reach a component are the first so many.
    order = np.flatnonzero(rows.copies)
    order = order[np.argsort(slices[order], kind="stable")]
    scores = _log_likelihoods(offer, _gathered(rows.cells, order), slices[order])
    log_shares = np.log(offer.shares)
    odds = scores + log_shares[:, None] * (slices[order] == 0)
    masses = np.exp(odds - odds.max(axis=0, initial=-np.inf)).cumsum(axis=0)
    chosen = (masses < (1 - rng.random(len(order))) * masses[-1]).sum(axis=0)

    moved = np.full(labels.shape, NO_LABEL, np.int32)
    moved.flat[order] = chosen
    weights = rows.weights().ravel()[order]
    fits = weights * (scores[chosen, np.arange(len(order))] + log_shares[chosen])
    octave = -np.frexp(slice_fractions(key, first_tile, labels.size)[order])[1]
    octaves = np.bincount(chosen * _N_OCTAVES + octave, minlength=n_components * _N_OCTAVES)
    return moved, Statistics(
        _tally(offer, rows, moved.ravel(), new_key(rng)),
        np.bincount(chosen, weights, n_components).astype(float),
        octaves.reshape(n_components, _N_OCTAVES),
        float(grained(fits, SCORE_GRAIN).sum()),
    )


def _gathered(cells: FloatArray, chosen: IntArray) -> FloatArray:
    """Return some rows in new tiles; the last is filled up with repeats."""
    _, n_variables, lanes = cells.shape
    tiles = lane_rows(-(-len(chosen) // lanes), n_variables, dtype=cells.dtype)
    by_variable = cells.swapaxes(0, 1).reshape(n_variables, -1)
    gathered = by_variable.take(np.resize(chosen, len(tiles) * lanes), axis=1)
    tiles.swapaxes(0, 1)[...] = gathered.reshape(n_variables, len(tiles), lanes)
    return tiles


def _log_likelihoods(offer: Offer, tiles: FloatArray, slices: FloatArray) -> FloatArray:
    """Return (n_components, n_rows), with -inf where a row's slice is too thick."""
    scores = np.full((len(offer.shares), len(slices)), -np.inf)
    reaching = np.searchsorted(slices, offer.shares, side="right").tolist()
    for own, component, n in zip(scores, offer.components, reaching, strict=True):
        if n:
            own[:n] = component.log_values(tiles[: -(-n // tiles.shape[2])])[:n]
    return scores


def grouped(rows: Rows, labels: IntArray, n_labels: int) -> list[Rows]:
    """Return the rows of each label in tiles of their own."""
    lanes, order = rows.copies.shape[1], np.argsort(labels, kind="stable")
    sizes = np.bincount(labels + 1, minlength=n_labels + 1)
    order, sizes = order[sizes[0] :], sizes[1:]
    first = starts(-(-sizes // lanes))
    place = ranges(first[:-1] * lanes, sizes)
    source, copies = np.zeros((2, first[-1] * lanes), np.int64)
    source[place], copies[place] = order, rows.copies.ravel()[order]
    weights = rows.copy_weights.ravel()[source].reshape(-1, lanes)
    together = Rows(_gathered(rows.cells, source), copies.reshape(-1, lanes), weights)
    return [together.tiles(slice(*first[label : label + 2])) for label in range(n_labels)]


def _tally(offer: Offer, rows: Rows, labels: IntArray, key: int) -> list[Tallies | None]:
    parts = grouped(rows, labels, len(offer.shares))
    return [
        sample_trees(*component, offer.watched, own, key + label, 1)[0] if len(own.cells) else None
        for label, (component, own) in enumerate(zip(offer.components, parts, strict=True))
    ]
