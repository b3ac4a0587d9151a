"""The engine's passes over one block of evidence, and the map over blocks.

Rows that underflow may have spoilt are redone on the unrolled circuit, which cannot underflow.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import starts
from sumprod.engine.blocks import map_blocks, split
from sumprod.engine.choices import choose_tiles
from sumprod.engine.derivatives import new_derivatives
from sumprod.engine.expected import Readout, expect_tiles
from sumprod.engine.layout import Slots
from sumprod.engine.sampled import new_visits
from sumprod.engine.upward import score_tiles
from sumprod.engine.workspace import DOUBLE_FLOOR, lane_rows, new_workspace, take_rows
from sumprod.errors import SumprodError
from sumprod.queries.evidence import LANES, Evidence, translate

Result = TypeVar("Result")
_NUMBERS_A_BLOCK = 2**21
_LEAST_STEPS = 2**27  # A smaller block would spend much of its time in Python.
_MOST_STEPS = 2**31  # about a tenth of a second, so that Ctrl-C is heard
_ENOUGH_BLOCKS = 32


def map_rows(
    circuit: Circuit, n_rows: int, task: Callable[[slice], Result], workers: int, n_outputs: int = 0
) -> list[Result]:
    """Run `task` over blocks of whole tiles, small enough for `n_outputs` numbers a row.

    The blocks do not depend on `workers`, so neither does any digit of the results.
    """
    if 0 < n_rows <= LANES:
        return [task(slice(0, n_rows))]
    steps = len(circuit.weights) + 16 * circuit.n_leaves
    most = min(_NUMBERS_A_BLOCK // (len(circuit.columns) + n_outputs), _MOST_STEPS // steps, 8192)
    rows = min(max(n_rows // _ENOUGH_BLOCKS, _LEAST_STEPS // steps, 4 * LANES), most)
    return map_blocks(task, split(n_rows, max(-(-rows // LANES), 1) * LANES), workers)


def _safely(
    circuit: Circuit,
    evidence: Evidence,
    plan: str,
    run: Callable[[Circuit, tuple[Any, ...]], NDArray],
    floor: float = DOUBLE_FLOOR,
) -> tuple[FloatArray, NDArray]:
    """Return each row's log-value and whatever `run` gives, from the engine's common arguments."""
    leaves, cells, log_constant = translate(circuit, evidence)
    slots: Slots = getattr(circuit, plan)
    work = new_workspace(circuit.layers, leaves, slots, floor)
    found = lane_rows(len(cells), dtype=float)
    outputs = run(circuit, (circuit.layers, circuit.weights, leaves, slots, work, cells, found))
    log_values = found.ravel()[: len(log_constant)] + log_constant
    outputs = take_rows(outputs, len(log_values))
    spoilt = np.flatnonzero(np.isnan(log_values))
    if len(spoilt) and floor:
        redone = _safely(circuit.unrolled, evidence.rows(spoilt), plan, run, 0.0)
        log_values[spoilt], outputs[spoilt] = redone
    return log_values, outputs


def log_values(circuit: Circuit, evidence: Evidence, floor: float = DOUBLE_FLOOR) -> FloatArray:
    """Workspaces are kept for the next call, because with one row microseconds count."""
    leaves, cells, scores = translate(circuit, evidence)
    layers, slots = circuit.layers, circuit.upward_slots
    idle = circuit.cache.setdefault(f"workspaces {len(leaves.form)} {floor}", [])
    try:
        work = idle.pop()
    except IndexError:
        work = new_workspace(layers, leaves, slots, floor)
    found = np.empty((len(cells), LANES))
    score_tiles(layers, circuit.weights, leaves, slots, work, cells, found)
    if not (evidence.events or evidence.tilts):
        idle.append(work)
    scores += found.ravel()[: len(scores)]
    if floor and len(spoilt := np.isnan(scores).nonzero()[0]):
        scores[spoilt] = log_values(circuit.unrolled, evidence.rows(spoilt), 0.0)
    return scores


def _expect(
    circuit: Circuit,
    evidence: Evidence,
    lengths: Mapping[int, int],
    table: FloatArray,
    groups: IntArray | None = None,
) -> tuple[FloatArray, list[FloatArray]]:
    length = np.zeros(len(circuit.columns), np.int64)
    length[list(lengths)] = list(lengths.values())
    first_row = starts(length * _n_groups(groups))
    first_entry = starts(length * circuit.leaves_per_column)

    def run(circuit: Circuit, arguments: tuple[Any, ...]) -> FloatArray:
        column, first_leaf = circuit.terms.column, circuit.terms.first_leaf
        row = np.where(length[column], first_row[column] + (0 if len(table) else first_leaf), -1)
        if groups is not None:
            row += length[column] * groups[starts(circuit.leaves_per_column)[column] + first_leaf]
        offset = first_entry[column] + first_leaf * length[column]
        down = new_derivatives(circuit.upward_slots, float)
        outputs = lane_rows(len(arguments[-1]), first_row[-1], dtype=float)
        outputs.fill(0)
        arguments += (down, Readout(row, length[column], offset, table), outputs)
        expect_tiles(*arguments)
        return outputs

    found, outputs = _safely(circuit, evidence, "expected_slots", run)
    return found, [outputs[:, first_row[column] : first_row[column + 1]] for column in lengths]


def _n_groups(groups: IntArray | None) -> int:
    return 1 if groups is None else int(groups.max()) + 1


class Expectations:
    """Asks for E[table of a column's leaf | row], for each of these (n_leaves, length) tables.

    `groups` numbers all the circuit's leaves, one column after another. Each group's part of the
    expectation then comes apart from the others', in `length` outputs of its own.
    """

    def __init__(self, tables: Mapping[int, FloatArray], groups: IntArray | None = None) -> None:
        self.lengths = {column: table.shape[1] for column, table in tables.items()}
        self.n_outputs, self._groups = sum(self.lengths.values()) * _n_groups(groups), groups
        self._table = np.concatenate([*(tables[c].ravel() for c in sorted(tables)), [0.0]])

    def __call__(self, circuit: Circuit, evidence: Evidence) -> tuple[FloatArray, list[FloatArray]]:
        found, outputs = _expect(circuit, evidence, self.lengths, self._table, self._groups)
        require_possible(found)
        return found, outputs


def leaf_weights(
    circuit: Circuit, evidence: Evidence, columns: Sequence[int]
) -> Iterator[FloatArray]:
    """Yield each column's (n_rows, n_leaves) weights, given all evidence but the column's point."""
    lengths = {column: circuit.columns[column].n_leaves for column in columns}
    found = _expect(circuit, evidence, lengths, np.empty(0))[1]
    for column, log_weights in zip(columns, found, strict=True):
        if column in evidence.events:
            log_weights += circuit.columns[column].log_probability(evidence.events[column])
        top = log_weights.max(axis=1, keepdims=True)
        require_possible(top)
        log_weights -= top
        weights = np.exp(log_weights, out=log_weights)
        weights *= 1 / weights.sum(axis=1, keepdims=True)
        yield weights


def chosen_leaves(
    circuit: Circuit, evidence: Evidence, key: int, first_row: int, maximise: bool = False
) -> IntArray:
    """Return the (n_rows, n_columns) leaves of one induced tree a row, drawn or the heaviest."""

    def run(used: Circuit, arguments: tuple[Any, ...]) -> IntArray:
        *common, cells, found = arguments
        # A broadcast row needs only one upward pass.
        alike = evidence.cells.strides[0] == 0 and not evidence.tilts
        chosen = np.zeros((len(cells), len(used.columns), LANES), np.int64)
        own_key = key + (used is not circuit)  # Rows that are redone must not repeat a stream.
        common += [cells[:1] if alike else cells, found, new_visits(used.visit_start, float)]
        common += [maximise, own_key, first_row // LANES, used.terms.column, used.terms.first_leaf]
        common += [np.empty(0), chosen]
        choose_tiles(*common)
        if alike:
            found[1:] = found[0]
        return chosen

    found, chosen = _safely(circuit, evidence, "sampled_slots", run)
    require_possible(found)
    return chosen


def require_possible(log_values: FloatArray) -> None:
    if (log_values == -np.inf).any():
        raise SumprodError(
            "The condition is impossible under the model: its probability is 0, so nothing can be "
            "said given it. Widen it, or check it against the column ranges in the schema."
        )
