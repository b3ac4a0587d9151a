"""Leaves on which learning and queries agree, so that what is maximised is what is certified.

A number keeps its warp and its point masses. It has no grid, which learning would jitter, and no
bounds, which learning would ignore.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.layout import QUADRATIC
from sumprod.leaves.axis import Grid
from sumprod.leaves.domain import Domain, is_foreign, wild_cells
from sumprod.leaves.parametric import LEAST_SPREAD, Choice, Parametric
from sumprod.semisupervised.classes import Labelled
from sumprod.table.schema import Column

_FLOOR_POINTS = 128  # whose distances are measured
_PERCENTILES = np.arange(1, 101) / 100


def plain_families(
    surveyed: Parametric, cells: FloatArray, weights: FloatArray, floor: float | None
) -> Parametric:
    """`floor` is the least variance of a Gaussian leaf over its column's; None follows 4.4.2."""
    domains, choices = list(surveyed.domains), list(surveyed.choices)
    for j, (domain, choice) in enumerate(zip(surveyed.domains, surveyed.choices, strict=True)):
        if (axis := domain.axis) is None or choice.family not in ("gaussian", "categorical"):
            continue
        # A few values make a scale, which takes fewer labels to learn than a chance for each.
        if axis.is_listed or domain.counts[-1] <= 1:
            domain = Domain(domain.counts.sum(keepdims=True))
            axis = axis._replace(atoms=np.empty(0))
        grid = Grid(0.0, 0.0, -np.inf, np.inf)
        axis = axis._replace(grid=grid, resolution=0.0, is_listed=False, counted=False)
        x = cells[:, j]
        body = ~(np.isnan(x) | np.isin(x, axis.atoms) | wild_cells(axis, x))
        latent = axis.warp.forward(x[body])
        spread = least_spread(latent, weights[body]) if floor is None else floor**0.5
        domains[j], choices[j] = domain._replace(axis=axis), Choice("gaussian", spread)
    return Parametric(domains, choices, exact=True)


def least_spread(x: FloatArray, weights: FloatArray) -> float:
    """Return the spread of two values as far apart as the first percentile of distances above 0."""
    order, n_rows = np.argsort(x), int(weights.sum())
    ranks = np.linspace(0, n_rows - 1, min(n_rows, _FLOOR_POINTS))
    x = x[order[weights[order].cumsum().searchsorted(ranks, "right")]]
    distances = np.sort((x[:, None] - x)[np.tri(len(x), k=-1, dtype=bool)])
    if not distances.any():
        return 1.0
    percentiles = distances[np.ceil(_PERCENTILES * len(distances)).astype(int) - 1]
    return float(np.clip(percentiles[percentiles > 0][0] / 2, LEAST_SPREAD, 1.0))


def class_families(
    families: Parametric, by_class: Sequence[Labelled], rng: Generator
) -> list[Parametric]:
    """Give each class its own usual row for smoothing, from the cells of its labelled rows.

    A Gaussian's has the variance within classes, which is what a class of few rows can borrow. Its
    mean is the class's, shrunk by the share of the column's variance that lies between classes.
    """
    found = [copy(families) for _ in by_class]
    for group in np.unique(families.group_of[families.form == QUADRATIC]).tolist():
        tallies = np.empty((len(by_class), *families.usual[group].shape))
        for member, column in enumerate(families.column[families.grouped[group]].tolist()):
            for k, rows in enumerate(by_class):
                *_, x = families.encode(column, rows.cells[:, column], rng)
                weights, x = rows.weights[~np.isnan(x)], x[~np.isnan(x)]
                tallies[k, member] = weights.sum(), weights @ x, weights @ x**2
        n, totals, squares = np.moveaxis(tallies, -1, 0)
        means = totals / np.where(n > 0, n, 1)
        scatter, freedom = (squares - n * means**2).sum(axis=0), np.maximum(n - 1, 0).sum(axis=0)
        within = (scatter + 1) / (freedom + 1)
        for own, mean in zip(found, means * np.maximum(1 - within, 0), strict=True):
            own.usual = [*families.usual]
            own.usual[group] = np.c_[np.ones(len(mean)), mean, mean**2 + within]
    return found


def without_strange(
    domains: Sequence[Domain], columns: Sequence[Column], cells: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Make gaps of new levels and wild values, and return how many each row had.

    Far from all the rows the broadest leaf always wins, which says nothing of the class.
    """
    strange = cells >= np.array([len(column.levels) or np.inf for column in columns])
    for j, (domain, x) in enumerate(zip(domains, cells.T, strict=True)):
        if axis := domain.axis:
            strange[:, j] |= is_foreign(domain, x) | wild_cells(axis, x)
            if axis.counted:
                strange[:, j] |= x % 1 > 0
    return np.where(strange, np.nan, cells), strange.sum(axis=1)
