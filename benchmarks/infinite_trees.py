"""Infinite sum-product trees: the thesis's table 5.1, a wide table, and the paper's figure 2.

python -m benchmarks.infinite_trees DATA [--parts table wide defaults limit] [--figure FILE]

Times are CPU seconds on one thread.
"""

import argparse
import resource
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.mixture import BayesianGaussianMixture
from sklearn.model_selection import KFold

from benchmarks.harness.binary_sets import load_binary
from benchmarks.harness.models import synthetic_table
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.splits import divide, shuffled
from benchmarks.harness.tables import load_table
from benchmarks.harness.timing import cpu_timed
from benchmarks.peers import SEED
from sumprod import BayesianSPN, InfiniteGMM, InfiniteSPT
from sumprod.nonparametric.fit import MAX_CELLS

# The file, its columns, and the published scores of the infinite GMM and the infinite SPT.
SMALL_SETS = {
    "Old Faithful": ("small/faithful.csv", slice(2), -1.737, -1.700),
    "chemical diabetes": ("small/chemical_diabetes.csv", ["ga", "ina", "sspg"], -3.022, -2.879),
    "iris": ("classification/iris.csv", slice(4), -3.943, -3.744),
}
LEAVES = ("normal-inverse-gamma", "normal-normal")
COMMON = {"random_state": SEED, "n_jobs": 1, "progress": False}
# Plain axes have no point masses, so every score is a density, as the paper's are.
AS_PAPER = COMMON | {"n_chains": 1, "n_sweeps": 1000, "leaf_prior": "plain", "column_types": "real"}
WIDE_ROWS, WIDE_SWEEPS = 2000, 100


def load_small(folder: Path, name: str) -> pd.DataFrame:
    file, columns, *_ = SMALL_SETS[name]
    table = pd.read_csv(folder / file)
    return table[table.columns[columns] if isinstance(columns, slice) else columns].astype(float)


