"""Hide a fifth of the cells of real tables and compare how well each method fills them.

python -m benchmarks.imputation DATA [--peers PYTHON] [--gaps dependent]

Every method is fitted on the same gappy table. The error is the mean over columns of the RMSE over
the column's standard deviation, for numbers, or the error rate, for levels. Every method's
fills of integer columns are rounded. Lace is given the better of its own
imputations and the means of its draws. Intervals include both ends, so ties raise their coverage.
"""

from argparse import Namespace

import numpy as np
from scipy.stats import rankdata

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
from benchmarks.harness.splits import divide, fitted_and_scored
from benchmarks.harness.tables import FILES, Table, load_table
from benchmarks.harness.timing import Outcome, timed
from benchmarks.peers import SEED
from sumprod import BayesianSPN

SETS = [name for name in FILES if name not in ("protein", "pima", "wdbc")]
HIDDEN = 0.2
TREES, TREE_ROUNDS, MICE_ROUNDS, LACE_ITERATIONS = 30, 10, 4, 400  # 10 is scikit-learn's default
PEERS = {
    "ridge": ("scikit.impute_ridge",),
    "extra trees": ("scikit.impute_trees", TREES, TREE_ROUNDS),
    "miceforest": ("mice.impute", MICE_ROUNDS),
    "Lace": ("crosscat.impute", LACE_ITERATIONS),
}


def hide(cells: np.ndarray, gaps: str) -> np.ndarray:
    """Return which cells to hide, a fifth of those observed.

    For dependent gaps a quarter of the columns stay whole, and a cell of any other is hidden with
    a chance that rises with its row's rank in one of those: missing at random, but not completely.
    """
    rng = np.random.default_rng(SEED)
    n_rows, n_columns = cells.shape
    chance = np.full(cells.shape, HIDDEN)
    if gaps == "dependent":
        whole = rng.permutation(np.flatnonzero(~np.isnan(cells).any(axis=0)))
        whole = whole[: max(1, n_columns // 4)]
        ranks = rankdata(cells[:, rng.choice(whole, n_columns)], axis=0) / n_rows
        chance = ranks**2 / np.mean(ranks**2, axis=0) * HIDDEN / (1 - len(whole) / n_columns)
        chance[:, whole] = 0
    return (rng.random(cells.shape) < chance) & ~np.isnan(cells)


def error(filled: np.ndarray, truth: Table, scored: np.ndarray) -> float:
    """Return the error of a filled table, or the lowest error of a stack of them."""
    if filled.ndim == 3:
        return min(error(table, truth, scored) for table in filled)
    errors, filled = [], np.where(truth.of_kind("integer"), np.rint(filled), filled)
    for j in np.flatnonzero(scored.any(axis=0)):
        misses = (filled[:, j] - truth.cells[:, j])[scored[:, j]]
        if truth.n_levels[j]:
            errors.append(np.mean(misses != 0))
        elif spread := np.nanstd(truth.cells[:, j]):
            errors.append(np.sqrt(np.mean(misses**2)) / spread)
    return float(np.mean(errors))


def covered(
    model: BayesianSPN, gappy: np.ndarray, truth: Table, scored: np.ndarray, kind: str
) -> list[bool]:
    """Return whether each scored cell of this kind lies in its central 90% interval."""
    inside, names = [], list(truth.kinds)
    for j in np.flatnonzero(truth.of_kind(kind) & scored.any(axis=0)):
        rows, values = truth.frame(gappy[scored[:, j]]), truth.cells[scored[:, j], j]
        ends = model.distribution(names[j], given=rows).quantile([0.05, 0.95])
        low, high = np.asarray(ends, float).T
        inside += ((low <= values) & (values <= high)).tolist()
    return inside


def percent(flags: list[bool]) -> str:
    return f"{np.mean(flags):.1%}" if flags else "-"


def compare(
    truth: Table, n_scored: int, peers: Peers, options: Namespace
) -> tuple[Outcome, dict[str, Outcome], list[bool], list[bool]]:
    """Return sumprod's error, the peers' errors, and which reals and integers were covered."""
    hidden = hide(truth.cells, options.gaps)
    gappy = np.where(hidden, np.nan, truth.cells)
    scored = hidden & (np.arange(len(hidden)) < n_scored)[:, None]

    def measure(filled: np.ndarray) -> float:
        return error(np.asarray(filled, float), truth, scored)

    model, frame = make_model(options, column_types=truth.kinds), truth.frame(gappy)
    ours = timed(lambda: model.fit(frame).impute(frame)).then(measure)
    theirs = {
        label: peers.call(function, gappy, truth.n_levels, *settings).then(measure)
        for label, (function, *settings) in PEERS.items()
    }
    reals, integers = (covered(model, gappy, truth, scored, kind) for kind in ("real", "integer"))
    return ours, theirs, reals, integers


def main() -> None:
    parser = quality_parser(__doc__, FILES, SETS, rows=2000)
    parser.add_argument("--gaps", choices=["random", "dependent"], default="random")
    add_peers(parser, timeout=40)
    options = parser.parse_args()

    warm_up()
    print_setup(
        f"Error (seconds to fit and fill) with {HIDDEN:.0%} of cells hidden, {options.gaps} gaps. "
        f"{TREE_ROUNDS} rounds of {TREES} extra trees; {MICE_ROUNDS} of miceforest; "
        f"{LACE_ITERATIONS} Lace iterations.",
        options,
    )
    coverages = ("reals covered", "integers covered")
    print_header("table", "shape", "sumprod", *PEERS, "error", "half the time", *coverages)
    errors, speeds, all_reals, all_integers = [], [], [], []
    with Peers(options) as peers:
        for name in options.sets:
            table = load_table(options.data, name)
            cells, n_scored = fitted_and_scored(divide(table.cells), options)
            ours, theirs, reals, integers = compare(
                table._replace(cells=cells), n_scored, peers, options
            )
            forests = (theirs["extra trees"], theirs["miceforest"])
            errors.append(lead(-ours.value, (-peer.value for peer in theirs.values())))
            speeds.append(lead(-ours.seconds, (-peer.seconds / 2 for peer in forests)))
            all_reals += reals
            all_integers += integers
            print_row(
                name,
                "{} x {}".format(*cells.shape),
                *(outcome.cell() for outcome in (ours, *theirs.values())),
                verdict(errors[-1]),
                verdict(speeds[-1]),
                percent(reals),
                percent(integers),
            )
    print_summary(
        f"Error against the best peer that finished: {tally(errors)} (target: 70% won).",
        f"Half the time of the quicker forest: {tally(speeds)}.",
        f"90% intervals cover {percent(all_reals + all_integers)} of hidden numbers "
        f"(target: 87-93%): {percent(all_reals)} of reals, {percent(all_integers)} of integers.",
        peers=peers.versions,
    )


if __name__ == "__main__":
    main()
