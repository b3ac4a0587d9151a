"""How often intervals pooled from multiple imputations by Rubin's rules hold the truth.

python -m benchmarks.pooling [--trials N]

Each trial draws a new table in which y = x + noise has mean 0, hides about a third of y, fits it
with default settings, imputes it ten times, and pools a 90% interval for the mean of y.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.peers import SEED, THREADS
from sumprod import BayesianSPN

N_ROWS, N_DRAWS, LEVEL = 400, 10, 0.9
CHANCES = {
    "completely at random": lambda x: np.full(len(x), 1 / 3),
    "more often where x is high": lambda x: np.where(x > 0, 0.55, 0.11),
}


def pooled_interval(tables: list[pd.DataFrame]) -> tuple[float, float]:
    means = np.array([table.y.mean() for table in tables])
    within = np.mean([table.y.var() / len(table) for table in tables])
    between = (1 + 1 / len(tables)) * means.var(ddof=1)
    freedom = (len(tables) - 1) * (1 + within / between) ** 2
    return stats.t.interval(LEVEL, freedom, means.mean(), np.sqrt(within + between))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    n_trials = parser.parse_args().trials

    print_header("gaps", "pooled intervals cover", "mean error", "observed cells alone cover")
    for name, chance in CHANCES.items():
        rng, pooled, observed = np.random.default_rng(SEED), [], []
        for trial in range(n_trials):
            x = rng.normal(size=N_ROWS)
            y = np.where(rng.random(N_ROWS) < chance(x), np.nan, x + rng.normal(size=N_ROWS))
            table = pd.DataFrame({"x": x, "y": y})
            model = BayesianSPN(random_state=trial, n_jobs=THREADS, progress=False).fit(table)
            pooled.append(pooled_interval(model.impute(table, N_DRAWS, random_state=trial)))
            observed.append(stats.norm.interval(LEVEL, table.y.mean(), table.y.sem()))
        covered = [f"{np.mean(np.prod(ends, axis=1) < 0):.0%}" for ends in (pooled, observed)]
        print_row(name, covered[0], f"{np.mean(pooled):+.3f}", covered[1])
    error = np.sqrt(LEVEL * (1 - LEVEL) / n_trials)
    print_summary(f"Nominal {LEVEL:.0%}; {n_trials} trials give a standard error of {error:.0%}.")


if __name__ == "__main__":
    main()
