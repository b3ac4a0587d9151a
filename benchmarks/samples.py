"""Compare how real each method's samples look, and how often they copy a training row.

python -m benchmarks.samples DATA [--peers PYTHON]

Boosted trees try to tell samples from as many held-out real rows; an AUROC of 0.5 means that they
cannot. All samples are first rounded to the decimals of their column. A near copy is as close to a
training row as the closest 5% of held-out rows are. Rows with gaps are left out: arfpy takes none.
"""

from argparse import Namespace
from functools import partial

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KDTree
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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
from benchmarks.harness.tables import FILES, Table, load_table
from benchmarks.harness.timing import Outcome, timed
from benchmarks.peers import SEED

SETS = ("penguins", "titanic", "mpg", "bank", "adult", "diamonds", "california", "abalone")
METHODS = ("sumprod", "Lace", "arfpy")
LACE_ITERATIONS = 400
N_SAMPLES = 1500
NEAR = 0.05


def rounded_like(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Round each column to the fewest decimals that keep all its training values."""
    rows = np.array(rows, float)
    for j, column in enumerate(train.T):
        decimals = next((d for d in range(12) if (column.round(d) == column).all()), 12)
        rows[:, j] = rows[:, j].round(decimals)
    return rows


def detector_area(real: np.ndarray, drawn: np.ndarray, n_levels: np.ndarray) -> float:
    """Return the cross-validated AUROC of boosted trees that tell `drawn` from `real`."""
    detector = HistGradientBoostingClassifier(categorical_features=n_levels > 0, random_state=SEED)
    folds = StratifiedKFold(3, shuffle=True, random_state=SEED)
    rows, labels = np.concatenate([real, drawn]), np.repeat([0, 1], [len(real), len(drawn)])
    return cross_val_score(detector, rows, labels, cv=folds, scoring="roc_auc").mean()


def copy_shares(train: Table, held_out: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the shares of `rows` that are exact copies, and near copies, of training rows."""
    space = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), train.n_levels > 0),
        remainder=StandardScaler(),
    )
    tree = KDTree(space.fit_transform(train.cells))
    distances, usual = (tree.query(space.transform(part))[0] for part in (rows, held_out))
    return np.array([np.mean(distances < 1e-9), np.mean(distances <= np.quantile(usual, NEAR))])


def draw(train: Table, n_samples: int, peers: Peers, options: Namespace) -> list[Outcome]:
    """Return the samples of each of METHODS."""
    model, frame = make_model(options, column_types=train.kinds), train.frame(train.cells)
    outcomes = [
        timed(lambda: model.fit(frame).sample(n_samples, random_state=SEED)),
        peers.call("crosscat.sample", train.cells, train.n_levels, n_samples, LACE_ITERATIONS),
        peers.call("forests.sample", train.cells, train.n_levels, n_samples),
    ]
    return [outcome.then(partial(rounded_like, train.cells)) for outcome in outcomes]


def shares_cell(shares: Outcome) -> str:
    return shares.failure or "{:.1%} / {:.1%}".format(*shares.value)


def main() -> None:
    parser = quality_parser(__doc__, FILES, SETS, rows=1500)
    add_peers(parser, timeout=40)
    options = parser.parse_args()

    warm_up()
    print_setup(
        f"Detector AUROC (seconds to fit and sample) on at most {N_SAMPLES:,} samples, then exact "
        f"/ near copies of training rows. {LACE_ITERATIONS} Lace iterations.",
        options,
    )
    copiers = (f"{name} copies" for name in ("held-out", *METHODS))
    print_header("table", "shape", *METHODS, "detector", *copiers)
    margins, no_more = [], []
    with Peers(options) as peers:
        for name in options.sets:
            table = load_table(options.data, name)
            parts = tuple(map(complete, divide(table.cells)))
            cells, held_out = fitted_and_held_out(parts, options)
            train, held_out = table._replace(cells=cells), held_out[:N_SAMPLES]
            drawn = draw(train, len(held_out), peers, options)
            detect = partial(detector_area, held_out, n_levels=train.n_levels)
            areas = [rows.then(detect) for rows in drawn]
            count = partial(copy_shares, train, held_out)
            copies = [rows.then(count) for rows in (Outcome(held_out), *drawn)]
            ours, *theirs = (-abs(area.value - 0.5) for area in areas)
            margins.append(lead(ours, theirs))
            no_more.append(copies[1].value <= copies[0].value)
            print_row(
                name,
                "{} x {}".format(*cells.shape),
                *(area.cell() for area in areas),
                verdict(margins[-1]),
                *map(shares_cell, copies),
            )
    exact, near = np.sum(no_more, axis=0)
    print_summary(
        f"AUROC nearer to 0.5 than each peer that finished: {tally(margins)} (target: all).",
        f"Of {len(no_more)} tables, sumprod has no more exact copies than held-out rows on "
        f"{exact}, and no more near copies on {near} (target: all).",
        peers=peers.versions,
    )


if __name__ == "__main__":
    main()
