"""Queries that answer for each row of a table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Circuit
from sumprod.engine.blocks import map_blocks
from sumprod.engine.streams import new_key
from sumprod.hashing import distinct_rows
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence, Tilt

_LEAST_TAIL = 1e-300
_PROBE_ROWS = 512


class Runner(NamedTuple):
    """How to work through rows: on how many threads, and whom to tell of each finished share."""

    workers: int = 1
    advance: Callable[[float], None] = lambda share: None

    def share(self, part: float) -> "Runner":
        """Return the runner for a job that is this part of the whole."""
        return Runner(self.workers, lambda share: self.advance(share * part))

    def map(
        self, circuit: Circuit, n_rows: int, task: Callable[[slice], None], n_outputs: int = 0
    ) -> None:
        def report(block: slice) -> None:
            task(block)
            self.advance((block.stop - block.start) / n_rows)

        passes.map_rows(circuit, n_rows, report, self.workers, n_outputs)


def score(circuit: Circuit, evidence: Evidence, runner: Runner) -> FloatArray:
    """Return log p(row), with missing cells summed out."""
    cells, has_points_only = evidence.cells, not (evidence.events or evidence.tilts)
    if has_points_only and (found := _copies(circuit, cells)):
        return score(circuit, Evidence(cells[found[0]]), runner)[found[1]]
    scores = np.empty(len(cells))

    def task(block: slice) -> None:
        scores[block] = passes.log_values(circuit, evidence.rows(block))

    runner.map(circuit, len(scores), task)
    if has_points_only and len(near := (abs(scores) < 1e-6).nonzero()[0]):
        scores[near[np.isnan(cells[near]).all(axis=1)]] = 0  # Exactly, not to rounding.
    return scores


def _copies(circuit: Circuit, cells: FloatArray) -> tuple[IntArray, IntArray] | None:
    """Return `distinct_rows`, if a probe shows that scoring each only once would pay."""
    if len(cells) < _PROBE_ROWS or circuit.n_leaves < 16 * cells.shape[1]:
        return None
    probe = cells[:: len(cells) // _PROBE_ROWS]
    return distinct_rows(cells) if len(distinct_rows(probe)[0]) < 0.9 * len(probe) else None


def impute(circuit: Circuit, cells: FloatArray, runner: Runner) -> FloatArray:
    """Fill each gap from its own conditional: a number's mean, or the most probable level."""
    filled, gaps = cells.copy(), np.isnan(cells)
    rows, columns = np.flatnonzero(gaps.any(axis=1)), np.flatnonzero(gaps.any(axis=0)).tolist()
    summaries = map_blocks(lambda j: circuit.columns[j].summary(), columns, runner.workers)
    expect = passes.Expectations(dict(zip(columns, summaries, strict=True)))
    # A wide table is mostly binary, and those columns are filled all at once.
    is_binary = {j: getattr(circuit.columns[j], "n_levels", 0) == 2 for j in columns}
    binary, others = ([j for j in columns if is_binary[j] == wanted] for wanted in (True, False))

    def task(block: slice) -> None:
        own = rows[block]
        part, missing = cells[own], gaps[own]
        outputs = dict(zip(columns, expect(circuit, Evidence(part))[1], strict=True))
        answers = np.empty(part.shape, order="F")
        if binary:
            answers[:, binary] = np.hstack([outputs[j] for j in binary]) > 0.5
        for j in others:
            answers[:, j] = circuit.columns[j].fill(outputs[j])
        filled[own] = np.where(missing, answers, part)

    runner.map(circuit, len(rows), task, expect.n_outputs)
    return filled


def _choose(
    circuit: Circuit, evidence: Evidence, key: int, runner: Runner, maximise: bool
) -> IntArray:
    chosen = np.empty(evidence.cells.shape, np.int32, order="F")

    def task(block: slice) -> None:
        part = evidence.rows(block)
        chosen[block] = passes.chosen_leaves(circuit, part, key, block.start, maximise)

    runner.map(circuit, len(chosen), task)
    return chosen


def sample(circuit: Circuit, evidence: Evidence, rng: Generator, runner: Runner) -> FloatArray:
    """Draw each row's missing cells jointly, given its evidence."""
    chosen = _choose(circuit, evidence, new_key(rng), runner, maximise=False)
    drawn, key = np.array(evidence.cells, order="F"), new_key(rng)

    def draw(column: int) -> None:
        gaps = np.isnan(drawn[:, column])
        if gaps.any():
            leaves, own = evidence.leaves(circuit, column), np.random.default_rng([key, column])
            drawn[gaps, column] = leaves.sample(chosen[gaps, column], own)

    map_blocks(draw, range(drawn.shape[1]), runner.workers)
    return drawn


def most_probable(circuit: Circuit, cells: FloatArray, runner: Runner) -> FloatArray:
    """Complete each row from its heaviest induced tree, or cell by cell if that scores better.

    The first is exact for a deterministic circuit; in general the problem is NP-hard.
    """
    rows = np.flatnonzero(np.isnan(cells).any(axis=1))
    completed, cells = cells.copy(), cells[rows]
    gaps = np.isnan(cells)
    modes = {j: circuit.columns[j].modes() for j in np.flatnonzero(gaps.any(axis=0)).tolist()}
    tilts = [Tilt(j, top[None], np.where(gaps[:, j], 0, np.nan)) for j, (_, top) in modes.items()]
    quiet = Runner(runner.workers)
    chosen = _choose(circuit, Evidence(cells, tilts=tilts), 0, quiet, maximise=True)
    heaviest, marginal = cells.copy(), impute(circuit, cells, runner)
    for column, (values, _) in modes.items():
        heaviest[gaps[:, column], column] = values[chosen[gaps[:, column], column]]

    def log_mass(candidate: FloatArray) -> FloatArray:
        total = score(circuit, Evidence(candidate), quiet)
        for column in modes:
            if isinstance(leaves := circuit.columns[column], NumberLeaves):
                total += leaves.is_density(candidate[:, column]) * leaves.log_cell_width
        return total

    better = log_mass(marginal) > log_mass(heaviest) + 1e-9
    completed[rows] = np.where(better[:, None], marginal, heaviest)
    return completed


def surprise(circuit: Circuit, cells: FloatArray, runner: Runner) -> FloatArray:
    """Return -log of each observed cell's tail probability given the rest of its row."""
    tails, gaps = np.full(cells.shape, np.nan, order="F"), np.isnan(cells)
    columns = np.flatnonzero(~gaps.all(axis=0)).tolist()
    # Any observed value may stand in for a gap: that is cheaper than picking out rows of weights.
    asked = np.asfortranarray(np.where(gaps, np.fmin.reduce(cells, initial=np.inf), cells))

    def task(block: slice) -> None:
        found = passes.leaf_weights(circuit, Evidence(cells[block]), columns)
        for j, weights in zip(columns, found, strict=True):
            tails[block, j] = circuit.columns[j].tail_probability(asked[block, j], weights)

    runner.map(circuit, len(cells), task, circuit.n_leaves // 4)
    return np.where(gaps, np.nan, 0 - np.log(np.clip(tails, _LEAST_TAIL, 1)))
