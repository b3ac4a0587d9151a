"""All of a model's experts at work, with as many of their factors kept as a budget allows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.engine.blocks import split
from sumprod.gp import sharing
from sumprod.gp.covariance import LANES, Covariance
from sumprod.gp.expert import Expert, Moments
from sumprod.gp.sites import Sites
from sumprod.gp.structure import Structure
from sumprod.gp.threads import map_serial, spread_serial
from sumprod.queries.rows import Runner

_BLOCK_ROWS = 512


class Committee:
    """Expert e has `covariances[choice[e]]`. Factors are a cache: answers never depend on it."""

    def __init__(
        self,
        sites: Sites,
        structure: Structure,
        covariances: Sequence[Covariance],
        choice: IntArray,
        budget: float,
    ) -> None:
        self.sites, self.structure, self.covariances = sites, structure, covariances
        self.choice, self.budget = choice, budget
        self._kept: dict[int, Expert] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    @cached_property
    def members(self) -> list[IntArray]:
        return self.structure.members(self.sites.inputs)

    @cached_property
    def sizes(self) -> IntArray:
        return np.array([len(rows) for rows in self.members])

    @cached_property
    def shared(self) -> sharing.Sharing:
        return sharing.plan(self.members, self.choice)

    @cached_property
    def _is_kept(self) -> BoolArray:
        """Whether each expert's family is among the first, which together fit the budget."""
        donor, start = self.shared
        padded, has_factor = self.sizes + LANES, (donor == np.arange(len(donor))) | (start > 0)
        n_bytes = 8 * padded * (self.sizes * has_factor + 3 * self.sites.inputs.shape[1] + 4)
        return np.bincount(donor, n_bytes, len(donor)).cumsum()[donor] <= self.budget

    def _make(self, donor: int, wanted: list[int]) -> Iterator[tuple[int, Expert]]:
        runs = [(int(self.shared.start[expert]), int(self.sizes[expert])) for expert in wanted]
        covariance, sites = (
            self.covariances[self.choice[donor]],
            self.sites.take(self.members[donor]),
        )
        return zip(wanted, sharing.family(covariance, sites, runs), strict=True)

    def _family(self, donor: int, wanted: list[int]) -> Iterator[tuple[int, Expert]]:
        if not self._is_kept[donor]:
            return self._make(donor, wanted)
        if donor not in self._kept:  # All at once, or views would pin copies of its factor.
            relatives = np.flatnonzero(self.shared.donor == donor).tolist()
            self._kept.update(dict(self._make(donor, relatives)))
        return ((expert, self._kept[expert]) for expert in wanted)

    def _families(self, wanted: Collection[int]) -> dict[int, list[int]]:
        """Return the experts by their donors, largest first."""
        families: dict[int, list[int]] = {}
        for expert in sorted(wanted):
            families.setdefault(int(self.shared.donor[expert]), []).append(expert)
        return dict(sorted(families.items(), key=lambda pair: -self.sizes[pair[0]]))

    def visit(
        self, wanted: Collection[int], task: Callable[[int, Expert], None], runner: Runner
    ) -> None:
        """Call `task(number, expert)` for each expert wanted, on all threads."""
        families = self._families(wanted)

        def work(donor: int) -> None:
            for number, expert in self._family(donor, families[donor]):
                task(number, expert)
                runner.advance(1 / len(wanted))

        map_serial(work, list(families), runner.workers)

    def _blank(self, n_rows: int) -> tuple[IntArray, Moments]:
        shape = (n_rows, self.structure.n_slots)
        return np.full(shape, -1), Moments(np.zeros(shape), np.zeros(shape), np.ones(shape))

    def predict(self, inputs: FloatArray, runner: Runner) -> tuple[IntArray, Moments]:
        """Return the expert in each row's slots, or -1, and what each predicts."""
        reached, (experts, moments) = self.structure.route(inputs), self._blank(len(inputs))
        spare = max(1, runner.workers // max(1, len(reached)))

        def task(number: int, expert: Expert) -> None:
            def answer(block: slice) -> None:
                rows = reached[number][block]
                self._enter(experts, moments, rows, number, expert.predict(inputs[rows]))

            map_serial(answer, split(len(reached[number]), _BLOCK_ROWS), spare)

        self.visit(reached, task, runner)
        return experts, moments

    def appraise(
        self, sites: IntArray, targets: FloatArray, runner: Runner
    ) -> tuple[FloatArray, IntArray, Moments]:
        """Return every expert's log-evidence, and predict the given training rows as `predict`
        would if each were left out.
        """
        reached = self.structure.route(self.sites.inputs[sites])
        families = self._families(range(len(self.sizes)))

        def appraised(number: int, expert: Expert) -> tuple[int, float, Moments | None]:
            if (rows := reached.get(number)) is None:
                return number, expert.log_evidence, None
            order = np.argsort(self.members[number])
            places = order[self.members[number].searchsorted(sites[rows], sorter=order)]
            return number, expert.log_evidence, expert.leave_one_out(places, targets[rows])

        def work(donor: int) -> list[tuple[int, float, Moments | None]]:
            return [appraised(*pair) for pair in self._family(donor, families[donor])]

        log_evidence, (experts, moments) = np.empty(len(self.sizes)), self._blank(len(sites))
        for family in spread_serial(work, list(families), runner):
            for number, value, left_out in family:
                log_evidence[number] = value
                if left_out is not None:
                    self._enter(experts, moments, reached[number], number, left_out)
        return log_evidence, experts, moments

    def _enter(
        self, experts: IntArray, moments: Moments, rows: IntArray, number: int, found: Moments
    ) -> None:
        slot = self.structure.slot[number]
        experts[rows, slot] = number
        for table, values in zip(moments, found, strict=True):
            table[rows, slot] = values
