"""One random region graph in sumprod, cirkit, SPFlow and DeeProb-kit: CPU time on one thread."""

import math
import os
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness.binary_sets import load_binary
from benchmarks.harness.options import add_peers, add_sets, data_parser
from benchmarks.harness.remote import Peers
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.peers.pace import BATCHES, N_SAMPLES, Shape, least_seconds
from sumprod import RandomSPN

CASES = {
    "plants": ("plants", Shape(2, 8, 10)),
    "plants-distinct": ("plants", Shape(2, 8, 10)),  # sumprod merges equal rows; here it cannot.
    "baudio": ("baudio", Shape(2, 8, 10)),
    "wide": ("baudio", Shape(2, 2, 64)),
    "narrow": ("baudio", Shape(6, 8, 2)),
}
PEERS = {"cirkit": "cirkit", "SPFlow": "spflow", "DeeProb-kit": "deeprob"}
EXTRA_EPOCHS = 3


def pace(rows: np.ndarray, shape: Shape) -> tuple[float, ...]:
    """Time the public methods. An epoch is the difference between a longer and a shorter fit."""
    new_model = partial(
        RandomSPN,
        shape.depth,
        n_repetitions=shape.n_repetitions,
        n_sums=shape.n_units,
        n_leaves=shape.n_units,
        optimizer="adam",
        tol=0,
        validation_fraction=0,
        random_state=0,
        n_jobs=1,
    )

    def fit_seconds(size: int, n_epochs: int) -> float:
        return least_seconds(partial(new_model(batch_size=size, max_iter=n_epochs).fit, rows))

    size = max(size for size in BATCHES if 2 * size <= len(rows))
    epoch = (fit_seconds(size, 1 + EXTRA_EPOCHS) - fit_seconds(size, 1)) / EXTRA_EPOCHS
    model = new_model(max_iter=2).fit(rows)
    return (
        epoch / len(rows),
        least_seconds(partial(model.score_samples, rows)) / len(rows),
        least_seconds(partial(model.score_samples, rows[:1]), 200),
        least_seconds(partial(model.sample, N_SAMPLES)),
    )


def cells(seconds: tuple[float, ...], n_rows: int) -> list[str]:
    training, scoring, one_row, samples = seconds
    drawn = "-" if math.isnan(samples) else f"{samples * 1e3:,.0f}"
    return [f"{training * n_rows:.3f}", f"{1 / scoring:,.0f}", f"{one_row * 1e6:,.0f}", drawn]


def main() -> None:
    parser = data_parser(__doc__)
    add_sets(parser, CASES)
    add_peers(parser, timeout=900)
    options = parser.parse_args()
    # PyTorch is up to twice as quick if the allocator keeps its large blocks.
    os.environ.update(MALLOC_TRIM_THRESHOLD_=str(2**33), MALLOC_MMAP_THRESHOLD_=str(2**33))
    print_header("case", "library", "s an epoch", "rows scored a s", "one row, µs", "samples, ms")
    with Peers(options) as peers, threadpool_limits(1):
        for case in options.sets:
            name, shape = CASES[case]
            rows = load_binary(options.data, name)[0]
            if case.endswith("distinct"):
                rows = np.random.default_rng(0).permutation(np.unique(rows, axis=0))
            ours, theirs = pace(rows, shape), [np.full(4, np.nan)]
            print_row(case, "sumprod", *cells(ours, len(rows)))
            for library, function in PEERS.items():
                found = peers.call(f"circuits.{function}", rows, tuple(shape))
                theirs += [] if found.failure else [found.value]
                shown = [found.failure] * 4 if found.failure else cells(found.value, len(rows))
                print_row("", library, *shown)
            leads = np.fmin.reduce(theirs) / ours
            print_row("", "**lead**", *("-" if np.isnan(x) else f"{x:.1f}x" for x in leads))
        print_summary("The lead is over the quickest peer.", peers=peers.versions)


if __name__ == "__main__":
    main()
