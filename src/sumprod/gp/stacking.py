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
# Two powers of the precision, the log-multiple of the disagreement and the further power of an
# expert's own scale, which averaging would mute; then for ε, logits, means and log-variances.
_CENTRE = (1.0, 1.0, -1.0, 0.0, 0.0, -0.5, -4.0, 0.0, 0.0, 0.0, -0.5, 0.3, 2.0)
_SPREADS = (0.7, 0.7, 1.5, 0.3, 1.0, 1.0, 1.0, 0.3, 0.3, 0.7, 1.0, 0.7, 0.7)
_OF_ERRORS, _ERROR_SCALES = slice(4, 13), slice(10, 13)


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
    centre: FloatArray  # (n_rows, 1)
    log_variance: FloatArray
    disagreement: FloatArray
    variance: FloatArray


def n_parameters(n_branches: int) -> int:
    return len(_CENTRE) + 2 * n_branches


class Blend(NamedTuple):
    parameters: FloatArray  # as in _CENTRE, then each branch's logit for m, then for σ
    floor: float  # added to every variance, for the rounding of the targets

    def _pool(self, opinions: Opinions) -> _Pool:
        log_priors, branches, means, log_variances, log_scales = opinions
        logits = self.parameters[len(_CENTRE) :].reshape(2, -1)
        first, second = (
            softmax(log_priors + own[branches] - power * log_variances, axis=1)
            for own, power in zip(logits, self.parameters[:2], strict=True)
        )
        centre = np.vecdot(first, means)[:, None]
        log_variance = np.vecdot(second, log_variances + self.parameters[3] * log_scales)[:, None]
        disagreement = np.vecdot(first, (means - centre) ** 2)[:, None]
        variance = np.exp(log_variance) + np.exp(self.parameters[2]) * disagreement
        return _Pool(first, second, centre, log_variance, disagreement, variance)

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
        z, errors = (targets[:, None] - means) / variances, targets[:, None] - pool.centre
        terms = log_weights - 0.5 * (z**2 * variances + np.log(variances))
        log_densities = logsumexp(terms, axis=1, keepdims=True)
        blame, mean_square = np.exp(terms - log_densities), np.mean(errors**2) + self.floor

        by_means, by_variances = blame * z, blame * (z**2 - 1 / variances) / 2
        width = np.sqrt(pool.variance)
        by_centre = by_means.sum(axis=1, keepdims=True) + 2 * errors / mean_square
        by_variance = (by_variances @ scales)[:, None] + (by_means @ shifts)[:, None] / (2 * width)
        by_shifts = (by_means * width).sum(axis=0)
        by_disagreement = by_variance * np.exp(self.parameters[2])
        gaps = opinions.means - pool.centre
        by_own = pool.width_weights * (by_variance * np.exp(pool.log_variance))
        stretched = opinions.log_variances + self.parameters[3] * opinions.log_scales
        by_logits = (
            pool.mean_weights
            * (by_centre * gaps + by_disagreement * (gaps**2 - pool.disagreement)),
            by_own * (stretched - pool.log_variance),
        )
        n_branches = (len(self.parameters) - len(_CENTRE)) // 2
        gradient = [
            [-np.vdot(table, opinions.log_variances) for table in by_logits],
            [np.vdot(by_disagreement, pool.disagreement), np.vdot(by_own, opinions.log_scales)],
            blame.sum(axis=0) - shares * (n_rows + by_shifts.sum() * shifts),
            by_shifts - shares * by_shifts.sum(),
            (by_variances * pool.variance).sum(axis=0) * scales,
            *(np.bincount(opinions.branches.ravel(), t.ravel(), n_branches) for t in by_logits),
        ]
        return log_densities.sum() - n_rows * np.log(mean_square), np.concatenate(gradient)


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
