"""A fitted model of one target, and how it weighs its experts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from sumprod.arrays import FloatArray, IntArray
from sumprod.gp.committee import Committee
from sumprod.gp.evidence import Posterior, infer
from sumprod.gp.expert import Moments
from sumprod.gp.features import Features
from sumprod.gp.gaps import donor_pool
from sumprod.gp.mixture import Mixture
from sumprod.gp.stacking import Blend, Opinions
from sumprod.leaves.axis import Warp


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
        """The size of one standardised unit."""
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
    def donor_pool(self) -> FloatArray:
        return donor_pool(self.committee.sites.inputs, self.committee.sites.counts)

    @cached_property
    def _log_noises(self) -> FloatArray:
        """Each expert's noise variance, but for its own scale."""
        noises = [own.amplitude * own.noise for own in self.committee.covariances]
        return np.log(noises)[self.committee.choice]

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
        logits = opinions.log_priors
        if self.weights == "precision":
            logits = logits - opinions.log_variances
        return Mixture(log_softmax(logits, axis=1), moments.mean, moments.signal + moments.noise)
