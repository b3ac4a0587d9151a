"""Redraw figures 6.2 to 6.6 of Trapp (2020).

python -m benchmarks.gp.figures DATA [--figures noise sharing] [--folder docs/figures]
"""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.gp.baselines import partitions, products, squared_exponential
from benchmarks.gp.scoring import compile_loops, model_scores, regressor
from benchmarks.gp.sets import load_task
from benchmarks.gp.thesis import THESIS, baseline_scores
from benchmarks.harness.options import data_parser
from benchmarks.harness.timing import cpu_timed
from benchmarks.peers import SEED
from sumprod.gp.committee import Committee
from sumprod.gp.covariance import SQUARED_EXPONENTIAL, Covariance
from sumprod.gp.evidence import infer
from sumprod.gp.expert import Expert
from sumprod.gp.mixture import Mixture
from sumprod.gp.sharing import unshared
from sumprod.gp.sites import Sites, merge
from sumprod.gp.structure import Shape
from sumprod.queries.rows import Runner


def panels(count: int, width: float = 3.6, **options: bool) -> tuple[Figure, np.ndarray]:
    figure = Figure((count * width, 3.2), dpi=90, layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False, **options)[0]


def band(axes: Axes, x: np.ndarray, mean: np.ndarray, std: np.ndarray, colour: str) -> None:
    axes.plot(x, mean, colour, linewidth=1.2)
    axes.fill_between(x, mean - 2 * std, mean + 2 * std, color=colour, alpha=0.25, linewidth=0)


def noise(options: Namespace) -> Figure:
    """Figure 6.2, on a function of our own whose noise swells and shrinks."""
    rng, grid = np.random.default_rng(SEED), np.linspace(0, 10, 400)

    def spread(x: np.ndarray) -> np.ndarray:
        return 0.05 + 0.45 * np.sin(x / 2) ** 2

    x, new = rng.uniform(0, 10, (2, 1000))
    y, truth = (np.sin(2 * at) + spread(at) * rng.normal(size=1000) for at in (x, new))
    thesis = THESIS | {"weights": "posterior", "expert_size": 80}
    models = {"shared": thesis, "fine-tuned": thesis | {"fine_tune": True}, "default": {}}
    figure, (first, *others) = panels(4, 3.0)
    first.plot(grid, spread(grid), "k--", label="true noise")
    for number, (axes, name) in enumerate(zip(others, models, strict=True)):
        model = regressor(options, **models[name]).fit(x[:, None], y)
        mean, std = model.predict(grid[:, None], return_std=True)
        first.plot(grid, std, f"C{number}", label=name)
        axes.plot(x, y, "k.", markersize=1)
        band(axes, grid, mean, std, f"C{number}")
        nlpd = model_scores(model, new[:, None], truth).nlpd
        axes.set(title=f"{name}: NLPD {nlpd:z.2f}", xlabel="x", ylim=(-2.3, 2.3))
    first.set(title="predicted standard deviation", xlabel="x", ylim=(0, 0.85))
    first.legend(ncols=2, fontsize=8)
    return figure


def _factorising_seconds(sites: Sites, covariance: Covariance, count: int) -> list[float]:
    """Return the best of three times to make every expert: afresh, and with planning to share."""
    structure = partitions(sites, covariance, Shape(count, 2, 400, 1))

    def once(is_shared: bool) -> float:
        committee = Committee(sites, structure, [covariance], structure.branch, 0)
        everyone = range(len(committee.members))
        if not is_shared:
            committee.shared = unshared(len(everyone))
        return cpu_timed(committee.visit, everyone, lambda *_: None, Runner()).seconds

    return [min(once(is_shared) for _ in range(3)) for is_shared in (False, True)]


def sharing(_: Namespace) -> Figure:
    """Figure 6.3: 1,000 rows, in experts of at most 400."""
    rng, counts = np.random.default_rng(SEED), [1, 2, 4, 8, 16, 32, 64]
    figure, row = panels(3, sharey=True)
    for axes, n_inputs in zip(row, (1, 2, 8), strict=True):
        sites, _ = merge(rng.normal(size=(1000, n_inputs)), rng.normal(size=1000))
        covariance = Covariance(
            SQUARED_EXPONENTIAL, False, False, np.log([1, 0.1, 1, *[1] * n_inputs])
        )
        direct, shared = np.transpose([_factorising_seconds(sites, covariance, k) for k in counts])
        print(
            f"Gain with {n_inputs} inputs and {counts} partitions: {np.round(direct / shared, 2)}"
        )
        axes.plot(counts, 1000 * direct, "o-", counts, 1000 * shared, "s-")
        axes.set(title=f"{n_inputs} input{'s' * (n_inputs > 1)}", xlabel="partitions")
    row[0].set_ylabel("CPU milliseconds")
    row[0].legend(["direct", "shared"])
    return figure


