"""Redraw figures 4.2 (two moons) and 4.3 (MNIST) of Trapp's thesis. It needs Matplotlib.

python -m benchmarks.semisupervised_figures DATA [--sets moons,mnist] [--out docs/figures]
"""

from argparse import Namespace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import make_moons

from benchmarks.harness.options import add_sets, data_parser
from benchmarks.harness.report import print_header, print_row
from benchmarks.peers import SEED
from sumprod import LearnSPN, SafeSPNClassifier, SPNClassifier
from sumprod.toolkit.graphs import poon_domingos

# As in the thesis, the models are generative and their probabilities are not calibrated.
FIXED = {
    "objective": "generative",
    "cross_validate": False,
    "random_state": SEED,
    "n_jobs": 1,
    "progress": False,
}
COLOURS = np.array(["#d55e00", "#0072b2"])
LABELS = (50, 100, 300, 1000, 3000)
N_TRAIN, N_TEST = 8000, 2000


def moons(options: Namespace) -> plt.Figure:
    (x, y), unseen = (make_moons(n, noise=0.1, random_state=SEED + n) for n in (400, 4000))
    known = np.where(np.arange(len(y)) < 20, y, -1)
    tree = LearnSPN("hsic", significance=1, min_rows=4, max_depth=2)
    shared = {"structure": tree, "leaves": "gaussian", **FIXED}
    safe = SafeSPNClassifier(first_labels="dirichlet", **shared)
    final = clone(safe).fit(x, known)
    models = {
        "Supervised": final.supervised_,
        "Safe, 3 iterations": clone(safe).set_params(max_iter=3).fit(x, known),
        f"Safe, iteration {final.best_iter_}": final,
        "Optimism 0.8": clone(safe)
        .set_params(first_labels="optimistic", optimism=0.8)
        .fit(x, known),
        "Optimism 1 (EM)": clone(safe)
        .set_params(first_labels="optimistic", optimism=1)
        .fit(x, known),
        "Oracle: every label": SPNClassifier(**shared).fit(x, y),
    }
    across, up = np.meshgrid(np.linspace(-1.5, 2.5, 120), np.linspace(-1.1, 1.6, 90))
    figure, panels = plt.subplots(2, 3, figsize=(10.2, 5.2), layout="constrained")
    for panel, (name, model) in zip(panels.flat, models.items(), strict=True):
        joint = model.predict_joint_log_proba(np.c_[across.ravel(), up.ravel()]).T
        joint = joint.reshape(2, *across.shape)
        panel.contour(
            across,
            up,
            joint[1] - joint[0],
            [-2.2, 0, 2.2],
            colors="0.2",
            linewidths=[0.5, 1.5, 0.5],
        )
        for own, colour in zip(joint, COLOURS, strict=True):
            panel.contourf(across, up, own, [-3.5, 9], colors=[colour], alpha=0.2)
        panel.scatter(*x[known < 0].T, s=4, c="0.55", linewidths=0)
        panel.scatter(
            *x[known >= 0].T, s=40, c=COLOURS[y[known >= 0]], edgecolors="white", zorder=3
        )
        likelihood, accuracy = held_out(model, *unseen)
        worst = f", margin {model.safety_margin_:.0f}" if hasattr(model, "supervised_") else ""
        title = f"{name}{worst}\ntest log-likelihood {likelihood:.2f}, accuracy {accuracy:.1%}"
        panel.set(xticks=[], yticks=[])
        panel.set_title(title, fontsize=10)
    return figure


def held_out(model: SPNClassifier, x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    joint = model.predict_joint_log_proba(x)
    return joint[np.arange(len(y)), y].mean(), (joint.argmax(axis=1) == y).mean()


def mnist(options: Namespace) -> plt.Figure:
    with np.load(options.data / "classification" / "mnist10k.npz") as arrays:
        order = np.random.default_rng(SEED).permutation(len(arrays["y"]))
        x, y = arrays["X"][order], arrays["y"][order].astype(int)
    x, y, unseen = x[:N_TRAIN], y[:N_TRAIN], (x[-N_TEST:], y[-N_TEST:])
    shared = {
        "structure": poon_domingos((28, 28), 10),
        "leaves": "binomial",
        "n_sums": 3,
        "n_leaves": 3,
    }
    shared |= {"batch_size": 1024, "max_iter": 15, **FIXED}
    found = []
    print_header("labels", "supervised", "self-training", "safe", "margin a row", "iterate")
    for n_labels in LABELS:
        known = np.where(np.arange(N_TRAIN) < n_labels, y, -1)
        safe = SafeSPNClassifier(**shared).fit(x, known)
        guessed = np.where(known < 0, safe.supervised_.predict(x), known)
        models = safe.supervised_, SPNClassifier(**shared).fit(x, guessed), safe
        found.append([held_out(model, *unseen) for model in models])
        cells = (f"{likelihood:.0f}, {accuracy:.1%}" for likelihood, accuracy in found[-1])
        print_row(n_labels, *cells, f"{safe.safety_margin_ / N_TRAIN:.0f}", safe.best_iter_)
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    for panel, values, name in zip(
        panels, np.array(found).T, ("log p(image, digit)", "accuracy"), strict=True
    ):
        panel.semilogx(LABELS, values.T, "o-", label=["supervised", "self-training", "safe"])
        panel.set(xlabel=f"labelled images of {N_TRAIN:,}", ylabel=f"test {name}")
        panel.set_xticks(LABELS, LABELS)
        panel.minorticks_off()
    panels[0].legend()
    return figure


def main() -> None:
    figures = {"moons": moons, "mnist": mnist}
    parser = data_parser(__doc__)
    add_sets(parser, figures)
    parser.add_argument("--out", type=Path, default=Path("docs/figures"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.sets:
        figures[name](options).savefig(path := options.out / f"ssl-{name}.png", dpi=78)
        Image.open(path).quantize().save(path)  # A palette makes the file a quarter the size.


if __name__ == "__main__":
    main()
