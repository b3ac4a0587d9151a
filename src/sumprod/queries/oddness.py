"""How odd a row is, on a scale that depends neither on units nor on which cells are missing.

A row can be odd as a combination, which its joint score shows, or cell by cell. The second view
catches a tight group of odd rows, which the model has learned as a cluster of its own. Each score
is put in standard deviations of what the model's own samples score with the same cells missing.
"""

from dataclasses import replace

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.circuit.layers import LayerBuilder
from sumprod.engine.blocks import split
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import leaf_weights
from sumprod.queries.rows import Runner, sample, score

_N_SAMPLES, _N_REFERENCES = 1024, 32
_WINDOW = 0.25  # on the latent axis
_LEAST_VARIANCE = 0.1  # A lone coin toss scores the same either way.
_HARDNESS = 3.0  # A hard maximum would sit higher the more the two views differ.
_CELLS_A_BLOCK = 2**22


def _independent(circuit: Circuit) -> Circuit:
    """Return the product of the columns' marginals."""
    builder, positions = LayerBuilder(), range(len(circuit.columns))
    nothing = Evidence(np.full((1, len(positions)), np.nan))
    columns, weights, leaf_layers, sums = [], [], [], []
    for leaves, (shares,) in zip(
        circuit.columns, leaf_weights(circuit, nothing, positions), strict=True
    ):
        if isinstance(leaves, LevelLeaves):
            leaves, shares = (
                replace(leaves, probabilities=shares[None] @ leaves.probabilities),
                [1.0],
            )
        columns.append(leaves)
        weights.append(shares)
        leaf_layers.append(builder.leaf(leaves.n_leaves))
        sums.append(builder.sum(1, leaf_layers[-1:]))
    builder.product(sums)
    layers = builder.build()
    terms = new_terms(layers, np.array(leaf_layers), np.array(positions))
    return Circuit(layers, np.concatenate(weights), terms, tuple(columns))


def _log_windows(circuit: Circuit, cells: FloatArray) -> FloatArray:
    """Return what turns a score into a window's mass, to stand beside an atom's in any unit."""
    total = np.zeros(len(cells))
    for column, leaves in enumerate(circuit.columns):
        if isinstance(leaves, NumberLeaves) and not leaves.axis.is_listed:
            axis, x = leaves.axis, cells[:, column]
            width = np.maximum(_WINDOW / axis.warp.slope(axis.warp.centre), axis.counted)
            total += np.log(width) * ~(np.isnan(x) | np.isin(x, axis.atoms))
    return total


class _View:
    """A circuit to score rows with, and samples that span the scores it usually gives."""

    def __init__(self, circuit: Circuit, samples: FloatArray, runner: Runner) -> None:
        self.circuit = circuit
        stride = _N_SAMPLES // _N_REFERENCES
        self.references = samples[np.argsort(self.masses(samples, runner))[stride // 2 :: stride]]

    def masses(self, cells: FloatArray, runner: Runner) -> FloatArray:
        return score(self.circuit, Evidence(cells), runner) + _log_windows(self.circuit, cells)

    def usual(self, gaps: np.ndarray, runner: Runner) -> FloatArray:
        """Return the mean and the spread of scores, for each pattern of gaps."""
        found = np.empty((2, len(gaps)))
        for block in split(len(gaps), max(_CELLS_A_BLOCK // self.references.size, 1)):
            cells = np.where(gaps[block, None], np.nan, self.references).reshape(-1, gaps.shape[1])
            part = runner.share((block.stop - block.start) / len(gaps))
            masses = self.masses(cells, part).reshape(-1, _N_REFERENCES)
            found[:, block] = masses.mean(axis=1), np.sqrt(masses.var(axis=1) + _LEAST_VARIANCE)
        return found


def oddness(
    circuit: Circuit, cells: FloatArray, log_scores: FloatArray, runner: Runner
) -> FloatArray:
    """Return a soft maximum of the two views, given the rows' joint log-scores."""
    quiet = Runner(runner.workers)
    if "views" not in circuit.cache:
        nothing = Evidence(np.full((1, cells.shape[1]), np.nan)).repeated(_N_SAMPLES)
        samples = sample(circuit, nothing, np.random.default_rng(0), quiet)
        circuit.cache["views"] = [
            _View(c, samples, quiet) for c in (circuit, _independent(circuit))
        ]
    joint, apart = circuit.cache["views"]
    packed = np.ascontiguousarray(np.packbits(np.isnan(cells), axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
    masses = log_scores + _log_windows(circuit, cells), apart.masses(cells, runner.share(1 / 3))
    deviations = []
    for view, found in zip((joint, apart), masses, strict=True):
        mean, spread = view.usual(np.isnan(cells[first]), runner.share(1 / 3))[:, pattern]
        deviations.append((mean - found) / spread)
    return (np.logaddexp(*np.multiply(deviations, _HARDNESS)) - np.log(2)) / _HARDNESS
