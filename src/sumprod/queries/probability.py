"""The probability of an event, given one row of evidence."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import ranges
from sumprod.leaves.column import EVERYTHING, Event
from sumprod.queries.draws import central_interval, log_joint
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import log_values, require_possible
from sumprod.queries.rows import Runner


def _overlaps(a: Event, b: Event) -> Event:
    """Both events ascend, so each interval of `a` meets one run of those of `b`."""
    first = np.searchsorted(b[:, 1], a[:, 0])
    lengths = np.maximum(np.searchsorted(b[:, 0], a[:, 1], "right") - first, 0)
    a, b = np.repeat(a, lengths, axis=0), b[ranges(first, lengths)]
    return np.column_stack([np.maximum(a[:, 0], b[:, 0]), np.minimum(a[:, 1], b[:, 1])])


def _both(events: Mapping[int, Event], given: Evidence) -> Evidence | None:
    """Return the evidence that the events and the condition hold; None if they cannot."""
    joint = dict(given.events)
    for column, event in events.items():
        point, known = given.cells[0, column], given.events.get(column, EVERYTHING)
        if not np.isnan(point):
            known = np.array([[point, point]])
        overlaps = _overlaps(event, known)
        if not len(overlaps):
            return None
        if np.isnan(point):
            joint[column] = overlaps
    return Evidence(given.cells, joint)


def probability(circuit: Circuit, events: Mapping[int, Event], given: Evidence) -> float:
    log_given, joint = log_values(circuit, given), _both(events, given)
    require_possible(log_given)
    if joint is None:
        return 0.0
    return min(float(np.exp(log_values(circuit, joint) - log_given)[0]), 1.0)


def probability_interval(
    draws: Circuit, events: Mapping[int, Event], given: Evidence, level: float
) -> FloatArray:
    """Return the spread of P(events | given, draw), with the draws reweighted by the condition."""
    if not probability(draws, events, given) or (joint := _both(events, given)) is None:
        return np.zeros(2)
    before, after = (log_joint(draws, evidence, Runner())[0] for evidence in (given, joint))
    return central_interval(np.exp(np.minimum(after - before, 0)), softmax(before), level)
