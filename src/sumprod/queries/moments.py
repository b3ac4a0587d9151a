"""Means and covariances of several columns at once."""

from collections.abc import Mapping

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.queries.evidence import Evidence, Tilt
from sumprod.queries.passes import Expectations
from sumprod.queries.rows import Runner

# For each column, the mean and the variance of each of its leaves.
LeafMoments = Mapping[int, tuple[FloatArray, FloatArray]]


def means(circuit: Circuit, given: Evidence, leaves: LeafMoments) -> FloatArray:
    expect = Expectations({column: mean[:, None] for column, (mean, _) in leaves.items()})
    return np.hstack(expect(circuit, given)[1])[0]


def covariance(
    circuit: Circuit, given: Evidence, leaves: LeafMoments, runner: Runner
) -> FloatArray:
    """Return the covariance matrix, from one row of evidence for each column.

    Row a multiplies column a's leaves by t, their means shifted to be positive. Then
    cov(a, b) = E[t] · (E[b] under that tilt - E[b]), and one downward pass gives every b.
    """
    centred, tilts, rows = {}, [], np.arange(len(leaves))
    for row, (column, centre) in enumerate(zip(leaves, means(circuit, given, leaves), strict=True)):
        mean = centred[column] = leaves[column][0] - centre
        log_tilt = np.log(mean + 2 * abs(mean).max() + 1e-150)
        tilts.append(Tilt(column, log_tilt[None], np.where(rows == row, 0, np.nan)))
    tilted = given.repeated(len(rows))._replace(tilts=tilts)
    squares = {column: (mean**2 + leaves[column][1])[:, None] for column, mean in centred.items()}
    log_given, variances = Expectations(squares)(circuit, given)
    expect = Expectations({column: mean[:, None] for column, mean in centred.items()})
    matrix = np.empty((len(rows), len(rows)))

    def task(block: slice) -> None:
        log_tilted, shifts = expect(circuit, tilted.rows(block))
        matrix[block] = np.exp(log_tilted - log_given)[:, None] * np.hstack(shifts)

    runner.map(circuit, len(rows), task, len(rows))
    np.fill_diagonal(matrix, np.hstack(variances))
    return (matrix + matrix.T) / 2
