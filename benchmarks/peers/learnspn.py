"""DeeProb-kit's LearnSPN on binary tables, with G-test splits."""

import time
from importlib.metadata import version

import numpy as np
from deeprob.spn.algorithms.inference import log_likelihood
from deeprob.spn.learning.wrappers import learn_estimator
from deeprob.spn.structure.leaf import Bernoulli
from deeprob.spn.structure.node import Node
from threadpoolctl import threadpool_limits

from benchmarks.peers import SEED

VERSION = f"DeeProb-kit {version('deeprob-kit')}"


def _fit(train: np.ndarray, leaves: str) -> Node:
    n_columns = train.shape[1]
    return learn_estimator(
        train.astype(np.float32),
        [Bernoulli] * n_columns,
        [[0, 1]] * n_columns,
        learn_leaf=leaves,
        split_cols="gvs",
        random_state=SEED,
        verbose=False,
    )


def score(train: np.ndarray, held_out: np.ndarray) -> float:
    """Return the mean log-likelihood with Chow-Liu leaves, its best."""
    return float(log_likelihood(_fit(train, "binary-clt"), held_out.astype(np.float32)).mean())


@threadpool_limits.wrap(1)  # A second thread would count its waiting as CPU time.
def measure(train: np.ndarray, held_out: np.ndarray, leaves: str) -> tuple[float, float, float]:
    """Return the mean log-likelihood, the CPU seconds of the fit, and of the best of 3 scorings."""
    _fit(train[:600, :8], leaves)  # scikit-learn loads its k-means on first use.
    rows, start = held_out.astype(np.float32), time.process_time()
    root = _fit(train, leaves)
    clock = [time.process_time()]
    for _ in range(3):
        found = log_likelihood(root, rows)
        clock.append(time.process_time())
    return float(found.mean()), clock[0] - start, float(np.diff(clock).min())
