"""Rank the odd rows of the anomaly sets, fitted without labels, and compare the AUROC.

python -m benchmarks.outliers DATA [--peers PYTHON]

Each method scores the rows that it was fitted on. The peers have scikit-learn's default settings.
The labels serve only to share the anomalies evenly among the splits, and to measure.
"""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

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
from benchmarks.harness.splits import Parts, divide, fitted_and_scored, shuffled
from benchmarks.harness.timing import Outcome, timed

SETS = ("cardio", "glass", "letter", "pendigits", "satimage-2", "shuttle", "vowels", "wbc")
PEERS = {
    "IsolationForest": "scikit.isolation_forest",
    "LocalOutlierFactor": "scikit.local_outlier_factor",
}


def load_anomalies(folder: Path, name: str) -> Parts:
    """Return train, valid and test rows with the label last, each with its share of anomalies."""
    rows = pd.read_csv(folder / "anomaly" / f"{name}.csv.gz").to_numpy(float)
    by_label = (divide(rows[rows[:, -1] == label]) for label in (0, 1))
    return tuple(shuffled(np.concatenate(part)) for part in zip(*by_label, strict=True))


def our_scores(cells: np.ndarray, options: Namespace) -> np.ndarray:
    return make_model(options).fit(cells).outlier_scores(cells)


def compare(
    cells: np.ndarray, labels: np.ndarray, peers: Peers, options: Namespace
) -> list[Outcome]:
    """Return the AUROC of sumprod, then of each peer, on the first rows, which have `labels`."""
    outcomes = [timed(our_scores, cells, options)]
    outcomes += [peers.call(function, cells) for function in PEERS.values()]
    return [
        outcome.then(lambda scores: roc_auc_score(labels, scores[: len(labels)]))
        for outcome in outcomes
    ]


def main() -> None:
    parser = quality_parser(__doc__, SETS, rows=7000)
    add_peers(parser, timeout=20)
    options = parser.parse_args()

    warm_up()
    print_setup("AUROC (seconds to fit and score).", options)
    print_header("set", "shape", "anomalies scored", "sumprod", *PEERS, "both peers")
    areas, margins = [], []
    with Peers(options) as peers:
        for name in options.sets:
            rows, n_scored = fitted_and_scored(load_anomalies(options.data, name), options)
            cells, labels = rows[:, :-1], rows[:n_scored, -1]
            outcomes = compare(cells, labels, peers, options)
            areas.append([outcome.value for outcome in outcomes])
            margins.append(lead(areas[-1][0], areas[-1][1:]))
            print_row(
                name,
                "{} x {}".format(*cells.shape),
                f"{labels.sum():.0f} of {n_scored}",
                *(outcome.cell() for outcome in outcomes),
                verdict(margins[-1]),
            )
    means = np.mean(areas, axis=0)
    overall = verdict(means[0] - means[1:].max())
    print_row("mean", "", "", *("-" if np.isnan(m) else f"{m:.3f}" for m in means), overall)
    print_summary(
        f"Mean AUROC against both peers' means: {overall} (target: win).",
        f"Set by set, against the better peer: {tally(margins)}.",
        peers=peers.versions,
    )


if __name__ == "__main__":
    main()
