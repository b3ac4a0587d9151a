"""Softening a classifier's probabilities until they match what held-out rows show.

A ratio of two estimated densities is far too sure of itself: each column's error counts as
evidence, related columns count the same evidence again, and a row in a Gaussian's tail gets odds
that no data could support.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from sumprod.arrays import FloatArray

TEMPERATURES, BENDS, MOST_OFFSET = (0.5, 1e4), (0.1, 1e100), 100.0
_USUAL_BEND = 4.0  # nats


class Calibration(NamedTuple):
    """A class whose log p(row, class) is g behind the best gets the logit

        offsets[class] - bend · asinh(g / (temperature · bend)).

    That divides small gaps by the temperature, and is logarithmic in those beyond the bend.
    """

    temperature: float
    bend: float
    offsets: FloatArray  # (n_classes,)

    def log_posterior(self, log_joint: FloatArray) -> FloatArray:
        """Both are by class."""
        bent = np.arcsinh((log_joint.max(axis=0) - log_joint) / (self.temperature * self.bend))
        return log_softmax(self.offsets[:, None] - self.bend * bent, axis=0)


def uncalibrated(n_classes: int) -> Calibration:
    return Calibration(1.0, BENDS[1], np.zeros(n_classes))


def guessed_calibration(n_classes: int) -> Calibration:
    """Return what suits too few rows to hold any out, as found by trial on 30 and 90 rows.

    It changes no predicted class. The bend grows so that many unlikely classes do not add up.
    """
    return Calibration(2.0, max(1.0, float(np.log(n_classes))), np.zeros(n_classes))


def robust_calibration(n_classes: int) -> Calibration:
    """Return a mild one, under which a few rows in the tails cannot swing a score."""
    return Calibration(1.0, _USUAL_BEND, np.zeros(n_classes))


def calibration_at(point: FloatArray, shares: FloatArray) -> Calibration:
    """At 0 the temperature is 1 and the bend is the usual one. With the other numbers at 0, the
    offsets undo what the temperature does to the classes' `shares`.
    """
    temperature = float(np.exp(point[0]).clip(*TEMPERATURES))
    bend = float((_USUAL_BEND * np.exp(point[1])).clip(*BENDS))
    return Calibration(temperature, bend, (1 - 1 / temperature) * np.log(shares) + point[2:])


def loss(
    point: FloatArray, log_joint: FloatArray, targets: FloatArray, shares: FloatArray
) -> tuple[float, FloatArray]:
    """Return the negative log-posterior for each row, and its gradient.

    All of the point but the temperature has a standard Gaussian prior.
    """
    calibration, weights = calibration_at(point, shares), targets.sum(axis=0)
    temperature, bend, _ = calibration
    found, free = calibration.log_posterior(log_joint), np.r_[0, point[1:]]
    by_logits = targets - weights * np.exp(found)
    by_offsets = by_logits.sum(axis=1)
    gaps = (log_joint.max(axis=0) - log_joint) / (temperature * bend)
    by_scale = bend * np.vdot(by_logits, gaps / np.hypot(1, gaps))
    by_temperature = by_scale + by_offsets @ np.log(shares) / temperature
    by_bend = by_scale - bend * np.vdot(by_logits, np.arcsinh(gaps))
    value = free @ free / 2 - np.vdot(targets, found)
    return value / weights.sum(), (
        free - np.r_[by_temperature, by_bend, by_offsets]
    ) / weights.sum()


def calibrate(log_joint: FloatArray, targets: FloatArray, shares: FloatArray) -> Calibration:
    """Return the most probable calibration, given rows that `log_joint` was not fitted to.

    `targets` has each row's weight in its class.
    """
    bounds = [np.log(TEMPERATURES), np.log(BENDS) - np.log(_USUAL_BEND)]
    bounds += [np.array([-0.5, 0.5]) * MOST_OFFSET] * len(shares)
    start, arguments = np.zeros(len(bounds)), (log_joint, targets, shares)
    best = minimize(loss, start, arguments, "L-BFGS-B", jac=True, bounds=bounds)
    return calibration_at(best.x, shares)
