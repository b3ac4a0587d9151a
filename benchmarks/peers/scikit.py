"""scikit-learn's imputers, mixtures and outlier detectors."""

import numpy as np
import sklearn
from sklearn.ensemble import ExtraTreesRegressor, IsolationForest
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.peers import SEED, THREADS

VERSION = f"scikit-learn {sklearn.__version__}"


def _impute(imputer: IterativeImputer, cells: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    centre, spread = np.nanmean(cells, axis=0), np.nanstd(cells, axis=0)
    spread[spread == 0] = 1
    filled = imputer.fit_transform((cells - centre) / spread) * spread + centre
    filled = filled.clip(np.nanmin(cells, axis=0), np.nanmax(cells, axis=0))
    return np.where(n_levels > 0, filled.round(), filled)


def impute_ridge(cells: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    return _impute(IterativeImputer(random_state=SEED), cells, n_levels)


def impute_trees(cells: np.ndarray, n_levels: np.ndarray, n_trees: int, rounds: int) -> np.ndarray:
    trees = ExtraTreesRegressor(n_trees, n_jobs=THREADS, random_state=SEED)
    return _impute(IterativeImputer(trees, max_iter=rounds, random_state=SEED), cells, n_levels)


def impute_bits(cells: np.ndarray) -> np.ndarray:
    """Fill each gap of a binary table with the vote of its five nearest rows."""
    return KNNImputer(keep_empty_features=True).fit_transform(cells).round()


def score_mixture(train: np.ndarray, held_out: np.ndarray) -> float:
    """Choose the components and their ridge on a fifth of `train`, then fit all of it.

    The search ends when two sizes in a row have done no better.
    """
    check, rest = np.split(train, [len(train) // 5])
    sizes = [size for size in (1, 2, 3, 5, 8, 12, 20, 32, 48) if size <= len(rest)]
    best, best_score, best_place = None, -np.inf, 0
    for place, size in enumerate(sizes):
        for ridge in (1e-6, 1e-3):
            mixture = GaussianMixture(size, reg_covar=ridge, random_state=SEED)
            if (score := mixture.fit(rest).score(check)) > best_score:
                best, best_score, best_place = mixture, score, place
        if place == best_place + 2:
            break
    return best.fit(train).score(held_out)


def score_dp_mixture(train: np.ndarray, held_out: np.ndarray) -> float:
    """Score the mixture at its fitted parameters.

    Its own `score` is a variational bound, which is lower and does not integrate to 1.
    """
    fitted = BayesianGaussianMixture(n_components=30, max_iter=300, random_state=SEED).fit(train)
    mixture = GaussianMixture(fitted.n_components)
    for name in ("weights_", "means_", "precisions_cholesky_"):
        setattr(mixture, name, getattr(fitted, name))
    return mixture.score(held_out)


def isolation_forest(cells: np.ndarray) -> np.ndarray:
    return -IsolationForest(n_jobs=THREADS, random_state=SEED).fit(cells).score_samples(cells)


def local_outlier_factor(cells: np.ndarray) -> np.ndarray:
    return -LocalOutlierFactor(n_jobs=THREADS).fit(cells).negative_outlier_factor_
