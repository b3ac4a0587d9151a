"""Groups from induced trees: against known classes, on diabetes, on words, and on a large table.

python -m benchmarks.groups DATA [--parts classes diabetes words large] [--figures FOLDER]

Times are CPU seconds on one thread.
"""

import argparse
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from benchmarks.harness.binary_sets import load_binary
from benchmarks.harness.models import synthetic_table
from benchmarks.harness.report import print_header, print_row
from benchmarks.harness.splits import shuffled
from benchmarks.harness.timing import cpu_timed
from benchmarks.peers import SEED
from sumprod import BayesianSPN, InfiniteSPNMixture, InfiniteSPT, LearnSPN, RandomSPN

COMMON = {"random_state": SEED, "n_jobs": 1, "progress": False}
MODELS = (BayesianSPN, InfiniteSPNMixture, InfiniteSPT, LearnSPN, RandomSPN)
# The file, its class, and the columns left out.
CLASSES = {
    "iris": ("classification/iris.csv", -1, []),
    "wine": ("classification/wine.csv", -1, []),
    "wdbc": ("classification/wdbc.csv", -1, []),
    "penguins": ("tables/penguins.csv", 0, ["year"]),
    "ionosphere": ("classification/ionosphere.csv", -1, []),
    "diabetes": ("small/chemical_diabetes.csv", -1, []),
}
N_SEEDS, N_DOCUMENTS, N_WORDS, N_TOPICS = 5, 1000, 60, 8


def peer_labels(numbers: np.ndarray, n_groups: int) -> list[np.ndarray]:
    peers = KMeans(n_groups, n_init=10, random_state=SEED), AgglomerativeClustering(n_groups)
    return [peer.fit_predict(numbers) for peer in peers]


def classes(options: argparse.Namespace) -> None:
    print("Adjusted Rand index with the true number of groups / with the default (how many).\n")
    print_header("table", *(model.__name__ for model in MODELS), "k-means", "Ward")
    for name, (file, position, dropped) in CLASSES.items():
        table = pd.read_csv(options.data / file).drop(columns=dropped)
        truth = table.pop(table.columns[position])
        row, n_groups = [], truth.nunique()
        for model in MODELS:
            fitted = model(**COMMON).fit(table)
            told, free = fitted.groups(table, n_groups), fitted.groups(table)
            indices = (f"{adjusted_rand_score(truth, own.labels):.2f}" for own in (told, free))
            row.append(f"{' / '.join(indices)} ({len(free.sizes)})")
        numbers = pd.get_dummies(table).astype(float)
        peers = peer_labels(scale(numbers.fillna(numbers.mean())), n_groups)
        print_row(name, *row, *(f"{adjusted_rand_score(truth, own):.2f}" for own in peers))


def diabetes(options: argparse.Namespace) -> None:
    """The paper's figure 3, on its three columns."""
    table = pd.read_csv(options.data / CLASSES["diabetes"][0])
    truth, table = table["cc"], table[["ga", "ina", "sspg"]].astype(float)
    print_header("seed", "three groups", "default", "groups by default")
    found = []
    for seed in range(N_SEEDS):
        model = InfiniteSPT(n_chains=1, n_sweeps=1000, **COMMON | {"random_state": seed}).fit(table)
        found.append(model.groups(table, 3))
        free = model.groups(table)
        indices = (f"{adjusted_rand_score(truth, own.labels):.2f}" for own in (found[-1], free))
        print_row(seed, *indices, len(free.sizes))
    peers = [f"{adjusted_rand_score(truth, own):.2f}" for own in peer_labels(scale(table), 3)]
    print("\nk-means {}, Ward {}.".format(*peers), found[0], sep="\n")
    if options.figures:
        draw_diabetes(table, truth, found[0], options.figures / "groups-diabetes.png")


