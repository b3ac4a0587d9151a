"""Fit the infinite mixture to the twenty binary sets, or to three planted components.

python -m benchmarks.infinite_mixture DATA [--planted]

The published column is infinite BSPN in table 5.4 of Trapp's thesis. Seconds are one thread's CPU.
"""

from argparse import Namespace

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness.binary_sets import BINARY_SETS, load_binary, read_published
from benchmarks.harness.options import add_published, quality_parser
from benchmarks.harness.report import print_header, print_row, print_setup, print_summary
from benchmarks.harness.splits import fitted_and_held_out
from benchmarks.harness.timing import cpu_timed
from benchmarks.peers import SEED
from sumprod import InfiniteSPNMixture

SHARES, N_ROWS, N_COLUMNS = np.array([0.45, 0.33, 0.22]), 2000, 24
NOISE = 0.1
NOTABLE_SHARE = 0.01


def new_model(options: Namespace, **parameters: object) -> InfiniteSPNMixture:
    fixed = {"random_state": SEED, "n_jobs": 1, "progress": False}
    return InfiniteSPNMixture(**fixed | parameters | dict(options.settings))


def notable(model: InfiniteSPNMixture) -> str:
    return ", ".join(map(str, (model.components_ > NOTABLE_SHARE).sum(axis=1)))


def log_flips(flipped: np.ndarray) -> np.ndarray:
    return np.log(np.where(flipped, NOISE, 1 - NOISE)).sum(axis=-1)


def chain(rng: np.random.Generator, n_rows: int):
    """Each column is the one before it, sometimes flipped."""
    steps = rng.random((n_rows, N_COLUMNS)) < np.r_[0.5, np.full(N_COLUMNS - 1, NOISE)]
    return steps.cumsum(axis=1) % 2, lambda x: np.log(0.5) + log_flips(np.diff(x))


def coins(rng: np.random.Generator, n_rows: int):
    """Each four columns are noisy copies of one hidden coin."""

    def log_density(x: np.ndarray) -> np.ndarray:
        fours = x.reshape(len(x), -1, 4)
        return (np.logaddexp(log_flips(fours), log_flips(1 - fours)) + np.log(0.5)).sum(axis=1)

    hidden = np.repeat(rng.random((n_rows, N_COLUMNS // 4)) < 0.5, 4, axis=1)
    return 1 * (hidden ^ (rng.random(hidden.shape) < NOISE)), log_density


def factors(rng: np.random.Generator, n_rows: int):
    """Each four real columns have a correlation of 0.8."""
    normal = multivariate_normal(cov=np.kron(np.eye(N_COLUMNS // 4), 0.8 + 0.2 * np.eye(4)))
    return normal.rvs(n_rows, rng), normal.logpdf


def planted(options: Namespace) -> None:
    """The components differ only in the order of their columns, so no column tells them apart."""
    print_header("planted", "components", "adjusted Rand", "best possible", "score", "true", "s")
    for family in (chain, coins, factors):
        rng = np.random.default_rng(SEED)
        orders = np.array([rng.permutation(N_COLUMNS) for _ in SHARES])
        source = rng.choice(len(SHARES), 2 * N_ROWS, p=SHARES)
        cells, log_density = family(rng, 2 * N_ROWS)
        train, test = np.split(np.take_along_axis(cells, orders.argsort()[source], axis=1), 2)
        exact = np.log(SHARES)[:, None] + [log_density(test[:, order]) for order in orders]
        model, seconds, _ = cpu_timed(new_model(options).fit, train)
        found = [model.responsibilities(test, draw).argmax(1) for draw in model.components_.index]
        *indices, best = (
            adjusted_rand_score(source[N_ROWS:], z) for z in [*found, exact.argmax(0)]
        )
        print_row(
            family.__name__,
            notable(model),
            f"{min(indices):.2f} to {max(indices):.2f}",
            f"{best:.2f}",
            f"{model.score(test):.2f}",
            f"{logsumexp(exact, axis=0).mean():.2f}",
            f"{seconds:.1f}",
        )


def twenty_sets(options: Namespace) -> None:
    published, margins = read_published(options)["bspn_infinite"], []
    print_setup("Mean log-likelihood of the infinite mixture.", options)
    print_header("set", "sumprod", "infinite BSPN", "difference", "components", "CPU seconds")
    for name in options.sets:
        train, held_out = fitted_and_held_out(load_binary(options.data, name), options)
        model, seconds, _ = cpu_timed(new_model(options, column_types="binary").fit, train)
        score, theirs = model.score(held_out), published[name]
        margins.append(1 - round(score, 2) / theirs)
        figures = f"{score:.3f}", f"{theirs:.2f}", f"{margins[-1]:+.1%}"
        print_row(name, *figures, notable(model), f"{seconds:.0f}")
    print_summary(
        f"Within 1%, or better, on {sum(margin >= -0.01 for margin in margins)} of {len(margins)} "
        f"(target: 15 of 20); better on {sum(margin > 0 for margin in margins)}."
    )


def main() -> None:
    parser = quality_parser(__doc__, BINARY_SETS)
    parser.add_argument("--planted", action="store_true", help="recover planted components")
    add_published(parser)
    options = parser.parse_args()
    new_model(options, effort=0.01).fit(np.eye(9)).score(np.eye(9))  # Compile.
    (planted if options.planted else twenty_sets)(options)


if __name__ == "__main__":
    main()
