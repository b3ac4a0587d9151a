"""Tables 4.2 and 4.3 of Trapp's thesis by their protocol, and the time of a large fit.

python -m benchmarks.semisupervised DATA [--trials 100] [--first-trial 0]

A trial holds out a fifth of the rows, and labels 2D + K of the rest for training and as many for
validation, all stratified. Columns are standardised, and constant ones dropped.
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.harness.models import synthetic_table
from benchmarks.harness.options import add_sets, data_parser
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.timing import cpu_timed
from benchmarks.semisupervised_baselines import contrastive_lda, label_spreading, self_training
from sumprod import SafeSPNClassifier, SPNClassifier

THESIS_F1 = {  # of MCP-SPN, table 4.3
    "bupa": 0.40,
    "fertility": 0.03,
    "haberman": 0.28,
    "ilpd": 0.20,
    "ionosphere": 0.82,
    "iris": 0.88,
    "parkinsons": 0.77,
    "pima": 0.45,
    "wdbc": 0.90,
    "wine": 0.97,
}
DENSITIES = ("Gaussian MCP-SPN", "MCP-LDA")
CLASSIFIERS = ("discriminative", "generative", "MCP-LDA", "self-training", "label spreading")
SAFE = ("Gaussian MCP-SPN", "generative", "discriminative")


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Return numbers, with the mean in the few gaps, and each row's index among the classes."""
    table = pd.read_csv(folder / "classification" / f"{name}.csv")
    y, classes = pd.factorize(table.pop(table.columns[-1]), sort=True)
    table = pd.get_dummies(table, drop_first=True).astype(float)
    return table.fillna(table.mean()).loc[:, table.nunique() > 1].to_numpy(), y, list(classes)


def judged_classes(y: np.ndarray) -> list[int]:
    """F1 is the smaller of two classes', and otherwise the mean over all."""
    return [int(np.bincount(y).argmin())] if y.max() == 1 else list(range(y.max() + 1))


def f1(truth: np.ndarray, guess: np.ndarray, classes: list[int]) -> float:
    true, guessed = truth == np.c_[classes], guess == np.c_[classes]
    return float(
        np.mean(2 * (true & guessed).sum(axis=1) / (true.sum(axis=1) + guessed.sum(axis=1)))
    )


def trial(x: np.ndarray, y: np.ndarray, seed: int, settings: dict) -> dict[tuple[str, str], float]:
    def part(rows: np.ndarray, size: float) -> list[np.ndarray]:
        return train_test_split(rows, train_size=size, stratify=y[rows], random_state=seed)

    n_labels, judged = 2 * x.shape[1] + int(y.max()) + 1, judged_classes(y)
    train, test = part(np.arange(len(y)), 0.8)
    labelled, rest = part(train, n_labels)
    valid, unlabelled = part(rest, n_labels)
    fitted, known = np.r_[labelled, unlabelled], np.r_[y[labelled], np.full(len(unlabelled), -1)]
    x = (x - x[train].mean(axis=0)) / np.maximum(x[train].std(axis=0), 1e-12)

    def f1_on(rows: np.ndarray) -> Callable[[Any], float]:
        return lambda model: f1(y[rows], model.predict(x[rows]), judged)

    def log_likelihood(model: Any, rows: np.ndarray) -> float:
        return model.predict_joint_log_proba(x[rows])[np.arange(len(rows)), y[rows]].mean()

    def safe(validation: dict[str, np.ndarray], **own: Any) -> tuple[Any, Any]:
        model = SafeSPNClassifier(random_state=seed, n_jobs=1, progress=False, **own | settings)
        return model.fit(x[fitted], known, **validation).supervised_, model

    validation = {"X_val": x[valid], "y_val": y[valid]}
    pairs = {
        "Gaussian MCP-SPN": safe(validation, leaves="gaussian"),
        "discriminative": safe(validation, objective="discriminative"),
        "generative": safe({}),
        "MCP-LDA": contrastive_lda(x[fitted], known),
        "self-training": self_training(x[fitted], known, f1_on(valid)),
        "label spreading": label_spreading(x[fitted], known, f1_on(valid)),
    }
    thesis = {"objective": "generative", "leaves": "gaussian", "cross_validate": False}
    oracle = SPNClassifier(**thesis, random_state=seed, n_jobs=1, progress=False)
    found = {("oracle", "likelihood"): log_likelihood(oracle.fit(x[train], y[train]), test)}
    for name, (start, model) in pairs.items():
        if name in DENSITIES:
            found[name, "start's likelihood"] = log_likelihood(start, test)
            found[name, "likelihood"] = log_likelihood(model, test)
        if name in CLASSIFIERS:
            found[name, "start's F1"], found[name, "F1"] = map(f1_on(test), (start, model))
        if name in SAFE:
            found[name, "unchanged"] = float(model.best_iter_ == 0)
            found[name, "margin"] = model.safety_margin_
        if name in SAFE and model.objective == "generative":
            gain = len(fitted) * (log_likelihood(model, fitted) - log_likelihood(start, fitted))
            found[name, "kept promise"] = float(gain >= model.safety_margin_ - 1e-6 >= -1e-6)
    return found


