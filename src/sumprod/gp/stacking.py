"""Pooling a row's experts in the way that best predicts training rows that are left out.

The prediction is y = m + σ ε. The centre m averages the experts' means, and σ² their
log-variances, plus a multiple of their disagreement. Both averages weigh an expert by its branch
of the root and by a power of its precision. ε is a mixture of three Gaussians with mean 0, which
gives it the skew and the tails that the errors have.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from sumprod.arrays import FloatArray, IntArray
from sumprod.gp.ascent import Prior, maximise
from sumprod.gp.mixture import Mixture

BOUND = 12.0  # on every parameter
_STEPS = 60

# The places of the parameters. Each branch's logit for m, and then each one's for σ, come last.
_PRECISION_POWERS = slice(0, 2)  # for m, and for σ
_LOG_DISAGREEMENT = 2  # its multiple in σ²
_SCALE_POWER = 3  # a further power of an expert's own scale, which averaging would mute
_OF_ERRORS = slice(4, 13)  # three logits, three means and three log-variances of ε
_ERROR_SCALES = slice(10, 13)
# Their prior.
_CENTRE = (1.0, 1.0, -1.0, 0.0, 0.0, -0.5, -4.0, 0.0, 0.0, 0.0, -0.5, 0.3, 2.0)
_SPREADS = (0.7, 0.7, 1.5, 0.3, 1.0, 1.0, 1.0, 0.3, 0.3, 0.7, 1.0, 0.7, 0.7)


class Opinions(NamedTuple):
    """What the experts say of each row. A slot with no expert has a log-prior of -inf."""

    log_priors: FloatArray  # (n_rows, n_slots)
    branches: IntArray
    means: FloatArray
    log_variances: FloatArray
    log_scales: FloatArray  # of each expert's own s², over the shared amplitude


class _Pool(NamedTuple):
    mean_weights: FloatArray  # (n_rows, n_slots)
    width_weights: FloatArray
    log_variances: FloatArray  # with the further power of each scale
    centre: FloatArray  # (n_rows, 1)
    log_variance: FloatArray
    disagreement: FloatArray
    variance: FloatArray


def n_parameters(n_branches: int) -> int:
    return len(_CENTRE) + 2 * n_branches


class Blend(NamedTuple):
    parameters: FloatArray
    floor: float  # added to every variance, for the rounding of the targets

    def _pool(self, opinions: Opinions) -> _Pool:
        log_priors, branches, means, log_variances, log_scales = opinions
        logits = self.parameters[len(_CENTRE) :].reshape(2, -1)
        mean_weights, width_weights = (
            softmax(log_priors + own[branches] - power * log_variances, axis=1)
            for own, power in zip(logits, self.parameters[_PRECISION_POWERS], strict=True)
        )
        centre = np.vecdot(mean_weights, means)[:, None]
        stretched = log_variances + self.parameters[_SCALE_POWER] * log_scales
        log_variance = np.vecdot(width_weights, stretched)[:, None]
        disagreement = np.vecdot(mean_weights, (means - centre) ** 2)[:, None]
        variance = np.exp(log_variance) + np.exp(self.parameters[_LOG_DISAGREEMENT]) * disagreement
        return _Pool(
            mean_weights, width_weights, stretched, centre, log_variance, disagreement, variance
        )

    def _errors(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the shares, means and variances of the parts of ε."""
        logits, shifts, log_scales = self.parameters[_OF_ERRORS].reshape(3, -1)
        shares = softmax(logits)
        return shares, shifts - shares @ shifts, np.exp(log_scales)

    def _spread(self, pool: _Pool) -> Mixture:
        shares, shifts, scales = self._errors()
        means = pool.centre + np.sqrt(pool.variance) * shifts
        log_weights = np.broadcast_to(np.log(shares), means.shape)
        return Mixture(log_weights, means, pool.variance * scales + self.floor)

    def mixture(self, opinions: Opinions) -> Mixture:
        return self._spread(self._pool(opinions))

    def widened(self, n_tuned: int, n_rows: float) -> "Blend":
        """Allow for hyperparameters, which did see the rows left out.

        With q = p / (n + p), variances grow by Akaike's 2q, and by 8q², which was found by trial on
        tables of 40 to 250 rows.
        """
        parameters, share = self.parameters.copy(), n_tuned / (n_rows + n_tuned)
        parameters[_ERROR_SCALES] += np.log1p(2 * share + 8 * share**2)
        return self._replace(parameters=parameters.clip(-BOUND, BOUND))

    def objective(self, opinions: Opinions, targets: FloatArray) -> tuple[float, FloatArray]:
        """Return Σ log p(y) - n log(mean squared error), and its gradient.

        Without the second term, the centre would neglect the rows where errors are large.
        """
        pool, (shares, shifts, scales), n_rows = self._pool(opinions), self._errors(), len(targets)
        log_weights, means, variances = self._spread(pool)
        pulls, errors = (targets[:, None] - means) / variances, targets[:, None] - pool.centre
        terms = log_weights - 0.5 * (pulls**2 * variances + np.log(variances))
        log_densities = logsumexp(terms, axis=1, keepdims=True)
        posterior, mean_square = np.exp(terms - log_densities), np.mean(errors**2) + self.floor

        # `by_x` is the derivative by x.
        by_means, by_variances = posterior * pulls, posterior * (pulls**2 - 1 / variances) / 2
        width = np.sqrt(pool.variance)
        by_centre = by_means.sum(axis=1, keepdims=True) + 2 * errors / mean_square
        by_variance = (by_variances @ scales)[:, None] + (by_means @ shifts)[:, None] / (2 * width)
        by_shifts = (by_means * width).sum(axis=0)
        gradient = self._through_pool(opinions, pool, by_centre, by_variance)
        gradient[_OF_ERRORS] = np.r_[
            posterior.sum(axis=0) - shares * (n_rows + by_shifts.sum() * shifts),
            by_shifts - shares * by_shifts.sum(),
            (by_variances * pool.variance).sum(axis=0) * scales,
        ]
        return log_densities.sum() - n_rows * np.log(mean_square), gradient

    def _through_pool(
        self, opinions: Opinions, pool: _Pool, by_centre: FloatArray, by_variance: FloatArray
    ) -> FloatArray:
        """Carry derivatives by each row's m and σ² back to the parameters that pool them."""
        by_disagreement = by_variance * np.exp(self.parameters[_LOG_DISAGREEMENT])
        by_log_variances = pool.width_weights * (by_variance * np.exp(pool.log_variance))
        gaps = opinions.means - pool.centre
        by_logits = (
            pool.mean_weights
            * (by_centre * gaps + by_disagreement * (gaps**2 - pool.disagreement)),
            by_log_variances * (pool.log_variances - pool.log_variance),
        )
        gradient, branches = np.zeros(len(self.parameters)), opinions.branches.ravel()
        gradient[_PRECISION_POWERS] = [-np.vdot(own, opinions.log_variances) for own in by_logits]
        gradient[_LOG_DISAGREEMENT] = np.vdot(by_disagreement, pool.disagreement)
        gradient[_SCALE_POWER] = np.vdot(by_log_variances, opinions.log_scales)
        by_branches = gradient[len(_CENTRE) :].reshape(2, -1)
        by_branches[:] = [
            np.bincount(branches, own.ravel(), by_branches.shape[1]) for own in by_logits
        ]
        return gradient


def stack(opinions: Opinions, targets: FloatArray, n_branches: int, floor: float) -> Blend:
    """Return the blend that best predicts the targets, which the opinions must not have seen."""
    centre = np.concatenate([_CENTRE, np.zeros(2 * n_branches)])
    spreads = np.concatenate([_SPREADS, np.ones(2 * n_branches)])
    parameters, _ = maximise(
        lambda point: Blend(point, floor).objective(opinions, targets),
        centre,
        Prior(centre, spreads, (-BOUND, BOUND)),
        len(targets),
        _STEPS,
    )
    return Blend(parameters, floor)
