"""Any density model as a scikit-learn transformer that fills gaps."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sumprod.errors import warn
from sumprod.estimators.density import DensityModel
from sumprod.estimators.large import in_memory
from sumprod.estimators.wrapping import WrapperMixin, fit_wrapped
from sumprod.table.decode import fill
from sumprod.table.encode import locate_by_name
from sumprod.table.frames import as_frame, build
from sumprod.table.infer import infer_schema
from sumprod.table.schema import Schema, listing, name_key


class SPNImputer(WrapperMixin, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills each gap from the rest of its row, under a copy of `estimator` (a `BayesianSPN`).

    With `sample_posterior`, gaps take one joint draw instead of their means. The other settings
    replace the estimator's own unless they are None.
    """

    def __init__(
        self,
        estimator: DensityModel | None = None,
        *,
        sample_posterior: bool = False,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.sample_posterior = sample_posterior
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a copy of `estimator`, and keep it as `estimator_`."""
        X = in_memory(X, type(self).__name__)
        self.estimator_ = fit_wrapped(self, X)
        self._constants = _constant_columns(X, self.estimator_.schema_)
        return self

    def transform(self, X: Any) -> Any:
        """Return the same kind of table, with the fitted columns in their fitted order."""
        check_is_fitted(self, "estimator_")
        model = self.estimator_
        table = _with_fitted_columns(X, model.schema_)
        if self.sample_posterior:
            (table,) = model.impute(table, draws=1, random_state=model.random_state)
        else:
            table = model.impute(table)
        if self._constants is None:
            return table
        return fill(table, self._constants, np.zeros((len(table), len(self._constants.modelled))))


def _constant_columns(table: Any, schema: Schema) -> Schema | None:
    """Return a schema of just the constant columns: the model keeps no value to fill them with."""
    constant = {c.name for c in schema.columns if c.kind == "ignore" and c.note == "constant"}
    kinds = {c.name: "category" if c.name in constant else "ignore" for c in schema.columns}
    return infer_schema(table, kinds) if constant else None


def _with_fitted_columns(table: Any, schema: Schema) -> Any:
    """Later steps of a pipeline find columns by position, and `set_output` names them so."""
    frame = as_frame(table)
    if frame.library == "numpy":
        return frame.native
    found = locate_by_name(frame, schema, schema.columns)
    sources = {column.name: at for column, at in zip(schema.columns, found, strict=True)}
    if set(sources.values()) == {None}:  # After a fit on an array, names mean nothing.
        return np.asarray(table) if schema.library == "numpy" else table
    if list(map(name_key, sources)) == list(map(name_key, frame.names)):
        return table
    absent = [name for name, source in sources.items() if source is None]
    extra = [frame.names[at] for at in sorted({*range(len(frame.names))} - {*found})]
    notes = [f"Absent columns are imputed: {listing(absent)}."] if absent else []
    notes += [f"Columns that the model lacks are dropped: {listing(extra)}."] if extra else []
    if notes:
        warn(" ".join(notes))
    gaps = pd.Series(np.nan, frame.series(0).index)
    columns = {name: gaps if at is None else frame.series(at) for name, at in sources.items()}
    return build(frame.library, columns)
