"""Any density model as a scikit-learn outlier detector."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.estimators.density import DensityModel
from sumprod.estimators.large import in_memory
from sumprod.estimators.wrapping import WrapperMixin, fit_wrapped
from sumprod.hashing import row_hashes

_ODD = 3.0  # standard deviations


class SPNOutlierDetector(WrapperMixin, OutlierMixin, BaseEstimator):
    """Flags the rows with the highest `outlier_scores` under a copy of `estimator`.

    `contamination` is the share of training rows to flag; "auto" flags any row more than three
    standard deviations out. A training row scores as if it had been held out, whenever it is met:
    the detector keeps a hash of each. The other settings replace the estimator's unless None.
    """

    def __init__(
        self,
        estimator: DensityModel | None = None,
        *,
        contamination: float | str = "auto",
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a copy of `estimator`, keep it as `estimator_`, and set the threshold `offset_`."""
        share: Any = self.contamination
        if share != "auto" and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise SumprodError(f"contamination must be 'auto' or in (0, 0.5], not {share!r}.")
        X = in_memory(X, type(self).__name__)
        self.estimator_ = fit_wrapped(self, X)
        hashes = row_hashes(self.estimator_._coding.cells(X))
        self._hashes, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
        self._scores = -self.estimator_.outlier_scores(X, fitted=True)[first]
        self.offset_ = (
            -_ODD if share == "auto" else float(np.quantile(self._scores[copy_of], share))
        )
        return self

    def score_samples(self, X: Any) -> FloatArray:
        """Return minus the outlier score: as in scikit-learn, lower is odder."""
        check_is_fitted(self, "estimator_")
        scores = -self.estimator_.outlier_scores(X, fitted=False)
        hashes = row_hashes(self.estimator_._coding.cells(X, optional=self._names))
        known = np.searchsorted(self._hashes[:-1], hashes)
        return np.where(self._hashes[known] == hashes, self._scores[known], scores)

    @property
    def _names(self) -> list[Any]:
        return [column.name for column in self.estimator_.schema_.columns]

    def decision_function(self, X: Any) -> FloatArray:
        """Return scores that are negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> IntArray:
        """Return -1 for each outlier and 1 for every other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)
