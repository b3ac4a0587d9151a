"""What every estimator has: a schema, threads and progress, and a model file."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sumprod.errors import SumprodError
from sumprod.estimators import loading
from sumprod.estimators.coding import Coding
from sumprod.estimators.display import model_html
from sumprod.estimators.progress import running
from sumprod.queries.rows import Runner
from sumprod.storage.archive import Archive
from sumprod.table.schema import Schema


class Model(BaseEstimator):
    """A subclass's `fit` and `_unpack` both call `_adopt_coding`, once all else has succeeded."""

    n_jobs: int | None
    progress: bool | None
    random_state: Any
    schema_: Schema
    _cells_a_batch: int | None = None  # of a file that is queried; None is the usual number

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # It is absent if scikit-learn is set to display text.
        return partial(model_html, self) if "schema_" in self.__dict__ else diagram

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self)} | html

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `sumprod.load` reads."""
        loading.save(self, path)

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        """Return what was learned, bar the schema, as JSON and named arrays."""
        raise NotImplementedError

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        """Become the model that `_pack` described, trusting nothing: raise `DamageError`."""
        raise NotImplementedError

    def _adopt_coding(self, coding: Coding) -> None:
        self._fitted_coding, self.schema_ = coding, coding.schema
        names = [column.name for column in coding.schema.columns]
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    @property
    def _coding(self) -> Coding:
        if "schema_" not in self.__dict__:  # The check itself would slow a query of one row.
            check_is_fitted(self, "schema_")
        return self._fitted_coding

    def _running(self, label: str) -> AbstractContextManager[Runner]:
        if not (self.n_jobs is None or isinstance(self.n_jobs, Integral)):
            raise SumprodError(f"n_jobs must be None or a whole number, not {self.n_jobs!r:.60}.")
        return running(label, self.n_jobs, self.progress)
