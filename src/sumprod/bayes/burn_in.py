"""Starting chains and burning them in on a sample of the rows, here or on a cluster."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.chain import Sampler
from sumprod.bayes.crew import spread_chains
from sumprod.bayes.planning import Plan
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Given
from sumprod.bayes.start import first_state, guided
from sumprod.bayes.sweep import State
from sumprod.fitting.affinity import Affinity
from sumprod.fitting.journal import Journal
from sumprod.fitting.rows import Rows
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.rows import Runner

_POOLED_PART = 5  # Held-out rows are scored on the average of the last fifth of a burn-in.


class Burnt(NamedTuple):
    plan: Plan
    sampler: Sampler
    draw: State  # for scoring held-out rows


class Begun(list[Sampler]):
    """The samplers that have begun, whose work an interrupted fit keeps."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Begun, ()  # A worker on a cluster needs none of the others.


class BurnIn(NamedTuple):
    """All that a chain needs to burn in. It may be sent to a cluster."""

    prior: LeafPrior
    settings: Settings
    affinity: Affinity
    sample: Rows
    guided_cells: FloatArray  # the table, if a given structure's guide refers to it
    journal: Journal | None
    begun: Begun

    def run(self, plans: Sequence[Plan], rng: Generator, runner: Runner) -> list[Burnt]:
        job = partial(self._burn, plans, rng.spawn(len(plans)), len(self.begun))
        found = spread_chains(job, [plan.burn_in for plan in plans], runner)
        for (_, sampler, _), its_journal in found:
            if sampler not in self.begun:  # It has come back from a cluster.
                self.begun.append(sampler)
                sampler.journal = self.journal
                if self.journal and its_journal:
                    self.journal.merge(its_journal, f"{sampler.name} ")
        return [chain for chain, _ in found]

    def _burn(
        self,
        plans: Sequence[Plan],
        streams: Sequence[Generator],
        n_earlier: int,
        index: int,
        workers: int,
        swept: Callable[[], None],
    ) -> tuple[Burnt, Journal | None]:
        plan, sampler = plans[index], self._sampler(plans[index], streams[index])
        sampler.workers, sampler.swept = workers, swept
        sampler.journal, sampler.name = self.journal, f"chain {n_earlier + index}"
        self.begun.append(sampler)
        automatic = self.settings.structure == "auto"
        n_pooled = min(plan.burn_in // _POOLED_PART + 1, plan.burn_in) if automatic else 0
        sampler.burn(self.sample, plan.burn_in - n_pooled)
        draw = sampler.draw(self.sample, n_pooled) if n_pooled else sampler.state
        return Burnt(plan, sampler, draw), self.journal

    def _sampler(self, plan: Plan, rng: Generator) -> Sampler:
        prior, settings, sample = self.prior, self.settings, self.sample
        if isinstance(plan.shape, Given):
            cells = self.guided_cells
            state = guided(plan.shape, prior, cells, sample, settings.concentration, rng)
        else:
            state = first_state(plan.shape, settings, prior, self.affinity, sample, rng)
        return Sampler(settings, prior, state, rng, plan.sharpness)
