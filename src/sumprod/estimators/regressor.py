"""The deep structured mixture of Gaussian processes as an estimator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray
from sumprod.checks import generator, require_whole
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.expert_tables import covariances_table, experts_table
from sumprod.estimators.large import in_memory
from sumprod.estimators.model import Model
from sumprod.estimators.streaming import open_for, streamed
from sumprod.estimators.targets import learnable, read_targets, with_counters
from sumprod.estimators.training import checked_weights
from sumprod.gp.draws import draw_functions
from sumprod.gp.fit import fit_regression
from sumprod.gp.predictions import log_densities, means_and_stds, quantiles
from sumprod.gp.regression import Regression
from sumprod.gp.settings import Settings
from sumprod.gp.threads import serial_blas
from sumprod.queries.rows import Runner
from sumprod.storage.archive import Archive
from sumprod.storage.experts import Regressions, n_levels, pack_regressions, unpack_regressions
from sumprod.table.infer import infer_schema
from sumprod.table.stream import is_path

Answer = Callable[[Regression, FloatArray, Runner], FloatArray]  # of one target, for encoded rows


class DSMGPRegressor(RegressorMixin, Model):
    """Regression by Gaussian-process experts on many random partitions (Trapp 2020, chapter 6).

    Each target has a model of its own. A setting left at None is chosen from the table. The model,
    and so its file, holds the training rows.

    Args:
        kernel: "matern12", "matern32", "matern52", "se", or a list of them for a sum node to weigh.
            "auto" tries all four, and drops those that the evidence is clearly against.
        effort: Scales the work that the automatic settings choose.
        n_sum_children: Random partitions under each sum, K_S.
        n_product_children: Parts of each split, K_P.
        expert_size: The most distinct inputs that an expert holds, M.
        depth: Layers of sums. Each row is in `n_sum_children ** depth` experts for each kernel.
        weights: "stacked" pools experts as best predicts left-out rows. "posterior" is the exact
            Bayesian mixture. "uniform" and "precision" mix experts evenly, or by 1 / variance.
        local_scale: Whether each expert has a mean and an overall variance of its own.
        fine_tune: Whether each expert then learns hyperparameters of its own. It is slow.
        derive_inputs: Whether to add unskewed copies of skewed inputs, and a linear trend.
        cache_size: Megabytes of Cholesky factors to keep. Others are made again when needed.
        column_types: A kind for every column, or a dict of kinds by column.
        random_state: A seed. It gives the same model for any `n_jobs`.
        n_jobs: Threads; None is every core that the process may use.
        progress: Whether long work shows a bar; None shows it at a terminal or in a notebook.

    Attributes:
        target_names_: The name of each column of `y`; "y" for a vector that had none.
    """

    _cells_a_batch = 2**23  # Each batch makes anew the factors that are not kept.

    def __init__(
        self,
        kernel: Any = "auto",
        *,
        effort: float = 1.0,
        n_sum_children: int | None = None,
        n_product_children: int = 2,
        expert_size: int | None = None,
        depth: int = 1,
        weights: str = "stacked",
        local_scale: bool = True,
        fine_tune: bool = False,
        derive_inputs: bool = True,
        cache_size: float = 500,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.kernel = kernel
        self.effort = effort
        self.n_sum_children = n_sum_children
        self.n_product_children = n_product_children
        self.expert_size = expert_size
        self.depth = depth
        self.weights = weights
        self.local_scale = local_scale
        self.fine_tune = fine_tune
        self.derive_inputs = derive_inputs
        self.cache_size = cache_size
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _settings(self) -> Settings:
        return Settings(*(getattr(self, name) for name in Settings._fields)).checked()

    def fit(self, X: Any, y: Any) -> Self:
        """Learn each column of y from a table as it is. Rows without a target are passed over."""
        settings, rng = self._settings(), generator(self.random_state)
        X = in_memory(X, type(self).__name__)
        coding = Coding(infer_schema(X, with_counters(X, self.column_types)))
        cells = _cells(coding, X)
        targets = read_targets(y, len(cells))
        columns = [learnable(*pair) for pair in zip(targets.names, targets.values.T, strict=True)]
        settings = settings._replace(cache_size=settings.cache_size / len(columns))
        fits, levels = [], n_levels(coding.schema)
        with self._working("Fitting", len(columns)) as runner:
            for values, resolution in columns:
                known = ~np.isnan(values)
                rows = cells if known.all() else cells[known]
                fits.append(
                    fit_regression(rows, levels, values[known], resolution, settings, rng, runner)
                )
        return self._take(coding, Regressions(fits, targets.names, targets.is_flat))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return each row's mean, and if asked its standard deviation, which includes the noise."""
        mean, std = np.moveaxis(self._answers(X, means_and_stds), -1, 0).copy()
        return (mean, std) if return_std else mean

    def predict_quantiles(self, X: Any, q: Any) -> FloatArray:
        """Return each row's quantile of y at `q`; several values of `q` add a last axis."""
        probabilities = _checked_q(q)
        found = self._answers(X, partial(quantiles, q=probabilities.ravel()))
        return found if probabilities.ndim else found[..., 0]

    def log_predictive_density(self, X: Any, y: Any) -> FloatArray:
        """Return log p(y | x) for each row, in y's own units. A missing target is summed out."""
        cells, fits = _cells(self._coding, self._whole(X)), self._fitted.fits
        values = read_targets(y, len(cells), self.target_names_).values
        with self._working("Predicting", len(fits)) as runner:
            pairs = zip(fits, values.T, strict=True)
            return np.sum([log_densities(fit, cells, runner, own) for fit, own in pairs], axis=0)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the targets, each on the rows that have it."""
        predicted = self.predict(X).reshape(-1, len(self.target_names_))
        values = read_targets(y, len(predicted), self.target_names_).values
        weights = np.ones(len(values)) if sample_weight is None else sample_weight
        weights = checked_weights(weights, len(values))
        scores = [
            r2_score(true[known], mean[known], sample_weight=weights[known])
            for true, mean, known in zip(values.T, predicted.T, ~np.isnan(values.T), strict=True)
            if known.any()
        ]
        return float(np.mean(scores)) if scores else np.nan

    def sample_functions(self, X: Any, n_samples: int = 1, random_state: Any = None) -> FloatArray:
        """Return (n_rows, n_samples) values of random functions, without noise."""
        count, rng = require_whole("n_samples", n_samples, 1), generator(random_state)
        draw = partial(draw_functions, n_samples=count, rng=rng)
        return self._answers(self._whole(X), draw, "Sampling")

    @property
    def log_marginal_likelihood_(self) -> float:
        """The exact log p(y | X) of the training rows, whatever `weights` is."""
        return float(sum(fit.log_marginal_likelihood for fit in self._fitted.fits))

    @property
    def experts_(self) -> pd.DataFrame:
        """Each expert's size, covariance, log-evidence and posterior probability."""
        fits, names, _ = self._fitted
        return pd.concat(map(experts_table, names, fits), ignore_index=True)

    @property
    def covariances_(self) -> pd.DataFrame:
        """Each covariance's signal and noise in y's unit, and each standardised input's length."""
        fits, names, _ = self._fitted
        return pd.concat(map(partial(covariances_table, schema=self.schema_), names, fits))

    @contextmanager
    def _working(self, label: str, n_targets: int) -> Iterator[Runner]:
        with self._running(label) as runner, serial_blas():
            yield runner.share(1 / n_targets)

    def _whole(self, X: Any) -> Any:
        return in_memory(open_for(self, X) if is_path(X) else X, type(self).__name__)

    def _answers(self, X: Any, answer: Answer, label: str = "Predicting") -> FloatArray:
        """Return the targets' answers, along a second axis unless y was a vector."""
        if is_path(X):
            return streamed(self, X, lambda model, batch: model._answers(batch, answer))
        cells, (fits, _, is_flat) = _cells(self._coding, X), self._fitted
        with self._working(label, len(fits)) as runner:
            found = [answer(fit, cells, runner) for fit in fits]
        return found[0] if is_flat else np.stack(found, axis=1)

    @property
    def _fitted(self) -> Regressions:
        check_is_fitted(self, "schema_")
        return self._regressions

    def _take(self, coding: Coding, regressions: Regressions) -> Self:
        self._regressions, self.target_names_ = regressions, list(regressions.names)
        self._adopt_coding(coding)
        return self

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        return pack_regressions(self._fitted)

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        budget = self._settings().cache_size * 2**20
        self._take(coding, unpack_regressions(stored, archive, coding.schema, budget))


def _cells(coding: Coding, table: Any) -> FloatArray:
    """Return the encoded table. An unseen level says as little as a gap does."""
    cells = coding.cells(table)
    for position, column in enumerate(coding.schema.modelled):
        if column.levels:
            cells[cells[:, position] == len(column.levels), position] = np.nan
    return cells


def _checked_q(q: Any) -> FloatArray:
    try:
        values = np.asarray(q, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.ndim > 1 or not values.size or not ((values >= 0) & (values <= 1)).all():
        raise SumprodError(f"q must be a number from 0 to 1, or a list of them, not {q!r:.60}.")
    return values
