"""Compare held-out log-densities on the numeric columns of real tables.

python -m benchmarks.density DATA [--peers PYTHON]

Every method gets the same complete rows, dequantised and standardised. scikit-learn's mixtures have
full covariances. Lace is scored at several points of one run; sumprod must reach the best of those
scores in a tenth of the time that Lace took to get there.
"""

import numpy as np

from benchmarks.harness.models import make_model, warm_up
from benchmarks.harness.options import add_peers, quality_parser
from benchmarks.harness.remote import Peers
from benchmarks.harness.report import (
    lead,
    print_header,
    print_row,
    print_setup,
    print_summary,
    tally,
    verdict,
)
from benchmarks.harness.splits import complete, divide, fitted_and_held_out
from benchmarks.harness.tables import FILES, load_table
from benchmarks.harness.timing import Outcome, timed
from benchmarks.peers import SEED

SETS = "abalone airfoil california concrete diamonds pima power protein wdbc wine"
EFFORTS = (0.1, 0.3, 1.0)
LACE_ITERATIONS = (20, 100, 400)
MIXTURES = {"mixture": "scikit.score_mixture", "DP mixture": "scikit.score_dp_mixture"}
HELD_OUT_ROWS = 3000


def dequantise(train: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
    """Spread each value evenly over its column's median gap between values, and standardise."""
    rng = np.random.default_rng(SEED)
    steps = np.array([np.median(np.diff(np.unique(column))) for column in train.T])
    centre, spread = train.mean(axis=0), train.std(axis=0)
    return [
        (rows + steps * rng.uniform(-0.5, 0.5, rows.shape) - centre) / spread
        for rows in (train, held_out)
    ]


def lace_path(peers: Peers, train: np.ndarray, held_out: np.ndarray) -> list[Outcome]:
    run = peers.call("crosscat.score_path", train, held_out, LACE_ITERATIONS)
    return [run] * len(LACE_ITERATIONS) if run.failure else [Outcome(*stop) for stop in run.value]


def lead_in_a_tenth(ours: list[Outcome], lace: list[Outcome]) -> float:
    """Return the lead over Lace's best score of our best fit that took a tenth of its time."""
    best = max(lace, key=lambda stop: stop.value)
    in_time = [fit.value for fit in ours if fit.seconds <= best.seconds / 10]
    return lead(max(in_time, default=-np.inf), [best.value])


def main() -> None:
    parser = quality_parser(__doc__, FILES, SETS.split(), rows=2000)
    add_peers(parser, timeout=45)
    options = parser.parse_args()

    warm_up()
    print_setup(f"Mean log-density (seconds) of at most {HELD_OUT_ROWS:,} held-out rows.", options)
    print_header(
        *("table", "shape"),
        *(f"effort {effort:g}" for effort in EFFORTS),
        *MIXTURES,
        *(f"Lace, {iterations}" for iterations in LACE_ITERATIONS),
        *("both mixtures", "Lace's best", "in a tenth of the time"),
    )
    over_mixtures, over_lace, in_a_tenth = [], [], []
    with Peers(options) as peers:
        for name in options.sets:
            table = load_table(options.data, name)
            parts = divide(table.cells[:, table.n_levels == 0])
            train, held_out = fitted_and_held_out(tuple(map(complete, parts)), options)
            train, held_out = dequantise(train, held_out[:HELD_OUT_ROWS])
            ours = []
            for effort in EFFORTS:
                model = make_model(options, effort=effort, column_types="real")
                seconds = timed(model.fit, train).seconds
                ours.append(Outcome(model.score(held_out), seconds))
            mixtures = [peers.call(function, train, held_out) for function in MIXTURES.values()]
            lace = lace_path(peers, train, held_out)
            over_mixtures.append(lead(ours[-1].value, (peer.value for peer in mixtures)))
            over_lace.append(lead(ours[-1].value, (stop.value for stop in lace)))
            in_a_tenth.append(lead_in_a_tenth(ours, lace))
            print_row(
                name,
                "{} x {}".format(*train.shape),
                *(outcome.cell(2) for outcome in (*ours, *mixtures, *lace)),
                *(verdict(margins[-1]) for margins in (over_mixtures, over_lace, in_a_tenth)),
            )
    print_summary(
        f"Effort 1 against the better mixture: {tally(over_mixtures)} (target: 80% won).",
        f"Effort 1 against Lace's best: {tally(over_lace)}.",
        f"Lace's best in a tenth of its time, at any effort: {tally(in_a_tenth)} (target: all).",
        peers=peers.versions,
    )


if __name__ == "__main__":
    main()