def report(results: pd.DataFrame, judged: dict[str, str]) -> list[str]:
    """Print the tables, and return the claims."""
    means, errors = results.groupby(level=0).mean(), results.groupby(level=0).sem()
    print("Mean test log p(row, class), and its standard error.\n")
    print_header("set", "supervised SPN", "MCP-SPN", "LDA", "MCP-LDA", "oracle SPN")
    keys = [(name, kind) for name in DENSITIES for kind in ("start's likelihood", "likelihood")]
    keys.append(("oracle", "likelihood"))
    for name in judged:
        print_row(name, *(f"{means[key][name]:.2f} ± {errors[key][name]:.2f}" for key in keys))
    gaining = (means[keys[1]] > means[keys[0]]).sum()

    keys = [(name, "F1") for name in CLASSIFIERS]
    keys = [("discriminative", "start's F1"), *keys, ("self-training", "start's F1")]
    print(f"\nMean test F1. Standard errors are at most {errors[keys].max(axis=None):.3f}.\n")
    print_header("set", "F1 of", "thesis", "supervised", *CLASSIFIERS, "logistic regression")
    thesis = pd.Series(THESIS_F1)[means.index]
    for name, classes in judged.items():
        print_row(name, classes, f"{thesis[name]:.2f}", *(f"{means[k][name]:.3f}" for k in keys))
    print_row("mean", "", f"{thesis.mean():.3f}", *(f"{means[key].mean():.3f}" for key in keys))

    def share(name: str, kind: str, compare: Callable) -> str:
        if (name, kind) not in results:
            return ""
        return "{:.1%}".format(
            compare(results[name, kind], results[name].get(f"start's {kind}")).mean()
        )

    print("\nShare of trials in which a model, against its own supervised start, has:\n")
    print_header(
        "model", "lower F1", "higher F1", "lower likelihood", "no change", "margin below 0"
    )
    for name in dict.fromkeys([*SAFE, *CLASSIFIERS]):
        print_row(
            name,
            *(share(name, "F1", compare) for compare in (np.less, np.greater)),
            share(name, "likelihood", np.less),
            share(name, "unchanged", lambda own, _: own),
            share(name, "margin", lambda own, _: own < 0),
        )
    kept = results.xs("kept promise", axis=1, level=1)
    level = [(means[name, "F1"].round(2) >= thesis).sum() for name in CLASSIFIERS[:2]]
    return [
        f"True gain ≥ margin ≥ 0 in {kept.sum().sum():.0f} of {kept.size} generative fits.",
        f"Test likelihood above the supervised model's on {gaining} of {len(means)} (target: 8).",
        "F1 at or above the thesis's, at its two decimals (target: 8): "
        f"discriminative {level[0]}, generative {level[1]}.",
    ]


def large_fits() -> str:
    table = synthetic_table(100_100, 21)
    y, found = 1 * (table.pop("c20") > 0), []
    for objective in ("generative", "discriminative"):
        model = SafeSPNClassifier(objective, random_state=0, n_jobs=1, progress=False)
        found.append(
            f"{objective} {cpu_timed(model.fit, table, y.where(y.index < 100)).seconds:.1f} s"
        )
    return f"100 labelled and 100,000 unlabelled rows (target: 30 s): {', '.join(found)}."


def main() -> None:
    parser = data_parser(__doc__)
    add_sets(parser, THESIS_F1)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first-trial", type=int, default=0, help="the first trial's seed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Of wild values, and of scikit-learn's convergence.

    start, found, judged = time.process_time(), {}, {}
    for name in options.sets:
        x, y, classes = load(options.data, name)
        judged[name] = "all (macro)" if len(classes) > 2 else f"`{classes[judged_classes(y)[0]]}`"
        for seed in range(options.first_trial, options.first_trial + options.trials):
            found[name, seed] = trial(x, y, seed, dict(options.settings))
    seconds = time.process_time() - start
    claims = report(pd.DataFrame.from_dict(found, orient="index").sort_index(axis=1), judged)
    print_summary(*claims, f"All trials: {seconds:.0f} CPU seconds (target: 900).", large_fits())


if __name__ == "__main__":
    main()
