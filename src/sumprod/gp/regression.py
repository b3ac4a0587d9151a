"""A fitted model of one target, and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.blocks import map_blocks, split
from sumprod.gp.committee import Committee
from sumprod.gp.evidence import Posterior, infer
from sumprod.gp.expert import Moments
from sumprod.gp.features import Features
from sumprod.gp.gaps import N_DONORS, completions, donor_pool
from sumprod.gp.mixture import Mixture
from sumprod.gp.stacking import Blend, Opinions
from sumprod.leaves.axis import Warp
from sumprod.queries.rows import Runner

# Experts outside the cache are factorised once for each batch, so batches are large.
_BATCH_CELLS = 2**22
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Regression:
    """Experts see the target through `target`, which standardises it."""

    features: Features
    target: Warp
    committee: Committee
    log_evidence: FloatArray  # of each expert
    weights: str
    blend: Blend | None = None  # for "stacked"

    @property
    def unit(self) -> float:
        return self.target.bend * self.target.spread

    @cached_property
    def prior(self) -> Posterior:
        return infer(self.committee.structure, np.zeros(len(self.log_evidence)))

    @cached_property
    def posterior(self) -> Posterior:
        return infer(self.committee.structure, self.log_evidence)

    @property
    def log_marginal_likelihood(self) -> float:
        """Equation 6.12, in the target's own unit."""
        return self.posterior.log_evidence - self.committee.sites.counts.sum() * np.log(self.unit)

    @cached_property
    def pool(self) -> FloatArray:
        return donor_pool(*self.committee.sites[:2])

    @cached_property
    def _log_noises(self) -> FloatArray:
        """Each expert's noise variance, but for its own scale."""
        logs = np.array([covariance.logs[:2].sum() for covariance in self.committee.covariances])
        return logs[self.committee.choice]

    def opinions(self, experts: IntArray, moments: Moments) -> Opinions:
        flows = (self.posterior if self.weights == "posterior" else self.prior).log_flows
        return Opinions(
            np.where(experts < 0, -np.inf, flows[experts]),
            self.committee.structure.branch[experts],
            moments.mean,
            np.log(moments.signal + moments.noise),
            np.log(moments.noise) - self._log_noises[experts],
        )

    def mixture(self, experts: IntArray, moments: Moments) -> Mixture:
        opinions = self.opinions(experts, moments)
        if self.blend:
            return self.blend.mixture(opinions)
        logits = opinions.log_priors - (self.weights == "precision") * opinions.log_variances
        return Mixture(log_softmax(logits, axis=1), moments.mean, moments.signal + moments.noise)

    def answer(
        self, cells: FloatArray, task: Callable[[IntArray, Mixture], None], runner: Runner
    ) -> None:
        """Call `task(rows, their predictive mixture)` until every row has had its turn.

        A row with gaps gets the even mixture over its completions.
        """
        inputs = self.features.read(cells)
        copies = np.where(np.isnan(inputs).any(axis=1), N_DONORS, 1)
        n_slots = self.committee.structure.n_slots
        height = max(1, _BATCH_CELLS // max(n_slots, inputs.shape[1] // 8))
        batch_of = (copies.cumsum() - 1) // height
        for batch in np.split(np.arange(len(inputs)), np.flatnonzero(np.diff(batch_of)) + 1):
            whole, gappy = batch[copies[batch] == 1], batch[copies[batch] > 1]
            points = inputs[whole]
            if len(gappy):
                lent = completions(inputs[gappy], self.pool)
                points = np.vstack([points, lent.reshape(-1, inputs.shape[1])])
            share = runner.share(len(batch) / max(1, len(inputs)))
            experts, moments = self.committee.predict(self.features.add_trend(points), share)
            blocks = [
                (rows[part], count, slice(first + part.start * count, first + part.stop * count))
                for rows, count, first in ((whole, 1, 0), (gappy, N_DONORS, len(whole)))
                for part in split(len(rows), 1 + _BLOCK_CELLS // (n_slots * count))
            ]
            self._hand_over(experts, moments, blocks, task, runner.workers)

    def _hand_over(
        self,
        experts: IntArray,
        moments: Moments,
        blocks: list[tuple[IntArray, int, slice]],
        task: Callable[[IntArray, Mixture], None],
        workers: int,
    ) -> None:
        def work(block: tuple[IntArray, int, slice]) -> None:
            rows, count, part = block
            mixture = self.mixture(experts[part], Moments(*(field[part] for field in moments)))
            task(rows, mixture.pooled(count))

        map_blocks(work, blocks, workers)
