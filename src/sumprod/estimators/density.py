"""The queries that every density model shares: tables in, tables out."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.base import DensityMixin

from sumprod.arrays import FloatArray
from sumprod.checks import generator, require_whole
from sumprod.circuit.circuit import Circuit
from sumprod.cluster.client import is_dask_frame
from sumprod.engine.blocks import n_workers
from sumprod.errors import SumprodError
from sumprod.estimators import batched
from sumprod.estimators.answers import Estimate, Interval, check_level
from sumprod.estimators.coding import Coding, warn_of_extrapolation
from sumprod.estimators.distribution import Distribution
from sumprod.estimators.groups import Groups, find_groups
from sumprod.estimators.model import Model
from sumprod.estimators.numeric import numeric_moments
from sumprod.estimators.streaming import Stream, open_for, streamed
from sumprod.queries import moments, rows
from sumprod.queries.conditional import Conditional
from sumprod.queries.dependence import dependence
from sumprod.queries.draws import mean_intervals
from sumprod.queries.evidence import Evidence
from sumprod.queries.information import Information
from sumprod.queries.oddness import oddness
from sumprod.queries.probability import probability, probability_interval
from sumprod.queries.rows import Runner
from sumprod.table.decode import like
from sumprod.table.stream import is_path
from sumprod.table.write import output_format, refuse_overwriting, write_batches

Conditions = Mapping[Any, Any]
Output = str | os.PathLike[str] | None
MAX_SAMPLED_CELLS = 2 * 10**9


def _as_names(names: Any) -> list[Hashable]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


class DensityModel(DensityMixin, Model):
    """A model of whole rows. Every query follows from its circuit."""

    # A subclass's `fit` and `_unpack` call `_adopt`, which sets this.

    circuit_: Circuit

    def _adopt(self, coding: Coding, circuit: Circuit) -> None:
        self.circuit_ = replace(circuit, schema=coding.schema)
        self._adopt_coding(coding)

    def _names(self, positions: Iterable[int]) -> pd.Index:
        return pd.Index([self.schema_.modelled[position].name for position in positions])

    def _given(self, conditions: Any) -> Evidence:
        evidence = self._coding.given(conditions)
        warn_of_extrapolation(self.schema_, self.circuit_, evidence)
        return evidence

    def _one_draw(self, rng: Generator) -> Circuit:
        """Return the circuit for one table of a multiple imputation."""
        return self.circuit_

    def _many_draws(self) -> Circuit:
        raise SumprodError(f"{type(self).__name__} has no posterior, so it gives no interval.")

    def _parameter_draws(self, level: float) -> Circuit:
        check_level(level)
        return self._many_draws()

    def score_samples(self, X: Any) -> FloatArray:
        """Return log p(row) in the table's own units, with missing cells summed out.

        A path is read in batches. A Dask DataFrame gives a lazy Series.
        """
        if not isinstance(X, np.ndarray):
            if is_path(X):
                return streamed(self, X, type(self).score_samples, "Scoring")
            if is_dask_frame(X):
                return batched.over_partitions(self, "score_samples", X, ("log_density", float))
        cells = self._coding.cells(X)
        with self._running("Scoring") as runner:
            return rows.score(self.circuit_, Evidence(cells), runner)

    def score(self, X: Any, y: None = None) -> float:
        """Return the mean of `score_samples`."""
        if is_path(X):
            return batched.mean_score(Stream(self, open_for(self, X)))
        scores: Any = self.score_samples(X)
        if is_dask_frame(X):
            return float(scores.mean().compute())
        return float(scores.mean()) if len(scores) else np.nan

    def outlier_scores(self, X: Any, fitted: bool | None = None) -> FloatArray:
        """Return how odd each row is, in about standard deviations; higher is odder.

        The scale depends neither on units nor on which cells are missing. With `fitted`, X is the
        training table, and each row is scored as if it had been held out. None detects that case.
        """
        if not is_path(X):
            return self._oddness(self._coding.cells(X), fitted)
        table = open_for(self, X)
        known = batched.held_out_oddness(Stream(self, table), fitted)
        if known is not None:
            return known
        return streamed(self, table, lambda m, b: m.outlier_scores(b, False), "Finding odd rows")

    def _oddness(self, cells: FloatArray, fitted: bool | None) -> FloatArray:
        with self._running("Finding odd rows") as runner:
            log_scores = self._unflattered_scores(cells, fitted, runner.share(0.4))
            return oddness(self.circuit_, cells, log_scores, runner.share(0.6))

    def _unflattered_scores(
        self, cells: FloatArray, fitted: bool | None, runner: Runner
    ) -> FloatArray:
        return rows.score(self.circuit_, Evidence(cells), runner)

    def impute(
        self, X: Any, draws: int | None = None, random_state: Any = None, output: Output = None
    ) -> Any:
        """Fill each gap with its conditional mean, or its most probable level.

        With `draws`, return that many tables of joint draws instead: a multiple imputation.
        A path is read in batches and written to `output`, with draws one below the other.
        """
        if is_path(X) != (output is not None):
            raise SumprodError(
                "To impute a file, give both its path and output=, such as output='filled.csv'. "
                "A table in memory takes no output: write the result with write_table."
            )
        if output is not None:
            table = open_for(self, X, verbatim=output_format(output) == "text")
            refuse_overwriting(output, table.path)
            return write_batches(batched.imputed(Stream(self, table), draws, random_state), output)
        if is_dask_frame(X) and draws is None:
            return batched.over_partitions(self, "impute", X, X._meta)
        cells = self._coding.cells(X)
        with self._running("Imputing") as runner:
            if draws is None:
                return self._coding.fill(X, rows.impute(self.circuit_, cells, runner))
            require_whole("draws", draws, 1)
            rng, runner = generator(random_state), runner.share(1 / draws)
            return [
                self._completed(X, cells, self._one_draw(rng), rng, runner) for _ in range(draws)
            ]

    def _completed(
        self, X: Any, cells: FloatArray, circuit: Circuit, rng: Generator, runner: Runner
    ) -> Any:
        gappy, drawn = np.flatnonzero(np.isnan(cells).any(axis=1)), cells.copy()
        drawn[gappy] = rows.sample(circuit, Evidence(cells[gappy]), rng, runner)
        return self._coding.fill(X, drawn)

    def most_probable(self, X: Any) -> Any:
        """Complete each row as probably as possible: exactly so only in a deterministic circuit."""
        cells = self._coding.cells(X)
        with self._running("Completing") as runner:
            return self._coding.fill(X, rows.most_probable(self.circuit_, cells, runner))

    def surprise(self, X: Any) -> Any:
        """Return, for each cell, -log of its tail probability given the rest of its row."""
        cells = self._coding.cells(X)
        with self._running("Checking cells") as runner:
            surprises = rows.surprise(self.circuit_, cells, runner)
        names = [column.name for column in self.schema_.modelled]
        return like(X, surprises[:, : len(names)], names)

    def groups(self, X: Any, n_groups: int | None = None, random_state: Any = 0) -> Groups:
        """Find groups of rows with similar induced trees, and say what sets each apart."""
        return find_groups(self, X, n_groups, random_state)

    def sample(
        self,
        n_samples: int = 1,
        given: Conditions | None = None,
        random_state: Any = None,
        output: Output = None,
    ) -> Any:
        """Draw new rows, or write any number to `output`. Columns that were set aside are empty."""
        if output is not None:
            return write_batches(batched.sampled(self, n_samples, given, random_state), output)
        require_whole("n_samples", n_samples, 1)
        evidence = self._given(given)
        if n_samples * len(self.schema_.columns) > MAX_SAMPLED_CELLS:
            raise SumprodError(
                f"{n_samples:,} rows are over the limit of {MAX_SAMPLED_CELLS:,} cells a call. "
                "Write them to a file with output=."
            )
        with self._running("Sampling") as runner:
            return self._new_rows(n_samples, evidence, generator(random_state), runner)

    def _new_rows(self, n_rows: int, evidence: Evidence, rng: Generator, runner: Runner) -> Any:
        cells = rows.sample(self.circuit_, evidence.repeated(n_rows), rng, runner)
        return self._coding.new_table(cells)

    def probability(
        self, event: Conditions, given: Conditions | None = None, interval: float | None = None
    ) -> Any:
        """Return P(event | given); each maps columns to a value, a set, a `Between` or a `Not`."""
        events, evidence = self._coding.events(event), self._given(given)
        answer = probability(self.circuit_, events, evidence)
        if interval is None:
            return answer
        ends = probability_interval(self._parameter_draws(interval), events, evidence, interval)
        return Interval(answer, *ends.tolist())

    def distribution(self, column: Hashable, given: Any = None) -> Distribution:
        """Return a column's distribution given a dict, or given each row of a table."""
        position, table = self._coding.schema.position(column), None
        if given is None or isinstance(given, Mapping | pd.Series):
            evidence = self._given(given).with_event_for(position)
        else:
            table, evidence = given, Evidence(self._coding.cells(given, optional=[column]).copy())
            evidence.cells[:, self._coding.positions(position)] = np.nan
        conditional = Conditional(self.circuit_, evidence, position, Runner(n_workers(self.n_jobs)))
        return Distribution(self.schema_[column], conditional, table, self._parameter_draws)

    def mean(self, given: Conditions | None = None, interval: float | None = None) -> Any:
        """Return a Series of every numeric column's mean."""
        evidence = self._given(given)
        leaves = numeric_moments(self.schema_, self.circuit_, evidence)
        means = pd.Series(moments.means(self.circuit_, evidence, leaves), self._names(leaves))
        if interval is None:
            return means
        draws = self._parameter_draws(interval)
        drawn = {j: mean for j, (mean, _) in numeric_moments(self.schema_, draws, evidence).items()}
        ends = mean_intervals(draws, evidence, drawn, interval, Runner())
        return Interval(means, *(pd.Series(end[0], means.index) for end in ends))

    def covariance(self, given: Conditions | None = None) -> pd.DataFrame:
        """Return the covariance of every pair of numeric columns."""
        evidence = self._given(given)
        leaves = numeric_moments(self.schema_, self.circuit_, evidence)
        with self._running("Covariances") as runner:
            matrix = moments.covariance(self.circuit_, evidence, leaves, runner)
        return pd.DataFrame(matrix, self._names(leaves), self._names(leaves))

    def mutual_information(
        self,
        a: Hashable,
        b: Hashable,
        given: Conditions | Sequence[Hashable] | None = None,
        interval: float | None = None,
        n_samples: int = 10_000,
        random_state: Any = 0,
    ) -> Any:
        """Return I(a; b) in nats, given a dict of conditions or averaged over a list of columns.

        It is exact for discrete columns. Otherwise see the result's `standard_error`.
        """
        require_whole("n_samples", n_samples, 2)
        conditions, others = (given, []) if isinstance(given, Mapping | None) else (None, given)
        evidence, names = self._given(conditions), [a, b, *_as_names(others)]
        columns = [self.schema_.position(name) for name in names]
        if len(set(columns)) < len(columns):
            raise SumprodError(f"Mutual information needs different columns, not {names}.")
        rng, runner = generator(random_state), Runner(n_workers(self.n_jobs))
        answer = Estimate(
            *Information(self.circuit_, columns, evidence, n_samples, rng, runner).estimate()
        )
        if interval is None:
            return answer
        draws = Information(
            self._parameter_draws(interval), columns, evidence, n_samples, rng, runner
        )
        return Interval(answer, *draws.interval(interval).tolist())

    def dependence(
        self, given: Conditions | None = None, columns: Iterable[Hashable] | None = None
    ) -> pd.DataFrame:
        """Return a column by column table, from 0 (independent) to 1 (one fixes the other).

        It has all the columns that are not given a value, or those among `columns`.
        """
        evidence = self._given(given)
        if columns is None:
            columns = [column.name for column in self.schema_.modelled]
        asked = dict.fromkeys(map(self.schema_.position, _as_names(columns)))
        free = [position for position in asked if np.isnan(evidence.cells[0, position])]
        if not free:
            raise SumprodError("Every column is given, so none is left to depend on another.")
        with self._running("Dependence") as runner:
            matrix = dependence(self.circuit_, evidence, free, runner)
        return pd.DataFrame(matrix, self._names(free), self._names(free))
