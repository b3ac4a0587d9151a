"""Time one whole Gibbs sweep of one chain at the thesis's shapes, against its published times.

python -m benchmarks.sweeps DATA

A sweep draws weights and leaves, an induced tree for each row of train + valid, and the scopes,
under the thesis's priors. The thesis's times are from an i7-6900K, so the hardware differs.
"""

import numpy as np

from benchmarks.harness.binary_sets import BINARY_SETS, load_binary, published_shape, read_published
from benchmarks.harness.options import add_published, add_sets, data_parser
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.timing import timed
from benchmarks.peers import SEED, THREADS
from sumprod.bayes.shapes import Regions
from sumprod.bayes.start import seeded
from sumprod.bayes.sweep import Moves, sweep
from sumprod.estimators.training import read_training
from sumprod.fitting.rows import training_rows
from sumprod.leaves.prior import LeafPrior

WARM_SWEEPS, TIMED_SWEEPS = 10, 20
CONCENTRATION, SCOPE_CONCENTRATION = 1.0, 10.0


def sweep_seconds(table: np.ndarray, shape: Regions) -> float:
    """Return the median time of a sweep."""
    _, cells, weights, domains = read_training(table, None, "binary", False, True, THREADS)
    prior, rng = LeafPrior(domains, thesis=True), np.random.default_rng(SEED)
    rows, _ = training_rows(prior, cells, weights, rng)
    built = shape.build_at_random(len(domains), SCOPE_CONCENTRATION, rng)
    state, seconds = seeded(*built, prior, rows, CONCENTRATION, rng), []
    for _ in range(WARM_SWEEPS + TIMED_SWEEPS):
        outcome = timed(sweep, state, prior, rows, Moves(SCOPE_CONCENTRATION), rng, THREADS)
        state = outcome.value[0]
        seconds.append(outcome.seconds)
    return float(np.median(seconds[WARM_SWEEPS:]))


def main() -> None:
    parser = data_parser(__doc__)
    add_sets(parser, BINARY_SETS)
    add_published(parser)
    options = parser.parse_args()

    published, ratios = read_published(options), []
    print_header("set", "sumprod, ms", "thesis, ms", "ratio")
    for name in options.sets:
        train, valid, _ = load_binary(options.data, name)
        shape = Regions(**published_shape(published.loc[name]))
        ours, theirs = (
            sweep_seconds(np.vstack([train, valid]), shape),
            published.sweep_seconds[name],
        )
        ratios.append(theirs / ours)
        print_row(name, f"{ours * 1e3:.1f}", f"{theirs * 1e3:,.0f}", f"{ratios[-1]:,.0f}")
    print_summary(f"Geometric mean: {np.exp(np.log(ratios).mean()):,.0f}x (target: 500x).")


if __name__ == "__main__":
    main()
