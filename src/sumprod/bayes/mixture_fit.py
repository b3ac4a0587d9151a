"""From a table's cells to draws of the infinite mixture. Chains count equally."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.advice import advise, climb
from sumprod.bayes.chain import sweep_sizes
from sumprod.bayes.crew import chains_on_blocks, spread_chains
from sumprod.bayes.first_components import Search
from sumprod.bayes.fit import Chain, Fit, Task, interrupted_fit
from sumprod.bayes.joining import join
from sumprod.bayes.labelled import LabelledBlocks, LabelledRows
from sumprod.bayes.mixture_chain import MixtureSampler, mixture_entry, recalled_mixture
from sumprod.bayes.mixture_planning import MixturePlan, plan_mixture
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.settings import Settings
from sumprod.bayes.start import table_affinity
from sumprod.bayes.sticks import Base, Mixture
from sumprod.bayes.sweep import State
from sumprod.bayes.tree_clusters import cluster_rows
from sumprod.fitting.affinity import Affinity
from sumprod.fitting.batches import split_rows
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Entry, Interrupted, Journal, Record, resumed
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows
from sumprod.leaves.prior import LeafPrior

_MOST_PIECES = 100_000


def separate_rows(
    prior: LeafPrior, cells: FloatArray, weights: FloatArray, rng: Generator
) -> tuple[Rows, IntArray]:
    """Return `training_rows` with no copies, since each row has one label, as far as room allows.

    Beyond that, the copies that a piece of a heavy row stands for share their label.
    """
    heaviest = max(weights.sum() / max(_MOST_PIECES, 2 * len(cells)), 1)
    return split_rows(prior, cells, weights, heaviest, rng)


def fit_mixture(task: Task, first_components: int | None, alpha: float | None) -> Fit:
    """Ctrl-C raises `Interrupted`, with a `Fit` of each chain's last mixture."""
    prior, cells, weights, settings, rng, runner, blocks, _ = task
    rows, source = separate_rows(prior, cells, weights, rng)
    plan = plan_mixture(settings, first_components, prior, rows)
    if not (blocks or plan.is_worth_threads):
        runner = runner._replace(workers=1)
    sample, component = rows.first(SUBSAMPLE_ROWS), plan.component
    sizes = sweep_sizes(blocks or rows, component.n_sweeps - component.burn_in, component.n_draws)
    chains = _Chains(
        prior=prior,
        settings=settings,
        plan=plan,
        alpha=alpha,
        sample=sample,
        sample_cells=cells[source[: sample.size]],
        affinity=table_affinity(prior, cells, sample, source, runner.workers),
        whole=None if blocks else rows,
        last_sizes=sizes,
        streams=rng.spawn(plan.n_chains),
        journal=task.journal or Journal(),
    )

    n_sweeps = (2 * plan.n_clusters + 3) * plan.candidate_sweeps + component.n_sweeps
    share = 1 / (1 + sum(sizes) / n_sweeps / sample.size) if blocks else 1
    try:
        found = spread_chains(chains.begin, [n_sweeps] * plan.n_chains, runner.share(share))
        for index, (_, its_journal) in enumerate(found):
            chains.journal.merge(its_journal, f"chain {index} ")
        if blocks:
            end = partial(chains.end_on_blocks, blocks, [burnt for burnt, _ in found])
            chains_on_blocks(end, [len(sizes)] * plan.n_chains, runner.share(1 - share))
    except KeyboardInterrupt:
        if so_far := chains.so_far():
            raise Interrupted(so_far) from None
        raise
    return chains.fit(task.fingerprint())


class _Burnt(NamedTuple):
    base: Base
    mixture: Mixture
    rng: Generator
    trace: list[float]


