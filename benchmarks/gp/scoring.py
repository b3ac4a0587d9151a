"""The regressor as the benchmarks run it, and the scores of its predictions and of others'."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import norm

from benchmarks.peers import SEED
from sumprod import DSMGPRegressor

INTERVAL = (0.05, 0.95)


class Scores(NamedTuple):
    """With several targets, errors are their mean and the NLPD is their sum, as in table 6.2."""

    rmse: float
    mae: float
    nlpd: float

    def __str__(self) -> str:
        return f"{self.rmse:.3f} / {self.nlpd:.2f}"


def gaussian_scores(mean: np.ndarray, variance: np.ndarray, truth: np.ndarray) -> Scores:
    errors = mean - truth
    nlpd = -norm.logpdf(errors, scale=np.sqrt(variance)).sum() / len(errors)
    return Scores(np.sqrt(np.mean(errors**2)), abs(errors).mean(), nlpd)


def model_scores(model: DSMGPRegressor, inputs: np.ndarray, truth: np.ndarray) -> Scores:
    errors = model.predict(inputs) - truth
    nlpd = -model.log_predictive_density(inputs, truth).mean()
    return Scores(np.sqrt(np.mean(errors**2)), abs(errors).mean(), nlpd)


def regressor(options: Namespace, **parameters: Any) -> DSMGPRegressor:
    """Return a seeded model on one thread. `--set` overrides `parameters`."""
    fixed = {"random_state": SEED, "n_jobs": 1, "progress": False}
    return DSMGPRegressor(**fixed | parameters | dict(options.settings))


def compile_loops() -> None:
    inputs = np.linspace(0, 1, 30)[:, None]
    DSMGPRegressor(n_jobs=1).fit(inputs, np.sin(inputs[:, 0])).predict(inputs)
