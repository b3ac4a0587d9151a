"""One chain of the infinite mixture, and the draws kept along the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.joining import join
from sumprod.bayes.labelled import LabelledRows
from sumprod.bayes.settings import Settings
from sumprod.bayes.slices import Statistics
from sumprod.bayes.sticks import Base, Mixture, sweep_mixture
from sumprod.bayes.sweep import State
from sumprod.fitting.journal import Entry, Record, position, resumed


@dataclass(eq=False)
class MixtureSampler:
    settings: Settings
    base: Base
    mixture: Mixture
    sweep_rows: Callable[..., Statistics]  # as `LabelledRows.sweep`
    rng: Generator
    workers: int = 1
    swept: Callable[[], None] = lambda: None
    trace: list[float] = field(default_factory=list)

    def step(self, n_rows: int, move_scopes: bool, learn: bool) -> None:
        beta = self.base.scope_concentration if move_scopes else None
        moves = self.settings.moves(self.base.prior, len(self.trace), beta, learn)
        sweep_rows = partial(self.sweep_rows, n_rows=n_rows)
        self.mixture, fit = sweep_mixture(
            self.mixture, self.base, sweep_rows, moves, self.rng, self.workers
        )
        self.trace.append(fit)
        self.swept()

    def draw(self, n_rows: int, n_sweeps: int) -> State:
        """Return the last sweep's components, with statistics averaged since each one opened."""
        totals: list[tuple[State, float, int]] = []
        for count in range(n_sweeps):
            self.step(n_rows, move_scopes=not count, learn=False)
            mixture, before, totals = self.mixture, totals, []
            for state, size, label in zip(
                mixture.components, mixture.sizes, mixture.labels, strict=True
            ):
                total, rows, n = before[label] if label < len(before) else (state.scaled(0), 0, 0)
                totals.append((total.plus(state), rows + size, n + 1))
        components = [total.scaled(1 / n) for total, _, n in totals]
        sizes = np.array([rows / n for _, rows, n in totals])
        order = np.argsort(-sizes, kind="stable")
        sizes *= self.mixture.sizes.sum() / sizes.sum()
        alpha = self.mixture.concentration
        return join([components[k] for k in order], sizes[order], alpha, self.base.prior)

    def burn(self, table: LabelledRows, n_rows: int, n_sweeps: int, record: Record) -> None:
        """Sweep over the first rows, from where the record says that the chain had got to."""
        if entry := record.entry():
            facts, labels = entry.facts, entry.arrays["labels"]
            self.mixture, self.trace = recalled_mixture(entry), list(facts["trace"])
            self.rng = resumed(self.rng, facts["rng"])
            table.labels.flat[: len(labels)] = labels
        for _ in range(len(self.trace), n_sweeps):
            self.step(n_rows, move_scopes=True, learn=True)
            labels = table.labels.ravel()[:n_rows].astype(float)
            record.note(mixture_entry(self.mixture, self.rng, self.trace, labels=labels))

    def finish(self, sizes: list[int], n_draws: int) -> list[State]:
        """Sweep over so many rows at a time, and keep draws from the sweeps over all of them."""
        n_full = sizes.count(sizes[-1])
        for size in sizes[:-n_full]:
            self.step(size, move_scopes=True, learn=True)
        return [self.draw(sizes[-1], len(own)) for own in np.array_split(range(n_full), n_draws)]


def mixture_entry(
    mixture: Mixture, rng: Generator, trace: Sequence[float] = (), **arrays: FloatArray
) -> Entry:
    numbers = [np.asarray(field).tolist() for field in mixture[1:]]
    facts = {"mixture": numbers, "rng": position(rng), "trace": list(trace)}
    return Entry(facts, mixture.components, arrays)


def recalled_mixture(entry: Entry) -> Mixture:
    fields: Any = (np.array(x) if isinstance(x, list) else x for x in entry.facts["mixture"])
    return Mixture(entry.states, *fields)
