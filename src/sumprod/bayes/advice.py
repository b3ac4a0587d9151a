"""Whether more effort would help, in words."""

from collections.abc import Sequence

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.bayes.stacking import HeldOut

# A gain worth mentioning, in nats: this much a row, and this much more for each column.
_NOTABLE, _NOTABLE_A_COLUMN = 0.1, 0.005


def climb(traces: Sequence[Sequence[float]]) -> float:
    """Return what chains gained from their third quarter to their last, beyond noise."""
    gains = []
    for trace in traces:
        if len(trace) < 8:
            return np.inf
        *_, before, after = np.array_split(np.array(trace), 4)
        gains.append(after.mean() - before.mean())
    noise = np.std(gains, ddof=1) / np.sqrt(len(gains)) if len(gains) > 1 else 0.0
    return max(float(np.mean(gains) - 2 * noise), 0.0)


def gain_of_doubling(held_out: HeldOut, log_scores: FloatArray, shares: FloatArray) -> float:
    """Return how much better all the chains predict held-out rows than half of them do."""
    if len(shares) < 2 or not len(held_out.rows):
        return 0.0
    order = np.argsort(-shares)
    halves = [held_out.score(log_scores[half], shares[half]) for half in (order[::2], order[1::2])]
    return max(held_out.score(log_scores, shares) - max(halves), 0.0)


def advise(climbing: float, doubling: float, n_columns: int, effort: float) -> str:
    if climbing == np.inf:
        return "The burn-in was too short to tell whether the chains had settled. Raise n_sweeps."
    if climbing + doubling < _NOTABLE + _NOTABLE_A_COLUMN * n_columns:
        return ""
    reason = (
        f"the chains were still improving, by {climbing:.2f} nats a row"
        if climbing > doubling
        else f"doubling the chains gained {doubling:.2f} nats a row on held-out rows"
    )
    return f"More effort would help: {reason}. Try effort={4 * effort:g}."
