"""What the scikit-learn wrappers around a density model have in common."""

from typing import Any

import numpy as np
from sklearn.base import clone

from sumprod.errors import SumprodError
from sumprod.estimators.bayesian import BayesianSPN
from sumprod.estimators.density import DensityModel

_PASSED_ON = ("column_types", "random_state", "n_jobs", "progress")


class WrapperMixin:
    estimator_: DensityModel

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_


def fit_wrapped(wrapper: Any, table: Any) -> Any:
    """Fit a copy of `wrapper.estimator`, under the wrapper's settings that are not None."""
    template = BayesianSPN() if wrapper.estimator is None else wrapper.estimator
    if not isinstance(template, DensityModel):
        raise SumprodError(
            f"estimator must be a density model such as sumprod.BayesianSPN(), not {template!r}."
        )
    settings = {name: value for name in _PASSED_ON if (value := getattr(wrapper, name)) is not None}
    return clone(template).set_params(**settings).fit(table)
