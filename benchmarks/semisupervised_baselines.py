"""What the safe classifier is compared with, each beside its own supervised start.

scikit-learn's models get the setting that has the best F1 on the validation rows.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from sumprod.semisupervised.safe import Pessimist, margin

LDA_STEPS = 60


class Lda(NamedTuple):
    log_prior: np.ndarray
    means: np.ndarray
    root: np.ndarray  # the Cholesky factor of the shared covariance

    @staticmethod
    def fit(x: np.ndarray, shares: np.ndarray) -> "Lda":
        """`shares` is (n_classes, n_rows). One standard row keeps the covariance regular."""
        sizes = shares.sum(axis=1)
        means = shares @ x / sizes[:, None]
        scatter = (x.T * shares.sum(axis=0)) @ x - (means.T * sizes) @ means
        covariance = (scatter + np.eye(x.shape[1])) / (sizes.sum() + 1)
        return Lda(np.log(sizes / sizes.sum()), means, np.linalg.cholesky(covariance))

    def predict_joint_log_proba(self, x: np.ndarray) -> np.ndarray:
        rows, means = (solve_triangular(self.root, a.T, lower=True).T for a in (x, self.means))
        constant = np.log(np.sqrt(2 * np.pi) * self.root.diagonal()).sum()
        return self.log_prior - np.square(rows[:, None] - means).sum(axis=2) / 2 - constant

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_joint_log_proba(x).argmax(axis=1)


def contrastive_lda(x: np.ndarray, y: np.ndarray) -> tuple[Lda, Lda]:
    """Return linear discriminant analysis and MCP-LDA (Loog 2016; Trapp 2020, 4.2.1)."""
    shares = 1.0 * (y == np.arange(y.max() + 1)[:, None])
    best = start = Lda.fit(x, shares)
    baseline, most = start.predict_joint_log_proba(x).T, 0.0
    pessimist = Pessimist(softmax(baseline[:, y < 0], axis=0), np.ones((y < 0).sum()))
    for _ in range(LDA_STEPS):
        shares[:, y < 0] = pessimist.soft_labels
        model = Lda.fit(x, shares)
        gains = model.predict_joint_log_proba(x).T - baseline
        if (worst := margin(gains, y)) > most:
            best, most = model, worst
        pessimist.step(gains[:, y < 0])
    return start, best


def _best(models: Iterable[Any], x: np.ndarray, y: np.ndarray, rate: Callable) -> Any:
    return max((model.fit(x, y) for model in models), key=rate)


def self_training(x: np.ndarray, y: np.ndarray, rate: Callable) -> tuple[Any, Any]:
    start = _best((LogisticRegression(C=c) for c in (1, 10, 0.1)), x[y >= 0], y[y >= 0], rate)
    return start, SelfTrainingClassifier(clone(start)).fit(x, y)


def label_spreading(x: np.ndarray, y: np.ndarray, rate: Callable) -> tuple[Any, Any]:
    """Its own default, gamma=20, is far too narrow for standardised columns."""
    models = [LabelSpreading(gamma=width / x.shape[1]) for width in (4, 1, 16)]
    best = _best([*models, LabelSpreading("knn")], x, y, rate)
    return clone(best).fit(x[y >= 0], y[y >= 0]), best
