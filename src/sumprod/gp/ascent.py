"""L-BFGS on a log-likelihood with a Gaussian prior."""

from collections.abc import Callable
from typing import Any, NamedTuple

from scipy.optimize import minimize

from sumprod.arrays import FloatArray

_TOLERANCE = 5e-5  # nats a row


class Prior(NamedTuple):
    """Independent Gaussians. Beyond the bounds, a parameter acts as it does at them."""

    centre: FloatArray
    spreads: FloatArray
    bounds: tuple[Any, Any]


def maximise(
    objective: Callable[[FloatArray], tuple[float, FloatArray]],
    start: FloatArray,
    prior: Prior,
    n_rows: float,
    steps: int,
) -> tuple[FloatArray, float]:
    """Return the best point after about so many steps, and its log-posterior for each row."""

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        inside, z = point.clip(*prior.bounds), (point - prior.centre) / prior.spreads
        value, gradient = objective(inside)
        slope = z / prior.spreads - gradient * (inside == point)
        return float(z @ z / 2 - value) / n_rows, slope / n_rows

    # Told of the bounds, L-BFGS would open with a step as long as the gradient.
    options = {"maxfun": steps, "ftol": _TOLERANCE, "gtol": 2 * _TOLERANCE, "maxcor": 20}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return best.x.clip(*prior.bounds), -float(best.fun)
