"""What a fit has done so far, from which the same fit goes on exactly where it stopped."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray

SECONDS_BETWEEN_SAVES = 30.0
_WORK_TO_SAVING = 20  # A save that is slow waits for so many times as much work.


class Entry(NamedTuple):
    """Nothing in an entry may change later, because it is written out only when a save is due."""

    facts: Mapping[str, Any]  # JSON, which `storage/facts.py` checks
    states: Sequence[Any] = ()  # of the Gibbs sampler
    arrays: Mapping[str, FloatArray] = MappingProxyType({})

    def __reduce__(self) -> tuple[Any, ...]:
        return Entry, (self.facts, self.states, dict(self.arrays))


class Journal:
    """A fit is deterministic, so a piece of work is known by its name.

    A copy that goes to a cluster saves nothing; `merge` takes in its entries when it comes back.
    """

    def __init__(
        self,
        entries: Mapping[str, Entry] = MappingProxyType({}),
        write: Callable[[dict[str, Entry]], None] | None = None,
    ) -> None:
        self.entries, self._write = dict(entries), write
        self._lock, self._due = threading.RLock(), time.monotonic() + SECONDS_BETWEEN_SAVES

    def __reduce__(self) -> tuple[Any, ...]:
        return Journal, (self.entries,)

    def note(self, entries: Mapping[str, Entry]) -> None:
        with self._lock:
            self.entries.update(entries)
            if self._write and (begun := time.monotonic()) >= self._due:
                self.save()
                took = time.monotonic() - begun
                self._due = begun + max(SECONDS_BETWEEN_SAVES, _WORK_TO_SAVING * took)

    def merge(self, copy: "Journal", prefix: str) -> None:
        """Take in what a job noted on a cluster."""
        if copy is not self:
            self.note({name: own for name, own in copy.entries.items() if name.startswith(prefix)})

    def save(self) -> None:
        with self._lock:
            if self._write and self.entries:
                self._write(dict(self.entries))


class Record(NamedTuple):
    """One name in a journal."""

    journal: Journal
    name: str

    def entry(self) -> Entry | None:
        return self.journal.entries.get(self.name)

    def note(self, entry: Entry) -> None:
        self.journal.note({self.name: entry})


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been learned by then."""

    def __init__(self, learned: Any) -> None:
        super().__init__()
        self.learned = learned


def position(rng: Generator) -> dict[str, Any]:
    """Return how far a generator has come, as JSON."""
    sequence: Any = rng.bit_generator.seed_seq
    return {"state": rng.bit_generator.state, "spawned": sequence.n_children_spawned}


def resumed(rng: Generator, reached: Mapping[str, Any]) -> Generator:
    """Return the generator as it was at a later position."""
    old: Any = rng.bit_generator.seed_seq
    sequence = np.random.SeedSequence(
        old.entropy, spawn_key=old.spawn_key, n_children_spawned=reached["spawned"]
    )
    bits = np.random.PCG64(sequence)
    bits.state = reached["state"]
    return Generator(bits)
