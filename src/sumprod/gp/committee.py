"""All of a model's experts at work, with as many of their factors kept as a budget allows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain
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
    """Expert e has `covariances[choice[e]]`. Factors are a cache: answers never depend on it.

    A *family* is a donor and the experts that share its factor. `budget` is the cache's bytes.
    """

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
        has_factor = (donor == np.arange(len(donor))) | (start > 0)
        # A site has its inputs thrice (plain, scaled and in tiles), and four numbers of its own.
        numbers_a_site = self.sizes * has_factor + 3 * self.sites.inputs.shape[1] + 4
        n_bytes = 8 * (self.sizes + LANES) * numbers_a_site
        return np.bincount(donor, n_bytes, len(donor)).cumsum()[donor] <= self.budget

    def _make(self, donor: int, wanted: list[int]) -> Iterator[tuple[int, Expert]]:
        runs = [(int(self.shared.start[expert]), int(self.sizes[expert])) for expert in wanted]
        covariance = self.covariances[self.choice[donor]]
        sites = self.sites.take(self.members[donor])
        return zip(wanted, sharing.family(covariance, sites, runs), strict=True)

    def _family(self, donor: int, wanted: list[int]) -> Iterator[tuple[int, Expert]]:
        if not self._is_kept[donor]:
            return self._make(donor, wanted)
        if donor not in self._kept:  # All at once, or views would pin copies of its factor.
            self._kept.update(dict(self._make(donor, self._all_families[donor])))
        return ((expert, self._kept[expert]) for expert in wanted)

    @cached_property
    def _all_families(self) -> dict[int, list[int]]:
        return self._families(range(len(self.sizes)))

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
        reached = self.structure.route(inputs)
        experts, moments = self._blank(len(inputs))
        spare_workers = max(1, runner.workers // max(1, len(reached)))

        def task(number: int, expert: Expert) -> None:
            blocks = [reached[number][block] for block in split(len(reached[number]), _BLOCK_ROWS)]
            answers = map_serial(lambda rows: expert.predict(inputs[rows]), blocks, spare_workers)
            for rows, found in zip(blocks, answers, strict=True):
                self._enter(experts, moments, rows, number, found)

        self.visit(reached, task, runner)
        return experts, moments

    def appraise(
        self, sites: IntArray, targets: FloatArray, runner: Runner
    ) -> tuple[FloatArray, IntArray, Moments]:
        """Return every expert's log-evidence, and what `predict` would say of some training rows
        if each were left out. The rows are given by their sites and targets.
        """
        reached, families = self.structure.route(self.sites.inputs[sites]), self._all_families

        def left_out(number: int, expert: Expert) -> Moments | None:
            if (rows := reached.get(number)) is None:
                return None
            order = self.members[number].argsort()
            places = order[self.members[number].searchsorted(sites[rows], sorter=order)]
            return expert.leave_one_out(places, targets[rows])

        # This may run on a cluster, so it returns its results and enters nothing.
        def work(donor: int) -> list[tuple[int, float, Moments | None]]:
            family = self._family(donor, families[donor])
            return [(number, one.log_evidence, left_out(number, one)) for number, one in family]

        log_evidence = np.empty(len(self.sizes))
        experts, moments = self._blank(len(sites))
        for number, value, found in chain(*spread_serial(work, list(families), runner)):
            log_evidence[number] = value
            if found is not None:
                self._enter(experts, moments, reached[number], number, found)
        return log_evidence, experts, moments

    def _enter(
        self, experts: IntArray, moments: Moments, rows: IntArray, number: int, found: Moments
    ) -> None:
        slot = self.structure.slot[number]
        experts[:, slot][rows] = number
        for table, values in zip(moments, found, strict=True):
            table[:, slot][rows] = values