def draw_diabetes(table: pd.DataFrame, truth: pd.Series, groups, path: Path) -> None:
    from matplotlib.figure import Figure

    x, y = LinearDiscriminantAnalysis().fit_transform(table, truth).T
    figure = Figure((10.5, 3.4), layout="constrained")
    known, line, cut = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, labels in ((known, truth.to_numpy()), (cut, groups.labels)):
        for label, marker in zip(pd.Series(labels).value_counts().index, "os^", strict=True):
            axes.scatter(x[labels == label], y[labels == label], 14, marker=marker, label=label)
        axes.legend(frameon=False)
    figure.colorbar(line.scatter(x, y, 14, groups.embedding, cmap="viridis"))
    known.set(title="Clinical classes", ylabel="second discriminant")
    line.set(title="Induced trees on a line (MDS)", xlabel="first discriminant")
    cut.set_title(f"Groups (adjusted Rand {adjusted_rand_score(truth, groups.labels):.2f})")
    figure.savefig(path, dpi=90)


def gain_on_other_words(labels: np.ndarray, others: np.ndarray) -> float:
    """Return the nats that a document's group tells of words that no method saw, leave-one-out."""

    def log_score(labels: np.ndarray) -> float:
        members = np.eye(labels.max() + 1)[labels]
        ones, sizes = (members.T @ others)[labels] - others, members.sum(axis=0)[labels, None] - 1
        chance = (ones + 10 * others.mean(axis=0)) / (sizes + 10)
        return np.log(np.where(others, chance, 1 - chance)).sum(axis=1).mean()

    return log_score(labels) - log_score(0 * labels)


def words(options: argparse.Namespace) -> None:
    """Beta-Bernoulli leaves on the commonest words of Reuters-52, for the paper's figure 4."""
    documents = shuffled(load_binary(options.data, "cr52")[0])[:N_DOCUMENTS]
    common, rare = np.split(np.argsort(-documents.mean(axis=0), kind="stable"), [N_WORDS])
    table = pd.DataFrame(documents[:, common], columns=[f"word{j}" for j in common])
    model = InfiniteSPT(n_chains=2, n_sweeps=60, n_draws=3, column_types="binary", **COMMON)
    seconds = cpu_timed(model.fit, table).seconds
    free, told = model.groups(table), cpu_timed(model.groups, table, N_TOPICS)
    print(f"Fitted in {seconds:.0f} s, grouped in {told.seconds:.0f} s.", told.value, "", sep="\n")
    print_header("groups", "InfiniteSPT", "k-means", "Ward")
    for groups in (free, told.value):
        n_groups = len(groups.sizes)
        found = [groups.labels, *peer_labels(table.to_numpy(float), n_groups)]
        print_row(n_groups, *(f"{gain_on_other_words(z, documents[:, rare]):.2f}" for z in found))
    if options.figures:
        draw_words(table.to_numpy(), told.value, options.figures / "groups-words.png")


def draw_words(marks: np.ndarray, groups, path: Path) -> None:
    from matplotlib.figure import Figure

    rates = np.array([marks[groups.labels == k].mean(axis=0) for k in range(len(groups.sizes))])
    rows = np.lexsort([groups.embedding, groups.labels])
    columns = np.lexsort([-np.ptp(rates, axis=0), rates.argmax(axis=0)])
    figure = Figure((8, 3.4), layout="constrained")
    axes, ends = figure.subplots(), groups.sizes.cumsum()
    axes.imshow(marks[rows][:, columns].T, cmap="Greys", aspect="auto", interpolation="nearest")
    axes.vlines(ends[:-1] - 0.5, -0.5, len(columns) - 0.5, "tab:red", linewidth=1)
    axes.set_xticks(ends - groups.sizes / 2, range(len(ends)))
    axes.set(xlabel="documents, by group and then by embedding", ylabel="words", yticks=[])
    figure.savefig(path, dpi=130)


def large(options: argparse.Namespace) -> None:
    table = synthetic_table(10**6, 10)
    model = BayesianSPN(effort=0.1, **COMMON).fit(table[:5000])
    model.groups(table[:100])  # Compile.
    print_header("rows", "seconds", "seconds to score", "peak MB beyond the table")
    for n_rows in (10**4, 10**5, 10**6):
        tracemalloc.start()
        seconds = cpu_timed(model.groups, table[:n_rows]).seconds
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        scoring = cpu_timed(model.score, table[:n_rows]).seconds
        print_row(f"{n_rows:,}", f"{seconds:.1f}", f"{scoring:.1f}", f"{peak / 1e6:.0f}")


def main() -> None:
    parts = {part.__name__: part for part in (classes, diabetes, words, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--figures", type=Path, metavar="FOLDER", help="where to draw them")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
        print()


if __name__ == "__main__":
    main()
