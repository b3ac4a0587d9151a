"""One exact Gaussian process: its evidence (6.11), gradient and predictions (6.4, 6.5).

Throughout, A = ρ + offset + noise / counts = L Lᵀ over the sites, and cov(means) = s² A. A vector
is *white* once multiplied by L⁻¹. The *misfit* is yᵀ A⁻¹ y, and the *pull* is A⁻¹ y.
"""

import math
from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.gp import lapack
from sumprod.gp.covariance import Covariance, Points, correlations, length_gradient, scaled_points
from sumprod.gp.sites import Sites

PRIOR_ROWS = 4.0  # the weight of the shared amplitude in an expert's own s²
_LEAST_NOISE = 1e-11  # of a site's mean, however many rows it has: less is lost to rounding


class Moments(NamedTuple):
    """Gaussian predictions: the function's mean and variance, and the variance of the noise."""

    mean: FloatArray
    signal: FloatArray
    noise: FloatArray


def _factor(covariance: Covariance, sites: Sites, points: Points) -> FloatArray:
    """Return the L of A = L Lᵀ, with padded rows."""
    matrix = correlations(covariance, points)
    least = _LEAST_NOISE * (1 + covariance.offset)
    matrix.ravel()[:: matrix.shape[1] + 1] += np.maximum(covariance.noise / sites.counts, least)
    lapack.factorise(matrix)
    return matrix


class Expert:
    """The posterior given some sites. `factor` is their L, if it is known already."""

    def __init__(
        self, covariance: Covariance, sites: Sites, factor: FloatArray | None = None
    ) -> None:
        self.covariance, self.sites = covariance, sites
        self.points = scaled_points(covariance, sites.inputs)
        self.factor = _factor(covariance, sites, self.points) if factor is None else factor
        self._white = lapack.whitened(self.factor, sites.means)
        self._n_rows = float(sites.counts.sum())
        self._misfit = float(self._white @ self._white + sites.scatter.sum() / covariance.noise)

    def _scale(self, misfit: FloatArray | float, n_rows: float) -> FloatArray | float:
        """Return s²."""
        amplitude = self.covariance.amplitude
        if not self.covariance.own_scale:
            return amplitude
        return (PRIOR_ROWS * amplitude + misfit) / (PRIOR_ROWS + n_rows)

    @property
    def scale(self) -> float:
        return float(self._scale(self._misfit, self._n_rows))

    @property
    def log_evidence(self) -> float:
        """Return log p(y | X): Gaussian, or Student's t where s² is integrated out."""
        n_rows, amplitude = self._n_rows, self.covariance.amplitude
        log_determinant = (
            np.log(self.sites.counts * self.factor.diagonal() ** 2).sum()
            + (n_rows - len(self.factor)) * math.log(self.covariance.noise)
            + n_rows * math.log(amplitude)
        )
        misfit = self._misfit / amplitude
        if not self.covariance.own_scale:
            return -0.5 * (misfit + log_determinant + n_rows * math.log(2 * math.pi))
        half = (PRIOR_ROWS + n_rows) / 2
        return (
            math.lgamma(half)
            - math.lgamma(PRIOR_ROWS / 2)
            - 0.5 * (log_determinant + n_rows * math.log(PRIOR_ROWS * math.pi))
            - half * math.log1p(misfit / PRIOR_ROWS)
        )

    def gradient(self) -> FloatArray:
        """Return ∂ log p(y | X) / ∂ logs. It overwrites L, so the expert is then spent."""
        covariance, sites, scale = self.covariance, self.sites, self.scale
        lapack.invert(self.factor)
        inverse = self.factor[:, : len(self.factor)]
        pull, level = self._white @ inverse / math.sqrt(scale), inverse.sum(axis=1)
        lapack.square(self.factor)
        by_noise = (
            covariance.noise * ((pull**2 - self.factor.diagonal()) / sites.counts).sum()
            + sites.scatter.sum() / (covariance.noise * scale)
            - (self._n_rows - len(pull))
        )
        by_offset = covariance.offset * (pull.sum() ** 2 - level @ level)
        by_amplitude = self._misfit / scale - self._n_rows
        by_lengths = length_gradient(covariance, self.points, self.factor, pull)
        return np.concatenate([[by_amplitude / 2, by_noise / 2, by_offset / 2], by_lengths])

    def _whitened(self, inputs: FloatArray) -> FloatArray:
        cross = correlations(self.covariance, self.points, inputs / self.covariance.lengths)
        lapack.whiten(self.factor, cross)
        return cross[:, : len(self.factor)]

    def predict(self, inputs: FloatArray) -> Moments:
        cross, scale = self._whitened(inputs), self.scale
        unexplained = np.maximum(1 + self.covariance.offset - np.vecdot(cross, cross), 0)
        noise = np.full(len(inputs), scale * self.covariance.noise)
        return Moments(cross @ self._white, scale * unexplained, noise)

    def joint(self, inputs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the function's posterior mean, and the lower triangle of its covariance."""
        cross = self._whitened(inputs)
        prior = correlations(self.covariance, scaled_points(self.covariance, inputs))
        unexplained = prior[:, : len(inputs)] - np.tril(cross @ cross.T)
        return cross @ self._white, self.scale * unexplained

    def _precisions_and_pulls(self, places: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the diagonal of A⁻¹, and A⁻¹ y, at these places."""
        size = len(self.factor)
        if len(places) > size / 3:  # All of L⁻¹ costs as much as a third of its columns.
            inverse = self.factor[:, :size].copy()
            lapack.invert(inverse)
            return np.einsum("ij,ij->j", inverse, inverse)[places], (self._white @ inverse)[places]
        columns = np.zeros((len(places), size))
        columns[np.arange(len(places)), places] = 1
        lapack.whiten(self.factor, columns)
        return np.vecdot(columns, columns), columns @ self._white

    def leave_one_out(self, places: IntArray, targets: FloatArray) -> Moments:
        """Predict rows from all the others. Each has its site's place here, and its target."""
        counts, means = self.sites.counts[places], self.sites.means[places]
        noise, (precision, pull) = self.covariance.noise, self._precisions_and_pulls(places)
        # Take the whole site out, then put its other rows back.
        mean, signal = means - pull / precision, np.maximum(1 / precision - noise / counts, 0)
        shrink = noise / (noise + (counts - 1) * signal)
        mean += shrink * signal / noise * (counts * means - targets - (counts - 1) * mean)
        signal *= shrink
        misfit = np.maximum(self._misfit - (targets - mean) ** 2 / (signal + noise), 0)
        scale = self._scale(misfit, self._n_rows - 1)
        return Moments(mean, scale * signal, scale * np.full(len(places), noise))