def our_scores(model, leaves: str, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    return model(leaves, **AS_PAPER).fit(train).score_samples(test)


def scikit_scores(covariance: str, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Score the fitted components as a mixture; the class's own score is a lower bound."""
    fitted = BayesianGaussianMixture(
        n_components=10, covariance_type=covariance, max_iter=1000, random_state=SEED
    ).fit(train)
    components = zip(fitted.means_, fitted.covariances_, strict=True)
    densities = [stats.multivariate_normal(*component).pdf(test) for component in components]
    return np.log(fitted.weights_ @ densities)


def cross_validate(scores, cells: np.ndarray) -> list[np.ndarray]:
    folds = KFold(10, shuffle=True, random_state=SEED).split(cells)
    return [scores(cells[train], cells[test]) for train, test in folds]


def table_5_1(folder: Path) -> None:
    print_header(
        *("set", "leaves", "infinite GMM", "infinite SPT", "Mann-Whitney p", "paired p"),
        *("paper's GMM", "paper's SPT", "scikit-learn, diagonal", "scikit-learn, full"),
    )
    seconds = 0.0
    for name, (_, _, *published) in SMALL_SETS.items():
        cells = stats.zscore(load_small(folder, name).to_numpy())
        peers = [cross_validate(partial(scikit_scores, kind), cells) for kind in ("diag", "full")]
        for leaves in LEAVES:
            runs = [
                cpu_timed(cross_validate, partial(our_scores, model, leaves), cells)
                for model in (InfiniteGMM, InfiniteSPT)
            ]
            seconds += sum(run.seconds for run in runs)
            rows = [np.concatenate(run.value) for run in runs]
            fold_means = [[fold.mean() for fold in run.value] for run in runs]
            tests = stats.mannwhitneyu(*fold_means), stats.wilcoxon(*rows)
            others = [*published, *(np.concatenate(peer).mean() for peer in peers)]
            print_row(
                *(name, leaves, *(f"{own.mean():.3f}" for own in rows)),
                *(f"{test.pvalue:.2g}" for test in tests),
                *(f"{score:.3f}" for score in others),
            )
    print(f"\nThe 120 fits of 1,000 sweeps and their scores took {seconds:.0f} s.\n")


def independent_score(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Give each column an infinite mixture of its own."""
    model = InfiniteGMM(n_chains=1, n_sweeps=20, **COMMON)
    return sum(model.fit(train[[name]]).score(test[[name]]) for name in train)


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def wide(folder: Path) -> None:
    mixed = synthetic_table(2 * WIDE_ROWS, 100)
    tables = {"synthetic, mixed kinds": (mixed[:WIDE_ROWS], mixed[WIDE_ROWS:])}
    for name in ("baudio", "jester"):
        train, _, test = load_binary(folder, name)
        tables[name] = pd.DataFrame(shuffled(train)[:WIDE_ROWS]), pd.DataFrame(test)
    print_header("table", "model", "score", "seconds", "chains", "leaves a tree", "peak MB so far")
    for name, (train, test) in tables.items():
        print_row(name, "independent columns", f"{independent_score(train, test):.2f}", *[""] * 4)
        for model in (InfiniteGMM, InfiniteSPT):
            fitted, seconds, _ = cpu_timed(model(n_sweeps=WIDE_SWEEPS, **COMMON).fit, train)
            sizes = fitted.traces_.shape[1], fitted.draws_["leaves"].mean(), peak_mb()
            score = f"{fitted.score(test):.2f}"
            print_row(name, model.__name__, score, *(f"{x:,.0f}" for x in (seconds, *sizes)))
    print()


def defaults(folder: Path) -> None:
    print_header(
        "table", "rows x columns", "model", "score", "seconds", "chains x sweeps", "rows a second"
    )
    for name in ("penguins", "wdbc", "adult"):
        table = load_table(folder, name)
        train, valid, test = divide(table.cells)
        train, test = table.frame(np.vstack([train, valid])), table.frame(test)
        for model in (InfiniteGMM, InfiniteSPT, BayesianSPN):
            fitted, seconds, _ = cpu_timed(model(column_types=table.kinds, **COMMON).fit, train)
            size, plan = (" x ".join(map(str, x)) for x in (train.shape, fitted.traces_.T.shape))
            fitted.score(test[:1])  # The first query prepares the circuit.
            score, scoring, _ = cpu_timed(fitted.score, test)
            figures = f"{score:.2f}", f"{seconds:.0f}", plan, f"{len(test) / scoring:,.0f}"
            print_row(name, size, model.__name__, *figures)
    print()


def limit(folder: Path) -> None:
    """A default fit of as many cells as the model takes."""
    train = load_binary(folder, "kdd")[0]
    train = train[: MAX_CELLS // train.shape[1]]
    fitted, seconds, _ = cpu_timed(InfiniteSPT(**COMMON).fit, train)
    print_header("rows", "columns", "seconds", "sweeps", "peak MB so far")
    print_row(*(f"{x:,.0f}" for x in (*train.shape, seconds, len(fitted.traces_), peak_mb())))
    print()


def draw_figure(folder: Path, path: Path) -> None:
    from matplotlib.figure import Figure

    table = load_small(folder, "Old Faithful")
    x, y = np.meshgrid(np.linspace(1, 5.8, 130), np.linspace(36, 102, 130))
    grid = pd.DataFrame(np.column_stack([x.ravel(), y.ravel()]), columns=table.columns)
    figure = Figure(figsize=(7.5, 5.6), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for row, leaves in zip(panels, LEAVES, strict=True):
        for panel, model in zip(row, (InfiniteSPT, InfiniteGMM), strict=True):
            scores = model(leaves, **AS_PAPER).fit(table).score_samples(grid).reshape(x.shape)
            shown = panel.contourf(x, y, scores, np.arange(-11, -1.9), cmap="Blues", extend="min")
            panel.scatter(*table.to_numpy().T, s=4, color="darkorange", linewidths=0)
            panel.set_title(f"{model.__name__}, {leaves}", fontsize=10)
    figure.supxlabel("eruption, minutes", fontsize=10)
    figure.supylabel("wait for the next, minutes", fontsize=10)
    figure.colorbar(shown, ax=panels, label="log-density", shrink=0.7)
    figure.savefig(path, dpi=100)


PARTS = {"table": table_5_1, "wide": wide, "defaults": defaults, "limit": limit}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--figure", type=Path, help="also draw the densities into this file")
    options = parser.parse_args()

    sample = synthetic_table(50, 5)
    for model in (InfiniteSPT, BayesianSPN):  # Compile before any timing.
        model(effort=0.1, **COMMON).fit(sample).score(sample)
    for part in options.parts:
        PARTS[part](options.data)
    if options.figure:
        draw_figure(options.data, options.figure)
    print_summary("Every model ran on one thread.")


if __name__ == "__main__":
    main()
