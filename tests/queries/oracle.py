"""Small random models, and their answers by summing the reference evaluator over fine bins."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from sumprod import Between, Not
from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel
from sumprod.table.schema import Column, Schema
from tests import builders, reference

LEVELS = {
    "binary": (False, True),
    "category": ("red", "green", "blue"),
    "indicator": ("red", "green", "blue"),
    "ordinal": ("none", "low", "mid", "high", "top"),
}
UNORDERED = ("binary", "category", "indicator")
NAMES = ("a", "b", "c")


class Given(NamedTuple):
    """A condition as a user writes it, and as a test of encoded values."""

    written: Any
    holds: Callable
    point: float | None = None


def written(conditions):
    return {NAMES[j]: condition.written for j, condition in conditions.items()}


def decoded(kind, x):
    if kind in LEVELS:
        return LEVELS[kind][int(x)]
    return pd.Timestamp(int(x), unit="s") if kind == "date" else float(x)


def encoded(kind, values):
    values = pd.Series(values)
    if kind in LEVELS:
        return values.map(LEVELS[kind].index).to_numpy(float)
    if kind == "date":
        return (pd.to_datetime(values) - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    return values.to_numpy(float)


@cache
def landmarks(kind):
    """The values that conditions mention. Each has a bin to itself."""
    values = builders.example_values(kind)
    return np.unique(np.quantile(values, [0.02, 0.2, 0.45, 0.75, 0.98], method="lower"))


def point(kind, x):
    return Given(decoded(kind, x), lambda value: value == x, x)


def random_point(kind, rng):
    return point(kind, rng.choice(landmarks(kind)))


def random_event(kind, rng):
    """Return a set or a range that has some probability and leaves some out, or its complement."""
    low, high = np.sort(rng.choice(landmarks(kind), 2, replace=False))
    first, last = decoded(kind, low), decoded(kind, high)
    has_mass = kind not in ("real", "skewed", "heavy", "capped")
    options = [Given({first}, lambda x: x == low)] if has_mass else []
    if has_mass and kind != "binary":
        options.append(Given([first, last], lambda x: (x == low) | (x == high)))
    if kind not in UNORDERED:
        options += [
            Given(Between(None, first), lambda x: x <= low),
            Given(Between(first, None, exclude_low=True), lambda x: x > low),
            Given(Between(first, last, exclude_high=True), lambda x: (x >= low) & (x < high)),
        ]
    inner = options[rng.integers(len(options))]
    return Given(Not(inner.written), lambda x: ~inner.holds(x)) if rng.random() < 0.4 else inner


@cache
def bins(kind):
    """Return the least and the greatest value of each bin: single values where the mass is."""
    if kind in LEVELS:
        return (np.arange(len(LEVELS[kind])) * 1.0,) * 2
    axis, values = builders.example_domain(kind).axis, builders.example_values(kind)
    step, own = axis.grid.step, np.r_[landmarks(kind), axis.atoms]
    quartiles = np.quantile(values, [0.25, 0.5, 0.75])
    least = quartiles[1] + np.ptp(quartiles) / 2 * np.sinh(np.linspace(-16, 16, 1800))
    least = np.r_[least, np.quantile(values, np.linspace(0, 1, 200))]
    if not step:
        least = np.unique(np.r_[least, own, np.nextafter(own, np.inf)])
        return least[:-1], np.nextafter(least[1:], -np.inf)
    cells = np.unique(np.rint(np.r_[least, own, own + step] / step))
    return (cells[:-1] * step).round(6), ((cells[1:] - 1) * step).round(6)


def values_of(kind):
    least, greatest = bins(kind)
    return np.where(least == greatest, least, (least + greatest) / 2)


def information(joint):
    return entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum()


def assert_frequency(hits, p):
    """Require the share of true entries to be p, to within 4.5 standard errors."""
    n, p = len(hits), min(p, 1)
    assert abs(hits.sum() - n * p) <= 4.5 * np.sqrt(n * p * (1 - p)) + 1


class FixedModel(DensityModel):
    """A given circuit. The children of its root serve as the draws of a posterior."""

    n_jobs, progress, random_state = 1, False, None

    def fit(self, circuit, kinds):
        self._adopt(Coding(Schema(tuple(map(_column, NAMES, kinds)))), circuit)
        return self

    def _many_draws(self):
        return self.circuit_


def _column(name, kind):
    column_kind = "category" if kind == "indicator" else builders.EXAMPLES[kind][0]
    return Column(name, column_kind, LEVELS.get(kind, ()))


class Oracle:
    def __init__(self, circuit, kinds, masses=None):
        self.circuit, self.kinds = circuit, kinds
        self.model = FixedModel().fit(circuit, kinds)
        self.masses = masses or [
            np.exp(reference.leaf_log_between(column, *bins(kind)))
            for column, kind in zip(circuit.columns, kinds, strict=True)
        ]

    def with_weights(self, weights):
        return Oracle(replace(self.circuit, weights=weights), self.kinds, self.masses)

    def _masses(self, column, *conditions):
        kept = np.ones(len(self.masses[column]), bool)
        for condition in filter(None, conditions):
            kept &= condition.holds(values_of(self.kinds[column]))
        return self.masses[column] * kept[:, None]

    def _root(self, tables):
        n_rows = max(map(len, tables))
        with np.errstate(divide="ignore"):
            logs = [np.log(np.broadcast_to(t, (n_rows, t.shape[1]))) for t in tables]
        return np.exp(reference.log_root(self.circuit, logs))

    def _tables(self, given, events):
        tables = []
        for j, leaves in enumerate(self.circuit.columns):
            known, event = given.get(j), events.get(j)
            if known is None or known.point is None:
                tables.append(self._masses(j, known, event).sum(axis=0)[None])
            else:
                agrees = event is None or event.holds(np.float64(known.point))
                tables.append(np.exp(reference.leaf_log_values(leaves, [known.point])) * agrees)
        return tables

    def evidence(self, given, events=None):
        return self._root(self._tables(given, events or {}))[0]

    def probability(self, events, given):
        return self.evidence(given, events) / self.evidence(given)

    def leaf_weights(self, columns, given):
        """Return the weight of each combination of the columns' leaves, before their evidence."""
        tables, sizes = self._tables(given, {}), [self.masses[j].shape[1] for j in columns]
        picks = np.indices(sizes).reshape(len(sizes), -1)
        for j, size, pick in zip(columns, sizes, picks, strict=True):
            tables[j] = np.eye(size)[pick]
        return self._root(tables).reshape(sizes) / self.evidence(given)

    def distribution(self, column, given):
        return self._masses(column, given.get(column)) @ self.leaf_weights([column], given)

    def joint(self, a, b, given):
        first, second = self._masses(a, given.get(a)), self._masses(b, given.get(b))
        return first @ self.leaf_weights([a, b], given) @ second.T

    def moments(self, column, given):
        masses, x = self.distribution(column, given), values_of(self.kinds[column])
        mean = masses @ x
        return mean, np.sqrt(masses @ (x - mean) ** 2)

    def scale(self, column, given):
        """Return what errors in moments are measured by: a point condition leaves no spread."""
        return self.moments(column, given)[1] + 1e-3 * self.moments(column, {})[1]

    def random_conditions(self, rng, free=()):
        """Return points and events on some columns; those in `free` get no point."""
        makers = [None, random_event, random_point]
        picks = [makers[rng.integers(3 - (j in free))] for j in range(len(self.kinds))]
        return {j: make(self.kinds[j], rng) for j, make in enumerate(picks) if make}

    def table(self, cells):
        columns = [
            [None if np.isnan(x) else decoded(kind, x) for x in column]
            for kind, column in zip(self.kinds, cells.T, strict=True)
        ]
        return pd.DataFrame(dict(zip(NAMES, columns, strict=True)))

    def cells(self, table):
        return np.column_stack([*map(encoded, self.kinds, (table[name] for name in NAMES))])

    def row_conditions(self, row, without):
        known = [j for j, x in enumerate(row) if not np.isnan(x) and j != without]
        return {j: point(self.kinds[j], row[j]) for j in known}
