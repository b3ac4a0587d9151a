"""Hyperparameters by the gradient of the evidence: shared (6.14), then for each expert (6.16)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sumprod.arrays import FloatArray, IntArray
from sumprod.gp.ascent import Prior, maximise
from sumprod.gp.covariance import Covariance, for_each_log, log_bounds
from sumprod.gp.evidence import Posterior, infer
from sumprod.gp.expert import Expert
from sumprod.gp.sites import Sites
from sumprod.gp.structure import Structure
from sumprod.gp.threads import map_serial, spread_serial
from sumprod.queries.rows import Runner

_PRIOR_SPREADS = (3.0, 4.0, 2.0, 1.5)  # of the logs of amplitude, noise, offset and each length
_TUNING_SPREADS = (1.5, 1.5, 1.0, 0.5)  # of an expert's own, around the shared ones
_LEFT_OUT = -1e30  # not -inf, which would make NaN of the weights below it
_NEIGHBOURS = 6  # experts that each one is fine-tuned on, itself included
_TUNING_STEPS = 15


class Pilot(NamedTuple):
    """A structure, and the sites of those of its experts that hyperparameters are learned on.

    Branches of the root that have none of those experts are left out of its sum.
    """

    structure: Structure
    sites: dict[int, Sites]

    @property
    def n_rows(self) -> float:
        """The rows of an induced tree, on average."""
        flows = np.exp(self._infer(np.zeros(len(self.sites))).log_flows[list(self.sites)])
        return float(flows @ [sites.counts.sum() for sites in self.sites.values()])

    def _infer(self, values: FloatArray) -> Posterior:
        chosen, branch = list(self.sites), self.structure.branch
        log_evidence = np.where(np.isin(branch, branch[chosen]), 0.0, _LEFT_OUT)
        log_evidence[chosen] = values
        return infer(self.structure, log_evidence)

    def objective(self, covariance: Covariance, workers: int = 1) -> tuple[float, FloatArray]:
        """Return log p(y | X) and its gradient, to which each expert adds by its downward flow."""
        values, gradients = _terms(covariance, list(self.sites.values()), workers)
        posterior = self._infer(values)
        return posterior.log_evidence, np.exp(posterior.log_flows[list(self.sites)]) @ gradients


def _terms(
    covariance: Covariance, parts: Sequence[Sites], workers: int
) -> tuple[FloatArray, FloatArray]:
    def term(sites: Sites) -> tuple[float, FloatArray]:
        expert = Expert(covariance, sites)
        return expert.log_evidence, expert.gradient()

    values, gradients = zip(*map_serial(term, parts, workers), strict=True)
    return np.array(values), np.array(gradients)


def first_guess(kernel: int, own_level: bool, n_inputs: int) -> Covariance:
    """Return the centre of the prior, for standardised inputs and targets."""
    lengths = np.full(n_inputs, np.sqrt(2 * n_inputs))
    return Covariance(kernel, own_level, False, np.log([1.0, 0.1, 0.1, *lengths]))


def tune_shared(
    pilot: Pilot, start: Covariance, steps: int, workers: int
) -> tuple[Covariance, float]:
    """Return the most probable hyperparameters, and their log-posterior for each row."""
    centre = first_guess(start.kernel, start.own_level, len(start.lengths))
    logs, value = maximise(
        lambda logs: pilot.objective(start.at(logs), workers),
        start.logs,
        _prior(centre, _PRIOR_SPREADS),
        pilot.n_rows,
        steps,
    )
    return start.at(logs), value


def _prior(centre: Covariance, spreads: Sequence[float]) -> Prior:
    n_inputs = len(centre.lengths)
    return Prior(centre.logs, for_each_log(spreads, n_inputs), log_bounds(n_inputs))


def overlaps(members: Sequence[IntArray], counts: FloatArray) -> csr_array:
    """Return the share of each expert's rows that each other expert has too (6.15)."""
    starts = np.cumsum([0, *map(len, members)])
    holds = csr_array(
        (np.ones(starts[-1]), np.concatenate(members), starts), (len(members), len(counts))
    )
    shared = (holds * counts) @ holds.T
    return csr_array(shared / shared.diagonal()[:, None])


def fine_tune(
    shared: Sequence[Covariance], sites: Sites, members: Sequence[IntArray], runner: Runner
) -> list[Covariance]:
    """Return each expert's own hyperparameters, learned on the experts that overlap it most."""
    similarity = overlaps(members, sites.counts)

    def tune(expert: int) -> Covariance:
        row = slice(*similarity.indptr[expert : expert + 2])
        others, weights = similarity.indices[row], similarity.data[row]
        closest = np.lexsort((-weights, others != expert))[:_NEIGHBOURS]
        # Overlapping experts repeat rows, which must not count as more evidence.
        weights = weights[closest] / weights[closest].sum()
        parts = [sites.take(members[other]) for other in others[closest]]
        return _tune_own(shared[expert], parts, weights)

    return spread_serial(tune, range(len(members)), runner)


def _tune_own(start: Covariance, parts: Sequence[Sites], weights: FloatArray) -> Covariance:
    """Maximise the weighted evidence of an expert's sites, which come first, and of others'."""

    def objective(logs: FloatArray) -> tuple[float, FloatArray]:
        values, gradients = _terms(start.at(logs), parts, 1)
        return float(weights @ values), weights @ gradients

    prior, n_rows = _prior(start, _TUNING_SPREADS), parts[0].counts.sum()
    logs, _ = maximise(objective, start.logs, prior, n_rows, _TUNING_STEPS)
    return start.at(logs)
