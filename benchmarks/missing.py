"""Rerun the experiment of figure 5.5 in Trapp's thesis: learning from rows with missing cells.

python -m benchmarks.missing DATA [--peers PYTHON]

A share of the training rows lose half their cells, completely at random; the held-out rows are
whole. Sumprod sums the gaps out, as its default model and as the thesis's region graph for this
experiment. LearnSPN needs those rows deleted, or filled from their five nearest neighbours.
"""

from argparse import Namespace

import numpy as np

from benchmarks.harness.binary_sets import BINARY_SETS, load_binary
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
from benchmarks.harness.splits import complete, fitted_and_held_out
from benchmarks.harness.timing import Outcome, timed
from benchmarks.peers import SEED

SETS = ("nltcs", "plants", "dna")
SHARES = (0.2, 0.4, 0.6, 0.8)
THESIS_GRAPH = {"structure": "regions", "n_sums": 5, "n_leaves": 10, "n_partitions": 8, "depth": 1}
MODELS = {"sumprod": {}, "thesis's graph": THESIS_GRAPH}


def with_gaps(rows: np.ndarray, share: float) -> np.ndarray:
    """Blank half the cells in a share of the rows. A larger share keeps a smaller one's gaps."""
    rng = np.random.default_rng(SEED)
    n_rows, n_columns = rows.shape
    chosen = rng.permutation(n_rows) < share * n_rows
    halves = rng.permuted(np.tile(np.arange(n_columns) < n_columns // 2, (n_rows, 1)), axis=1)
    return np.where(chosen[:, None] & halves, np.nan, rows)


def fit_and_score(
    gappy: np.ndarray, held_out: np.ndarray, parameters: dict, options: Namespace
) -> float:
    return make_model(options, column_types="binary", **parameters).fit(gappy).score(held_out)


def after_neighbours(peers: Peers, gappy: np.ndarray, held_out: np.ndarray) -> Outcome:
    filled = peers.call("scikit.impute_bits", gappy)
    if filled.failure:
        return filled
    learned = peers.call("learnspn.score", filled.value, held_out)
    return learned._replace(seconds=filled.seconds + learned.seconds)


def main() -> None:
    parser = quality_parser(__doc__, BINARY_SETS, SETS, rows=3000)
    add_peers(parser, timeout=20)
    options = parser.parse_args()

    warm_up()
    print_setup("Mean log-likelihood (seconds to fit and score).", options)
    rivals = ("LearnSPN, rows deleted", "LearnSPN, k-NN")
    print_header("set", "rows with gaps", *MODELS, *rivals, "against both")
    margins = {label: [] for label in MODELS}
    with Peers(options) as peers:
        for name in options.sets:
            train, held_out = fitted_and_held_out(load_binary(options.data, name), options)
            for share in SHARES:
                gappy = with_gaps(train, share)
                ours = [
                    timed(fit_and_score, gappy, held_out, parameters, options)
                    for parameters in MODELS.values()
                ]
                theirs = [
                    peers.call("learnspn.score", complete(gappy), held_out),
                    after_neighbours(peers, gappy, held_out),
                ]
                for label, outcome in zip(MODELS, ours, strict=True):
                    margins[label].append(lead(outcome.value, (peer.value for peer in theirs)))
                print_row(
                    name,
                    f"{share:.0%}",
                    *(outcome.cell(2) for outcome in (*ours, *theirs)),
                    " / ".join(verdict(margins[label][-1]) for label in MODELS),
                )
    counts = "; ".join(f"{label}, {tally(margins[label])}" for label in MODELS)
    print_summary(f"Against the better LearnSPN that finished: {counts}.", peers=peers.versions)


if __name__ == "__main__":
    main()
