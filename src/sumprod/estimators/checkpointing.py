"""The checkpoint of one fit: telling whether it is this fit's, and keeping it up to date."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

import sumprod
from sumprod.checks import generator
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError, warn
from sumprod.estimators.training import Training
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Entry, Journal
from sumprod.hashing import row_hashes
from sumprod.leaves.variables import Variables
from sumprod.storage.checkpoints import Heading, read_entries, read_heading, write_checkpoint
from sumprod.storage.options import pack_parameters


class Checkpoint:
    """The fit must take its random stream from `seed`, which is the same when it is resumed."""

    def __init__(self, path: Any, model: Any) -> None:
        self.path, self._model = _writable(path), model
        self._found = read_heading(self.path)
        self.is_resumed = self._has_warned = False
        if isinstance(model.random_state, Integral):
            self.seed = int(model.random_state)
        else:
            self.seed = self._found.seed if self._found else new_key(generator(model.random_state))

    def journal(
        self, training: Training, variables: Variables, blocks: Blocks | None, start: Iterable[Any]
    ) -> Journal:
        """Return a journal that saves itself here, with the work that this fit has done before."""
        heading = Heading(self.seed, _digest(self._model, training, blocks, start))
        self.is_resumed, entries = heading == self._found, {}
        if self.is_resumed:
            entries = read_entries(self.path, training.coding.columns, variables)
        elif self._found:
            self._warn("is of another table or other settings, so the fit starts afresh")
        return Journal(entries, partial(self._save, heading, variables))

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _save(self, heading: Heading, variables: Variables, entries: dict[str, Entry]) -> None:
        """A fit is worth more than its checkpoint, so it goes on, and the next save tries again."""
        try:
            write_checkpoint(self.path, heading, variables, entries)
        except (OSError, SumprodError) as error:
            if not self._has_warned:
                self._has_warned = True
                cause = error.strerror if isinstance(error, OSError) else "it is too large"
                self._warn(
                    f"could not be written ({cause}), so a fit that is stopped may lose its work"
                )

    def _warn(self, text: str) -> None:
        warn(f"The checkpoint {str(self.path)!r} {text}.")


def _writable(checkpoint: Any) -> Path:
    if not isinstance(checkpoint, str | os.PathLike):
        raise SumprodError(f"checkpoint must be the path of a file, not {checkpoint!r:.60}.")
    path = Path(checkpoint).expanduser()
    path = path.resolve() if path.is_symlink() else path
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise SumprodError(
            f"Cannot write a checkpoint in {str(path.parent)!r}. Choose another folder."
        )
    return path


def _digest(model: Any, training: Training, blocks: Blocks | None, start: Iterable[Any]) -> str:
    """Digest all that the result of a fit depends on, bar its seed."""
    settings = pack_parameters(model.get_params(deep=False) | {"n_jobs": None, "progress": None})
    schema = training.coding.schema.to_json()
    all_rows = blocks and (blocks.n_places, blocks.weight, blocks.checksum)
    facts = sumprod.__version__, type(model).__name__, settings, schema, all_rows
    digest = hashlib.sha256(json.dumps(facts).encode())
    for array in (row_hashes(training.cells), training.weights, *start):
        digest.update(np.asarray(array).tobytes())
    return digest.hexdigest()