class _Chains(NamedTuple):
    """All that the chains share. It may be sent to a cluster, so results go in the journal."""

    prior: LeafPrior
    settings: Settings
    plan: MixturePlan
    alpha: float | None
    sample: Rows
    sample_cells: FloatArray
    affinity: Affinity
    whole: Rows | None  # None if the table is in blocks
    last_sizes: list[int]  # the rows of each sweep after the burn-in
    streams: Sequence[Generator]
    journal: Journal

    def _record(self, index: int, stage: str) -> Record:
        return Record(self.journal, f"chain {index} {stage}")

    def begin(
        self, index: int, workers: int, swept: Callable[[], None]
    ) -> tuple[_Burnt | None, Journal]:
        """Burn a chain in, and finish it if the whole table is at hand."""
        if self._record(index, "end").entry():
            return None, self.journal
        first, rng = self._first_mixture(index, swept)
        beta = self.settings.scope_prior(first.components[0].scaffold)
        base = Base(self.prior, first.components, beta, learns_concentration=self.alpha is None)
        table = LabelledRows(self.whole or self.sample, workers)
        sampler = MixtureSampler(self.settings, base, first, table.sweep, rng, workers, swept)
        burn_in = self.plan.component.burn_in
        sampler.burn(table, self.sample.size, burn_in, self._record(index, "burn"))
        if self.whole:
            self._finish(index, sampler)
        return _Burnt(base, sampler.mixture, sampler.rng, sampler.trace), self.journal

    def end_on_blocks(
        self,
        blocks: Blocks,
        chains: Sequence[_Burnt | None],
        index: int,
        workers: int,
        swept: Callable[[], None],
    ) -> None:
        if burnt := chains[index]:
            base, mixture, rng, trace = burnt
            first = Mixture.unlabelled(mixture.components, mixture.sizes, mixture.concentration)
            sweep = LabelledBlocks(blocks, workers).sweep
            sampler = MixtureSampler(self.settings, base, first, sweep, rng, workers, swept, trace)
            self._finish(index, sampler)

    def _first_mixture(self, index: int, swept: Callable[[], None]) -> tuple[Mixture, Generator]:
        rng, record = self.streams[index], self._record(index, "start")
        if entry := record.entry():
            return recalled_mixture(entry), resumed(rng, entry.facts["rng"])
        plan, cells, affinity = self.plan, self.sample_cells, self.affinity
        weights = self.sample.weights().ravel()[: len(cells)]
        ordered = [domain.axis is not None for domain in self.prior.domains]
        clusters = cluster_rows(
            cells, weights, ordered, affinity, plan.n_clusters, plan.clustering_steps, rng
        )
        search = Search(plan, self.settings, self.prior, cells, self.sample, affinity, rng, swept)
        first = Mixture.unlabelled(*search.components(clusters), self.alpha or 1.0)
        record.note(mixture_entry(first, rng))
        return first, rng

    def _finish(self, index: int, sampler: MixtureSampler) -> None:
        draws = sampler.finish(self.last_sizes, self.plan.component.n_draws)
        facts = {"n_components": len(sampler.mixture.sizes), "trace": sampler.trace}
        self._record(index, "end").note(Entry(facts, draws))

    def fit(self, fingerprint: int) -> Fit:
        component, chains = self.plan.component, []
        draws: list[State] = []
        for index in range(self.plan.n_chains):
            facts, own, _ = self.journal.entries[self._record(index, "end").name]
            shape = f"mixture of {facts['n_components']}, each {component.shape}"
            chains.append(Chain(shape, len(own), np.nan, np.array(facts["trace"]), 1.0))
            draws.extend(own)
        climbing = climb([chain.trace[: component.burn_in].tolist() for chain in chains])
        advice = advise(climbing, 0.0, len(self.prior.domains), self.settings.effort)
        return Fit(Posterior.even(self.prior, draws), chains, advice, fingerprint)

    def so_far(self) -> Fit | None:
        chains, draws = [], []
        for index in range(self.plan.n_chains):
            if entry := self._record(index, "burn").entry() or self._record(index, "start").entry():
                last = recalled_mixture(entry)
                draws.append(join(last.components, last.sizes, last.concentration, self.prior))
                chains.append(Chain(f"chain {index}", 1, np.nan, np.empty(0), 1.0))
        return interrupted_fit(self.prior, draws, chains) if draws else None
