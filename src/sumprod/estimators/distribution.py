"""One column's distribution, given one condition or each row of a table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.errors import SumprodError
from sumprod.estimators.answers import Interval
from sumprod.estimators.display import distribution_html
from sumprod.estimators.numeric import leaf_moments, ordering_numbers
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.conditional import Conditional
from sumprod.queries.draws import mass_intervals, mean_intervals
from sumprod.table.decode import decode_column, like
from sumprod.table.encode import encode_value
from sumprod.table.levels import plain_level
from sumprod.table.schema import Column

_DURATION = Column("spread", "real", dtype="timedelta64[ns]")


def _is_time(column: Column) -> bool:
    return column.kind == "datetime" or column.dtype.startswith("timedelta")


def _decode_means(column: Column, means: FloatArray) -> np.ndarray:
    return decode_column(column, means.ravel()).reshape(means.shape) if _is_time(column) else means


class Distribution:
    """Given a dict, answers are single values. Given a table, they have one entry a row."""

    def __init__(
        self,
        column: Column,
        conditional: Conditional,
        table: Any,
        parameter_draws: Callable[[float], Circuit],
    ) -> None:
        self.column, self._conditional, self._table = column, conditional, table
        self._parameter_draws = parameter_draws

    def _repr_html_(self) -> str | None:
        return distribution_html(self)

    def __repr__(self) -> str:
        head = f"Distribution of {self.column.name!r}"
        if self._table is not None:
            return f"{head} for each of {self._conditional.n_rows:,} rows"
        if self.column.levels:
            top = self.probabilities().nlargest(6)
            shown = ", ".join(f"{level} {p:.3f}" for level, p in top.items())
            return f"{head}: {shown}{', ...' if len(top) < len(self.column.levels) else ''}"
        low, median, high = map(plain_level, self.quantile([0.05, 0.5, 0.95]))
        return f"{head}: median {median}, 90% between {low} and {high}"

    def _shaped(self, by_row: np.ndarray) -> Any:
        if self._table is not None:
            return by_row
        return pd.Series(by_row).item() if by_row.ndim == 1 else by_row[0]

    def _moments(self) -> tuple[FloatArray, FloatArray]:
        return self._conditional.moments(*leaf_moments(self.column, self._conditional.leaves))

    def mean(self, interval: float | None = None) -> Any:
        """Return the mean; with `interval`, an `Interval` of it over draws of the parameters."""
        mean = self._shaped(_decode_means(self.column, self._moments()[0]))
        if interval is None:
            return mean
        draws, own = self._parameter_draws(interval), self._conditional
        means, _ = leaf_moments(self.column, own.evidence.leaves(draws, own.column))
        ends = mean_intervals(draws, own.evidence, {own.column: means}, interval, own.runner)
        return Interval(mean, *map(self._shaped, _decode_means(self.column, ends[..., 0])))

    def std(self) -> Any:
        """Return the standard deviation; of dates, a duration."""
        spread = np.sqrt(self._moments()[1])
        if _is_time(self.column):
            return self._shaped(decode_column(_DURATION, spread))
        return self._shaped(spread)

    def quantile(self, q: Any) -> Any:
        """Return the least value whose cdf reaches `q`; several values of `q` add a last axis."""
        levels = np.asarray(q, float)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise SumprodError(f"A quantile's q must lie between 0 and 1, not {q!r}.")
        numbers = ordering_numbers(self.column)
        if numbers is None:
            found = self._conditional.quantiles(levels.ravel())
        else:
            order = np.argsort(numbers)
            cdf = self._level_masses()[:, order].cumsum(axis=1)[:, None, :-1]
            found = order[(cdf < np.maximum(levels.reshape(-1, 1), 1e-300)).sum(axis=2)] * 1.0
        values = decode_column(self.column, found.ravel())
        return self._shaped(values.reshape(len(found), *levels.shape))

    def median(self) -> Any:
        """Return the quantile at 0.5."""
        return self.quantile(0.5)

    def cdf(self, value: Any) -> Any:
        """Return P(column ≤ value)."""
        numbers = ordering_numbers(self.column)
        if numbers is None:
            return self._at(self._conditional.cdf, value, self.column)
        masses, scale = self._level_masses(), Column(self.column.name, "real")
        return self._at(lambda x: np.vecdot(masses, numbers <= x[:, None]), value, scale)

    def pdf(self, value: Any) -> Any:
        """Return the density at `value`; of a level, an integer or a point mass, its mass."""
        return self._at(self._conditional.density, value, self.column)

    def probabilities(self, interval: float | None = None) -> Any:
        """Return the probability of each level: a Series, or a table with a column for each.

        For an integer column with few values, these are the values that the model was fitted on.
        With `interval`, and given a dict, return an `Interval` over draws of the parameters.
        """
        own, labels = self._conditional, list(self.column.levels)
        if labels:
            values = np.arange(len(labels)) * 1.0
        elif isinstance(own.leaves, NumberLeaves) and own.leaves.axis.is_listed:
            values = own.leaves.axis.atoms
            labels = decode_column(self.column, values).tolist()
        else:
            raise SumprodError(
                f"Column {self.column.name!r} has too many values to list. Use pdf or cdf."
            )
        if self._table is not None:
            if interval is not None:
                raise SumprodError("An interval of probabilities needs a dict as the condition.")
            return like(self._table, own.masses(values), labels)
        series = partial(pd.Series, index=labels, name=self.column.name)
        masses = series(own.masses(values)[0])
        if interval is None:
            return masses
        draws = self._parameter_draws(interval)
        ends = mass_intervals(draws, own.evidence, own.column, values, interval)
        return Interval(masses, *map(series, ends))

    def _level_masses(self) -> FloatArray:
        return self._conditional.masses(np.arange(len(self.column.levels)) * 1.0)

    def _at(self, function: Callable[[FloatArray], FloatArray], value: Any, scale: Column) -> Any:
        values = np.asarray(value)
        if scale.kind in ("integer", "real") and values.dtype.kind in "iuf":
            x = values.astype(float).ravel()
        else:
            cells = values if values.dtype.kind in "Mm" else np.asarray(value, object)
            index, distinct = pd.factorize(cells.ravel())
            x = np.array([*(encode_value(scale, cell) for cell in distinct), np.nan])[index]
        shape = values.shape
        if self._table is not None:
            shape = (self._conditional.n_rows,)
            if values.shape not in ((), shape):
                raise SumprodError(f"Give one value, or one for each of the {shape[0]:,} rows.")
            x = np.broadcast_to(x, shape)
        answers = np.where(
            np.isnan(x), np.nan, function(np.nan_to_num(x, posinf=1e300, neginf=-1e300))
        )
        return answers.reshape(shape) if shape else float(answers[0])
