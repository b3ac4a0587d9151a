"""The deep structured mixture of Gaussian processes as an estimator."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError, SumprodWarning
from sumprod.estimators.arguments import generator, require_count
from sumprod.estimators.coding import Coding
from sumprod.estimators.large import in_memory
from sumprod.estimators.model import Model
from sumprod.estimators.streaming import streamed
from sumprod.estimators.targets import read_targets, with_counters
from sumprod.estimators.training import checked_weights
from sumprod.gp.covariance import KERNELS
from sumprod.gp.draws import draw_functions
from sumprod.gp.features import tamed
from sumprod.gp.fit import fit_regression
from sumprod.gp.mixture import Mixture
from sumprod.gp.regression import Regression
from sumprod.gp.settings import Settings
from sumprod.gp.threads import serial_blas
from sumprod.queries.rows import Runner
from sumprod.storage.archive import Archive
from sumprod.storage.experts import Regressions, n_levels, pack_regressions, unpack_regressions
from sumprod.table.infer import infer_schema
from sumprod.table.schema import Name, listing
from sumprod.table.stream import is_path

Measure = Callable[[Regression, Mixture, Any], Any]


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
        columns = [_usable(*pair) for pair in zip(targets.names, targets.values.T, strict=True)]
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

        def moments(fit: Regression, mixture: Mixture, _: Any) -> FloatArray:
            mean, std = fit.target.inverse(mixture.mean()), fit.unit * np.sqrt(mixture.variance())
            return np.column_stack([mean, std])

        mean, std = np.moveaxis(self._shaped(self._measure(X, moments, 2)), -1, 0).copy()
        return (mean, std) if return_std else mean

    def predict_quantiles(self, X: Any, levels: Any) -> FloatArray:
        """Return (n_rows, n_levels) quantiles of y; with several targets, their axis is second."""
        shares = _levels(levels)

        def quantiles(fit: Regression, mixture: Mixture, _: Any) -> FloatArray:
            return fit.target.inverse(np.column_stack([mixture.quantile(at) for at in shares]))

        return self._shaped(self._measure(X, quantiles, len(shares)))

    def log_predictive_density(self, X: Any, y: Any) -> FloatArray:
        """Return log p(y | x) for each row, in y's own units. A missing target is summed out."""

        def scores(fit: Regression, mixture: Mixture, values: FloatArray) -> FloatArray:
            found = mixture.log_density(fit.target.forward(np.nan_to_num(values)))
            return np.where(np.isnan(values), 0.0, found - np.log(fit.unit))[:, None]

        return self._measure(X, scores, 1, (y,)).sum(axis=(1, 2))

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
        require_count("n_samples", n_samples, 1)
        cells, fits, rng = _cells(self._coding, X), self._all.fits, generator(random_state)
        with self._working("Sampling", len(fits)) as runner:
            draws = [
                fit.target.inverse(draw_functions(fit, cells, n_samples, rng, runner))
                for fit in fits
            ]
        return self._shaped(np.stack(draws, axis=1))

    @property
    def log_marginal_likelihood_(self) -> float:
        """The exact log p(y | X) of the training rows, whatever `weights` is."""
        return float(sum(fit.log_marginal_likelihood for fit in self._all.fits))

    @property
    def experts_(self) -> pd.DataFrame:
        """Each expert's size, covariance, log-evidence and posterior probability."""
        frames = []
        for name, fit in zip(self.target_names_, self._all.fits, strict=True):
            committee = fit.committee
            n_rows = np.array([committee.sites.counts[rows].sum() for rows in committee.members])
            columns = {
                "target": name,
                "branch": committee.structure.branch,
                "covariance": committee.choice,
                "size": committee.sizes,
                "rows": n_rows.astype(int),
                "log_evidence": fit.log_evidence - n_rows * np.log(fit.unit),
                "posterior": np.exp(fit.posterior.log_flows),
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    @property
    def covariances_(self) -> pd.DataFrame:
        """Each covariance's signal and noise in y's unit, and each standardised input's length."""
        rows = {}
        for name, fit in zip(self.target_names_, self._all.fits, strict=True):
            pairs = zip(fit.features.readings, self.schema_.modelled, strict=True)
            labels = [
                label for one, column in pairs for label in one.labels(column.name, column.levels)
            ]
            labels += ["(trend)"] * bool(len(fit.features.slopes))
            for number, covariance in enumerate(fit.committee.covariances):
                signal = fit.unit * np.sqrt(covariance.amplitude)
                rows[name, number] = {
                    "kernel": KERNELS[covariance.kernel],
                    "signal": signal,
                    "noise": signal * np.sqrt(covariance.noise),
                } | {f"length: {a}": b for a, b in zip(labels, covariance.lengths, strict=False)}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["target", "covariance"])

    @contextmanager
    def _working(self, label: str, n_targets: int) -> Iterator[Runner]:
        with self._running(label) as runner, serial_blas():
            yield runner.share(1 / n_targets)

    def _measure(self, X: Any, measure: Measure, width: int, y: tuple[Any, ...] = ()) -> FloatArray:
        """Return (n_rows, n_targets, width) measures of the predictive mixtures."""
        if is_path(X) and not y:
            return streamed(self, X, lambda model, batch: model._measure(batch, measure, width))
        cells, fits = _cells(self._coding, X), self._all.fits
        found = np.empty((len(cells), len(fits), width))
        values = read_targets(y[0], len(cells), self.target_names_).values if y else found[..., 0]
        with self._working("Predicting", len(fits)) as runner:
            for target, fit in enumerate(fits):

                def task(rows: IntArray, mixture: Mixture, at: int = target) -> None:
                    found[rows, at] = measure(fits[at], mixture, values[rows, at])

                fit.answer(cells, task, runner)
        return found

    def _shaped(self, by_target: FloatArray) -> FloatArray:
        return by_target[:, 0] if self._all.is_flat else by_target

    @property
    def _all(self) -> Regressions:
        check_is_fitted(self, "schema_")
        return self._regressions

    def _take(self, coding: Coding, regressions: Regressions) -> Self:
        self._regressions, self.target_names_ = regressions, list(regressions.names)
        self._adopt_coding(coding)
        return self

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        return pack_regressions(self._all)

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


def _usable(name: Name, values: FloatArray) -> tuple[FloatArray, float]:
    """Return a target with gaps for its wild values, and the resolution it was recorded at."""
    if np.isnan(values).all():
        raise SumprodError(f"The target {name!r} has no values. Give it some to learn from.")
    tame, axis = tamed(values)
    if len(wild := values[np.isnan(tame) & ~np.isnan(values)]):
        warnings.warn(
            f"Values of the target {name!r} that are far from all others are taken for mistakes, "
            f"and not learned from: {listing(wild.tolist())}.",
            SumprodWarning,
            stacklevel=3,
        )
    return tame, axis.resolution


def _levels(levels: Any) -> FloatArray:
    try:
        shares = np.atleast_1d(np.asarray(levels, float))
    except (TypeError, ValueError):
        shares = np.zeros(0)
    if shares.ndim > 1 or not len(shares) or not ((shares >= 0) & (shares <= 1)).all():
        raise SumprodError(f"levels must be numbers from 0 to 1, not {levels!r:.60}.")
    return shares
