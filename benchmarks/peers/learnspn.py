"""DeeProb-kit's LearnSPN on binary tables, with G-test splits and Chow-Liu leaves."""

from importlib.metadata import version

import numpy as np
from deeprob.spn.algorithms.inference import log_likelihood
from deeprob.spn.learning.wrappers import learn_estimator
from deeprob.spn.structure.leaf import Bernoulli

from benchmarks.peers import SEED

VERSION = f"DeeProb-kit {version('deeprob-kit')}"


def score(train: np.ndarray, held_out: np.ndarray) -> float:
    n_columns = train.shape[1]
    root = learn_estimator(
        train.astype(np.float32),
        [Bernoulli] * n_columns,
        [[0, 1]] * n_columns,
        learn_leaf="binary-clt",
        split_cols="gvs",
        random_state=SEED,
        verbose=False,
    )
    return float(log_likelihood(root, held_out.astype(np.float32)).mean())
