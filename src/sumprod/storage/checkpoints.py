"""An unfinished fit in a file, in the container of a model file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sumprod.bayes.posterior import Posterior
from sumprod.errors import SumprodError
from sumprod.fitting.journal import Entry
from sumprod.leaves.prior import LeafPrior
from sumprod.leaves.variables import Variables
from sumprod.storage.archive import CHECKPOINT, Archive, open_archive, write_archive
from sumprod.storage.facts import check_facts
from sumprod.storage.posteriors import pack_posterior, unpack_posterior
from sumprod.storage.records import plain, require, typed
from sumprod.table.schema import Column

_LARGEST = float(np.finfo(float).max)  # Only a logit may be infinite, and only below.


class Heading(NamedTuple):
    seed: int  # stands in for a `random_state` that is no number
    digest: str  # of the settings and the table


class _Entry(NamedTuple):
    name: str
    facts: dict
    n_states: int
    arrays: list[tuple[str, int]]  # the name and size of each


class _Content(NamedTuple):
    checkpoint: Heading
    entries: list[_Entry]
    states: Any  # all the entries' states, as the draws of one posterior


def write_checkpoint(
    path: str | os.PathLike[str],
    heading: Heading,
    variables: Variables,
    entries: Mapping[str, Entry],
) -> None:
    states = [state for entry in entries.values() for state in entry.states]
    stored, arrays = None, dict[str, np.ndarray]()
    if states:
        assert isinstance(variables, LeafPrior)
        stored, arrays = pack_posterior(Posterior.even(variables, states))
    outlines = []
    for index, (name, (facts, own, numbers)) in enumerate(entries.items()):
        arrays |= {f"entries/{index}/{key}": array for key, array in numbers.items()}
        sizes = [(key, array.size) for key, array in numbers.items()]
        outlines.append(_Entry(name, dict(facts), len(own), sizes))
    write_archive(path, plain(_Content(heading, outlines, stored)), arrays, CHECKPOINT)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Archive, _Content]]:
    name, cure = repr(os.fspath(path)), "Delete it, or give the checkpoint another path."
    if not os.path.isfile(path):  # Reading a pipe would wait for ever.
        raise SumprodError(f"{name} is not a plain file. Give the checkpoint another path.")
    try:
        with open_archive(path, CHECKPOINT) as archive:
            yield archive, typed(_Content, archive.content, "content")
    except SumprodError:
        raise SumprodError(
            f"{name} is not a checkpoint of this version, or is damaged. {cure}"
        ) from None


def read_heading(path: str | os.PathLike[str]) -> Heading | None:
    """Return None if there is no file. Any other file is refused, since it would be overwritten."""
    if not os.path.lexists(path):
        return None
    with _opened(path) as (_, content):
        require(content.checkpoint.seed >= 0, "the seed")
        return content.checkpoint


def read_entries(
    path: str | os.PathLike[str], columns: Sequence[Column], variables: Variables
) -> dict[str, Entry]:
    """Return the work of a fit that has these columns and variables, trusting nothing."""
    with _opened(path) as (archive, content):
        states: Sequence[Any] = []
        if content.states is not None:
            prior, states, _ = unpack_posterior(content.states, archive, columns)
            # The compiled passes will index the states by the fit's own variables, unchecked.
            require(plain(prior.domains) == plain(variables.domains), "the columns")
        counts = [entry.n_states for entry in content.entries]
        require(sum(counts) == len(states) and min(counts, default=0) >= 0, "the states")
        entries = {}
        for index, (name, facts, n_states, sizes) in enumerate(content.entries):
            check_facts(facts, n_states)
            arrays = {
                key: archive.floats(f"entries/{index}/{key}", size, -np.inf, _LARGEST)
                for key, size in sizes
            }
            entries[name], states = Entry(facts, states[:n_states], arrays), states[n_states:]
        return entries
