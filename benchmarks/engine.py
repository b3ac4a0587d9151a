"""Time the engine on one thread: dense layers beside sgemm, then each pass on three shapes.

python -m benchmarks.engine

Unset OPENBLAS_CORETYPE, if it is set, so that sgemm runs its fastest kernel.
"""

import timeit
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.peers import SEED
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.circuit.layers import LayerBuilder
from sumprod.engine.layout import Layers
from sumprod.engine.upward import score_tiles
from sumprod.engine.workspace import SINGLE_FLOOR, lane_rows, missing_tiles, new_workspace
from sumprod.fitting.weights import Sums
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import rows
from sumprod.queries.evidence import Evidence, translate

N_ROWS = 4096
SGEMM_SIZE = 2048
rng = np.random.default_rng(SEED)


class Sketch(LayerBuilder):
    """A builder that remembers the column of each leaf layer."""

    def __init__(self) -> None:
        super().__init__()
        self.terms: list[tuple[int, int]] = []

    def on(self, column: int, width: int) -> int:
        self.terms.append((self.leaf(width), column))
        return self.terms[-1][0]

    def circuit(self) -> Circuit:
        """Return it over binary columns, with random parameters."""
        layers: Layers = self.build()
        layer, column = np.array(self.terms).T.copy()
        n_leaves = np.bincount(column, layers.width[layer]).astype(int)
        leaves = tuple(LevelLeaves(rng.dirichlet([2, 2], n), -np.inf) for n in n_leaves)
        weights = Sums(layers).normalised(rng.exponential(size=layers.weight_start[-1]))
        return Circuit(layers, weights, new_terms(layers, layer, column), leaves)


def dense_stack(width: int, depth: int = 50) -> Circuit:
    sketch = Sketch()
    layer = sketch.on(0, width)
    for _ in range(depth):
        layer = sketch.sum(width, [layer])
    sketch.sum(1, [layer])
    return sketch.circuit()


def hidden_tree(n_columns: int = 100, n_states: int = 32) -> Circuit:
    sketch, below = Sketch(), [[] for _ in range(n_columns)]
    for column in reversed(range(n_columns)):
        inputs = [sketch.product([sketch.on(column, n_states), *below[column]])]
        below[rng.integers(max(column, 1))].append(sketch.sum(n_states if column else 1, inputs))
    return sketch.circuit()


def ragged_tree(n_columns: int = 100, n_nodes: int = 100_000) -> Circuit:
    """One unit a layer, as LearnSPN makes: random sums and products of two to four children."""
    sketch = Sketch()

    def grow(columns: np.ndarray, budget: float) -> int:
        n_children = rng.integers(2, 5)
        if len(columns) == 1:
            return sketch.on(columns[0], 1)
        if budget > 2 * n_children * len(columns):
            return sketch.sum(1, [halve(columns, budget / n_children) for _ in range(n_children)])
        return sketch.product([sketch.on(column, 1) for column in columns])

    def halve(columns: np.ndarray, budget: float) -> int:
        parts = np.split(rng.permutation(columns), [rng.integers(1, len(columns))])
        return sketch.product([grow(part, budget * len(part) / len(columns)) for part in parts])

    grow(np.arange(n_columns), 1.8 * n_nodes)
    return sketch.circuit()


def shared_children(n_columns: int = 24, width: int = 8) -> Circuit:
    """Every run of columns mixes all its splits in two, so most layers have many parents."""
    sketch = Sketch()
    runs = {(column, column + 1): sketch.on(column, width) for column in range(n_columns)}
    for length in range(2, n_columns + 1):
        for start, stop in ((start, start + length) for start in range(n_columns - length + 1)):
            splits = [(runs[start, cut], runs[cut, stop]) for cut in range(start + 1, stop)]
            runs[start, stop] = sketch.sum(width if length < n_columns else 1, splits)
    return sketch.circuit()


def seconds(function: Callable[[], object]) -> float:
    function()
    return min(timeit.repeat(function, number=1, repeat=3))


def dense_rate(width: int) -> float:
    """Return multiply-adds a second in single precision, as learning runs them."""
    circuit = dense_stack(width)
    layers, slots = circuit.layers, circuit.upward_slots
    leaves = translate(circuit, Evidence(np.zeros((1, 1)))).leaves
    leaves = leaves._replace(parameters=leaves.parameters.astype(np.float32))
    cells = missing_tiles(N_ROWS, 1, np.float32)
    work, found = (
        new_workspace(layers, leaves, slots, SINGLE_FLOOR),
        lane_rows(len(cells), dtype="f4"),
    )
    weights = circuit.weights.astype(np.float32)
    taken = seconds(lambda: score_tiles(layers, weights, leaves, slots, work, cells, found))
    return len(weights) * N_ROWS / taken


def pass_rates(circuit: Circuit) -> list[float]:
    """Return rows a second of scoring, imputing and sampling, in double precision."""
    cells = rng.choice([0, 1, np.nan], (N_ROWS // 2, len(circuit.columns)), p=[0.4, 0.4, 0.2])
    passes = (
        lambda: rows.score(circuit, Evidence(cells), rows.Runner()),
        lambda: rows.impute(circuit, cells, rows.Runner()),
        lambda: rows.sample(circuit, Evidence(cells), rng, rows.Runner()),
    )
    return [len(cells) / seconds(run) for run in passes]


def main() -> None:
    matrix = rng.random((SGEMM_SIZE, SGEMM_SIZE), np.float32)
    with threadpool_limits(1):
        sgemm = SGEMM_SIZE**3 / seconds(lambda: matrix @ matrix)
    print_header("dense layer, units", "10⁹ multiply-adds a second", "share of sgemm")
    for width in (8, 16, 32, 64, 128):
        rate = dense_rate(width)
        print_row(width, f"{rate / 1e9:.1f}", f"{rate / sgemm:.0%}")

    print()
    print_header("shape", "layers", "weights", "scored", "imputed", "completed by sampling")
    for build in (hidden_tree, ragged_tree, shared_children):
        circuit = build()
        sizes = len(circuit.layers.kind), len(circuit.weights), *pass_rates(circuit)
        print_row(build.__name__.replace("_", " "), *(f"{size:,.0f}" for size in sizes))
    print_summary(f"Rows a second, on one thread. sgemm: {sgemm / 1e9:.1f} (target: half of it).")


if __name__ == "__main__":
    main()
