"""LearnSPN on the binary sets: beside the thesis's figures, and timed against DeeProb-kit's.

python -m benchmarks.learnspn DATA [--peers PYTHON] [--timed nltcs,plants] [--set max_iter=5]

Seconds are CPU seconds on one thread. Scoring is of all held-out rows, the best of three.
"""

from argparse import Namespace
from typing import NamedTuple

import numpy as np

from benchmarks.harness.binary_sets import BINARY_SETS, load_binary, read_published
from benchmarks.harness.options import add_peers, add_published, quality_parser
from benchmarks.harness.remote import Peers
from benchmarks.harness.report import print_header, print_row, print_setup, print_summary
from benchmarks.harness.splits import fitted_and_held_out
from benchmarks.harness.timing import cpu_timed
from benchmarks.peers import SEED
from sumprod import LearnSPN

TIMED = "nltcs,plants,dna"
PEER_LEAVES = {"plain": "mle", "Chow-Liu": "binary-clt"}


class Measured(NamedTuple):
    score: float
    fit_seconds: float
    score_seconds: float


def measure(train: np.ndarray, held_out: np.ndarray, options: Namespace) -> Measured:
    model = LearnSPN(column_types="binary", random_state=SEED, n_jobs=1, progress=False)
    fit = cpu_timed(model.set_params(**dict(options.settings)).fit, train)
    scorings = [cpu_timed(model.score, held_out) for _ in range(3)]
    return Measured(scorings[0].value, fit.seconds, min(each.seconds for each in scorings))


def main() -> None:
    parser = quality_parser(__doc__, BINARY_SETS)
    parser.add_argument("--timed", default=TIMED, metavar="A,B", help="the sets that the peer runs")
    add_peers(parser, timeout=600)
    add_published(parser)
    options = parser.parse_args()
    thesis = read_published(options)["learnspn"]
    tables = {n: fitted_and_held_out(load_binary(options.data, n), options) for n in options.sets}
    measure(*(rows[:500] for rows in tables[options.sets[0]]), options)  # Compile first.

    print_setup("Mean log-likelihood of LearnSPN.", options)
    print_header("set", "sumprod", "thesis", "seconds to fit")
    ours = {}
    for name, parts in tables.items():
        ours[name] = found = measure(*parts, options)
        print_row(name, f"{found.score:.3f}", f"{thesis[name]:.2f}", f"{found.fit_seconds:.2f}")
    near = sum(found.score >= 1.01 * thesis[name] for name, found in ours.items())
    above = sum(found.score > thesis[name] for name, found in ours.items())

    print()
    times = ("seconds to fit", "times ours", "ms to score", "times ours")
    print_header("set", "DeeProb-kit's leaves", "log-likelihood", *times)
    with Peers(options) as peers:
        for name in (name for name in options.timed.split(",") if name in tables):
            for label, leaves in PEER_LEAVES.items():
                outcome = peers.call("learnspn.measure", *tables[name], leaves)
                if outcome.failure:
                    print_row(name, label, outcome.failure, *[""] * len(times))
                    continue
                score, fit, scoring = outcome.value
                fits = f"{fit:.1f}", f"{fit / ours[name].fit_seconds:.1f}"
                scores = f"{1000 * scoring:.0f}", f"{scoring / ours[name].score_seconds:.0f}"
                print_row(name, label, f"{score:.2f}", *fits, *scores)
    print_summary(
        f"Within 1% of the thesis or better on {near} of {len(ours)} (target: 15 of 20);",
        f"better on {above}. Targets against DeeProb-kit: fit 5 times, score 50 times quicker.",
        peers=peers.versions,
    )


if __name__ == "__main__":
    main()