def sizes(options: Namespace) -> Figure:
    """Figure 6.4: error on 2,000 of kin40k's test rows."""
    task, tried = load_task(options.data, "kin40k").scoring(2000), [25, 50, 100, 200, 400]
    errors: dict[str, list[float]] = {}
    for size in tried:
        found = baseline_scores(task, size)
        for weights in ("posterior", "stacked"):
            model = regressor(options, expert_size=size, weights=weights, **THESIS)
            found[f"DSMGP, {weights}"] = model_scores(model.fit(*task[:2]), *task[2:])
        for name, scores in found.items():
            errors.setdefault(name, []).append(scores.rmse)
    figure, (axes,) = panels(1, 5.5)
    for name, line in errors.items():
        axes.semilogx(tried, line, "o-", label=name)
    axes.set(xlabel="most rows in an expert", ylabel="RMSE", title="kin40k")
    axes.set_xticks(tried, tried)
    axes.minorticks_off()
    axes.legend(fontsize=8)
    return figure


def children(options: Namespace) -> Figure:
    """Figure 6.5, on at most 3,000 fitted rows and 1,000 scored, with stacked weights."""
    counts, tried = [1, 2, 4, 8], [25, 50, 100, 200]
    figure, row = panels(3)
    for axes, name in zip(row, ("airfoil", "parkinsons", "kin40k"), strict=True):
        X, y, new, truth = load_task(options.data, name, rows=3000).scoring(1000)
        nlpd = np.empty((len(counts), len(tried)))
        for i, j in np.ndindex(nlpd.shape):
            shape = {"n_sum_children": counts[i], "expert_size": tried[j]}
            model = regressor(options, **THESIS | shape).fit(X, y[:, -1])
            nlpd[i, j] = -model.log_predictive_density(new, truth[:, -1]).mean()
            axes.text(j, i, f"{nlpd[i, j]:.2f}", ha="center", va="center")
        axes.imshow(nlpd, "Blues_r", origin="lower", aspect="auto", alpha=0.6)
        axes.set_xticks(range(len(tried)), tried)
        axes.set_yticks(range(len(counts)), counts)
        axes.set(title=f"{name}: NLPD", xlabel="most rows in an expert")
    row[0].set_ylabel("children of the sum")
    return figure


def motorcycle(options: Namespace) -> Figure:
    """Figure 6.6: the exact GP's covariance, in experts of at most 7 rows."""
    table = pd.read_csv(options.data / "regression" / "motor.csv.gz")
    x, y = ((table - table.mean()) / table.std()).to_numpy().T
    (sites, _), grid = merge(x[:, None], y), np.linspace(x.min(), x.max(), 400)[:, None]
    covariance = squared_exponential(sites, len(x))
    structure = partitions(sites, covariance, Shape(4, 2, 7, 3))
    committee = Committee(sites, structure, [covariance], structure.branch, np.inf)
    evidence, _, _ = committee.appraise(np.zeros(0, int), np.zeros(0), Runner())
    experts, (means, signals, noises) = committee.predict(grid, Runner())
    found = products(sites, covariance, 7, grid)
    for name, seen in (("exact posterior", evidence), ("uniform", 0 * evidence)):
        flows = np.where(experts < 0, -np.inf, infer(structure, seen).log_flows[experts])
        mixture = Mixture(flows, means, signals + noises)
        found[f"DSMGP, {name}"] = mixture.mean(), mixture.variance()
    mean, std = regressor(options).fit(x[:, None], y).predict(grid, return_std=True)
    found["default regressor"] = mean, std**2

    exact, signal, spread = Expert(covariance, sites).predict(grid)
    figure, row = panels(5, 2.5, sharey=True)
    for axes, (name, (mean, variance)) in zip(row, found.items(), strict=True):
        band(axes, grid[:, 0], mean, np.sqrt(variance), "C0")
        axes.plot(grid, exact[:, None] + np.outer(np.sqrt(signal + spread), [-2, 0, 2]), "k:")
        axes.plot(x, y, "k.", markersize=3)
        axes.set(title=name, xlabel="time")
        print(
            f"{name}: RMS distance from the exact mean {np.sqrt(np.mean((mean - exact) ** 2)):.3f}"
        )
    row[0].set_ylabel("acceleration")
    return figure


FIGURES = {draw.__name__: draw for draw in (noise, sharing, sizes, children, motorcycle)}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--folder", type=Path, default=Path("docs/figures"))
    options = parser.parse_args()
    compile_loops()
    for name in options.figures:
        FIGURES[name](options).savefig(options.folder / f"gp-{name}.png")


if __name__ == "__main__":
    main()
