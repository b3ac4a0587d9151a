"""Redraw figure 3.7 of Trapp (2020): does a deeper sum learn faster by plain gradient ascent?

python -m benchmarks.overparameterisation DATA [--figure FILE]

Eight products of Bernoullis are mixed by one, two or three layers of sums. All depths of a seed
start as the same distribution, with random unnormalised weights near 0. Weights, as exp(v), and
leaves then take full-batch steps of 0.1. Scores are mean log-likelihoods of the training rows.
"""

from pathlib import Path

import numpy as np

from benchmarks.harness.binary_sets import BINARY_SETS, load_binary
from benchmarks.harness.options import add_sets, data_parser
from benchmarks.harness.report import print_header, print_row, print_summary
from sumprod import SPN
from sumprod.toolkit import Bernoulli, Product, Sum, deepened

N_COMPONENTS, DEPTHS, RATE = 8, (1, 2, 3), 0.1


def shallow_mixture(n_columns: int, seed: int) -> Sum:
    rng = np.random.default_rng(seed)
    chances = rng.uniform(0.05, 0.95, (N_COMPONENTS, n_columns))
    components = [Product(map(Bernoulli, range(n_columns), own)) for own in chances]
    return Sum(components, rng.uniform(0, 0.01, N_COMPONENTS))


def learning_curves(table: np.ndarray, n_seeds: int, n_steps: int, settings: dict) -> np.ndarray:
    """Return the (n_depths, n_seeds, n_steps) scores before each step."""
    plain = {"optimizer": "gradient", "parameterisation": "unnormalised", "learning_rate": RATE}
    model = SPN(**plain | {"max_iter": n_steps, "random_state": 0, "n_jobs": 1} | settings)
    roots = [shallow_mixture(table.shape[1], seed) for seed in range(n_seeds)]

    def curve(root: Sum, depth: int) -> np.ndarray:
        model.set_params(structure=deepened(root, depth)).fit(table)
        return model.trace_["log_likelihood"].to_numpy()

    return np.array([[curve(root, depth) for root in roots] for depth in DEPTHS])


def describe_lead(name: str, curves: np.ndarray) -> str:
    shallow, *_, deepest = curves.mean(axis=1)
    lead, gain = (deepest - shallow).max(), shallow[-1] - shallow[0]
    return f"On {name} its mean lead peaks at {lead:.2f} nats, of {gain:.1f} that training gains."


def draw(curves: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.3 * len(curves), 5), layout="constrained")
    panels = figure.subplots(2, len(curves), sharex=True, squeeze=False)
    for (name, own), (upper, lower) in zip(curves.items(), panels.T, strict=True):
        steps = np.arange(1, own.shape[2] + 1)
        for depth, scores in zip(DEPTHS, own, strict=True):
            label, lead = f"{depth} layer{'s' * (depth > 1)}", scores - own[0]
            (line,) = upper.semilogx(steps, scores.mean(axis=0), label=label)
            lower.plot(steps, lead.mean(axis=0), color=line.get_color())
            ends = lead.min(axis=0), lead.max(axis=0)
            lower.fill_between(steps, *ends, color=line.get_color(), alpha=0.15, linewidth=0)
        upper.set_title(name)
        lower.set_xlabel("step")
    panels[0, 0].set_ylabel("training log-likelihood")
    panels[1, 0].set_ylabel("lead over 1 layer\n(mean and range of seeds)")
    panels[0, 0].legend(frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = data_parser(__doc__)
    add_sets(parser, BINARY_SETS, ("nltcs", "plants", "baudio"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--figure", type=Path, metavar="FILE", help="needs Matplotlib")
    options = parser.parse_args()

    shown = [step for step in (10, 100) if step < options.steps] + [options.steps]
    print_header("set", "layers", *(f"step {step:,}" for step in shown), "seeds ahead of 1 layer")
    curves, n_ahead = {}, 0
    for name in options.sets:
        table, settings = load_binary(options.data, name)[0], dict(options.settings)
        curves[name] = learning_curves(table, options.seeds, options.steps, settings)
        found = curves[name][..., np.array(shown) - 1]
        for depth, scores in zip(DEPTHS, found, strict=True):
            ahead = ", ".join(map(str, (scores > found[0]).sum(axis=0))) if depth > 1 else ""
            print_row(name, depth, *(f"{score:.3f}" for score in scores.mean(axis=0)), ahead)
        n_ahead += (found[-1, :, -1] > found[0, :, -1]).sum()
    if options.figure:
        draw(curves, options.figure)
    print_summary(
        f"The deepest ends ahead in {n_ahead} of {options.seeds * len(curves)} runs.",
        *(describe_lead(name, own) for name, own in curves.items()),
    )


if __name__ == "__main__":
    main()
