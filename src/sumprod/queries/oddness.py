"""How odd a row is, on a scale that depends neither on units nor on which cells are missing.

A row can be odd as a combination, which its joint score shows, or cell by cell. The second view
catches a tight group of odd rows, which the model has learned as a cluster of its own. Each score
is put in standard deviations of what the model's own samples score with the same cells missing.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from sumprod.arrays import BoolArray, FloatArray
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.circuit.layers import LayerBuilder
from sumprod.engine.blocks import split
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import leaf_weights
from sumprod.queries.rows import Runner, sample, score

_N_SAMPLES, _N_REFERENCES = 1024, 32
_FEW_GAPS, _FEW_STRIDE = 1 / 8, 4  # A row with at most this share of gaps uses every fourth.
_WINDOW = 0.25  # on the latent axis
_LEAST_VARIANCE = 0.1  # A lone coin toss scores the same either way.
_HARDNESS = 3.0  # A hard maximum would sit higher the more the two views differ.
_CELLS_A_BLOCK = 2**22


def _independent(circuit: Circuit) -> Circuit:
    """Return the product of the columns' marginals, with a sum for each column in turn."""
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


def _log_window(leaves: ColumnLeaves, x: FloatArray) -> FloatArray | float:
    """Return what turns a score into a window's mass, to stand beside an atom's in any unit."""
    if not isinstance(leaves, NumberLeaves) or leaves.axis.is_listed:
        return 0.0
    axis = leaves.axis
    width = np.maximum(_WINDOW / axis.warp.slope(axis.warp.centre), axis.counted)
    return np.log(width) * ~(np.isnan(x) | np.isin(x, axis.atoms))


def _log_windows(circuit: Circuit, cells: FloatArray) -> FloatArray:
    total = np.zeros(len(cells))
    for leaves, x in zip(circuit.columns, cells.T, strict=True):
        total += _log_window(leaves, x)
    return total


def _masses(circuit: Circuit, cells: FloatArray, runner: Runner) -> FloatArray:
    return score(circuit, Evidence(cells), runner) + _log_windows(circuit, cells)


def _references(
    circuit: Circuit, samples: FloatArray, runner: Runner
) -> tuple[FloatArray, FloatArray]:
    """Return samples that span the scores that a circuit usually gives, and those scores."""
    masses, stride = _masses(circuit, samples, runner), _N_SAMPLES // _N_REFERENCES
    chosen = np.argsort(masses)[stride // 2 :: stride]
    return samples[chosen], masses[chosen]


class _JointView:
    def __init__(self, circuit: Circuit, samples: FloatArray, runner: Runner) -> None:
        self.circuit = circuit
        self.references, self.masses = _references(circuit, samples, runner)

    def usual(self, gaps: BoolArray, runner: Runner) -> FloatArray:
        """Return the mean and the variance of scores, for each pattern of gaps.

        A few gaps change the scores little, so a few references are enough to measure the change.
        """
        found, is_few = np.empty((2, len(gaps))), gaps.mean(axis=1) <= _FEW_GAPS
        for stride, patterns in ((_FEW_STRIDE, is_few.nonzero()[0]), (1, (~is_few).nonzero()[0])):
            used = slice(stride // 2, None, stride)
            references, before = self.references[used], self.masses[used]
            shift = self.masses.mean() - before.mean()
            growth = _variance(self.masses) / _variance(before)
            for block in split(len(patterns), max(_CELLS_A_BLOCK // references.size, 1)):
                own = patterns[block]
                cells = np.where(gaps[own, None], np.nan, references).reshape(-1, gaps.shape[1])
                after = _masses(self.circuit, cells, runner.share(len(own) / len(gaps)))
                after = after.reshape(len(own), -1)
                found[:, own] = after.mean(axis=1) + shift, _variance(after) * growth
        return found


class _ApartView:
    def __init__(self, circuit: Circuit, samples: FloatArray, runner: Runner) -> None:
        self.circuit = _independent(circuit)
        references, _ = _references(self.circuit, samples, runner)
        shares = np.split(self.circuit.weights, self.circuit.leaves_per_column.cumsum()[:-1])
        self.cell_masses = np.array(
            [
                logsumexp(leaves.log_point(x[:, None]), axis=1, b=own) + _log_window(leaves, x)
                for leaves, own, x in zip(self.circuit.columns, shares, references.T, strict=True)
            ]
        )

    def usual(self, gaps: BoolArray) -> FloatArray:
        """As the joint view's, but here a row's score is the sum of its cells'."""
        found = np.empty((2, len(gaps)))
        for block in split(len(gaps), _CELLS_A_BLOCK // max(self.cell_masses.shape)):
            masses = ~gaps[block] @ self.cell_masses
            found[:, block] = masses.mean(axis=1), _variance(masses)
        return found


def _variance(masses: FloatArray) -> FloatArray:
    return masses.var(axis=-1) + _LEAST_VARIANCE


def oddness(
    circuit: Circuit, cells: FloatArray, log_scores: FloatArray, runner: Runner
) -> FloatArray:
    """Return a soft maximum of the two views, given the rows' joint log-scores."""
    if "views" not in circuit.cache:
        quiet = Runner(runner.workers)
        nothing = Evidence(np.full((1, cells.shape[1]), np.nan)).repeated(_N_SAMPLES)
        samples = sample(circuit, nothing, np.random.default_rng(0), quiet)
        circuit.cache["views"] = [
            view(circuit, samples, quiet) for view in (_JointView, _ApartView)
        ]
    joint, apart = circuit.cache["views"]
    packed = np.ascontiguousarray(np.packbits(np.isnan(cells), axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
    gaps, half = np.isnan(cells[first]), runner.share(0.5)
    views = (
        (log_scores + _log_windows(circuit, cells), joint.usual(gaps, half)),
        (_masses(apart.circuit, cells, half), apart.usual(gaps)),
    )
    deviations = [
        (mean[pattern] - masses) / np.sqrt(variance[pattern]) for masses, (mean, variance) in views
    ]
    return (np.logaddexp(*np.multiply(deviations, _HARDNESS)) - np.log(2)) / _HARDNESS
