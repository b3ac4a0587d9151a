"""One call of `fit`: its table, random stream, threads, cluster and checkpoint."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

import sumprod
from sumprod.cluster.client import near
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError, SumprodWarning
from sumprod.estimators.arguments import generator
from sumprod.estimators.large import Tiling, open_training
from sumprod.estimators.training import Training
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Entry, Interrupted, Journal
from sumprod.fitting.rows import training_rows
from sumprod.hashing import row_hashes
from sumprod.leaves.variables import Variables
from sumprod.queries.rows import Runner
from sumprod.storage.checkpoints import Heading, read_entries, read_heading, write_checkpoint
from sumprod.storage.options import pack_parameters


@dataclass(frozen=True)
class Lasting:
    """A checkpoint that outlasts its fit, for a caller who has yet to save the model."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)


def _checkpoint_path(checkpoint: Any) -> Path:
    if not isinstance(checkpoint, str | os.PathLike):
        raise SumprodError(f"checkpoint must be the path of a file, not {checkpoint!r:.60}.")
    path = Path(checkpoint).expanduser()
    path = path.resolve() if path.is_symlink() else path
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise SumprodError(
            f"Cannot write a checkpoint in {str(path.parent)!r}. Choose another folder."
        )
    return path


class Session:
    """Read `table`, which may be a sample; then `begin` gives the rest of the rows."""

    def __init__(
        self, model: Any, table: Any, sample_weight: Any, checkpoint: Any, runner: Runner
    ) -> None:
        self.runner, self.closing = runner, ExitStack()
        self.journal: Journal | None = None
        self._settings, self.rng = model.get_params(deep=False), generator(model.random_state)
        self._name, self._path = type(model).__name__, checkpoint and _checkpoint_path(checkpoint)
        self._is_lasting, self._has_warned = isinstance(checkpoint, Lasting), False
        if self._path:
            self._found = read_heading(self._path)
            if isinstance(model.random_state, Integral):
                self._seed = int(model.random_state)
            else:
                self._seed = self._found.seed if self._found else new_key(self.rng)
            self.rng = generator(self._seed)
        opened = open_training(
            table, sample_weight, model.column_types, model.block_rows, runner.workers
        )
        # A structure that is given, or a family of leaves, declares its columns.
        structure, leaves = (self._settings.get(name, "auto") for name in ("structure", "leaves"))
        if isinstance(structure, str) and leaves == "auto":
            opened = opened.without_counters()
        self.table, self.weights, self.column_types, self._large = opened

    def begin(
        self, training: Training, variables: Variables, *start: Any, tile: Tiling = training_rows
    ) -> Blocks | None:
        """Return a large table's blocks. `start` has any arrays that the fit also depends on."""
        blocks = None
        if self._large:
            rest = new_key(self.rng), self.runner.workers, self.closing
            blocks = self._large.blocks(training.coding, variables, tile, *rest)
        if self._path:
            heading, entries = Heading(self._seed, self._digest(training, blocks, start)), {}
            if heading == self._found:
                entries = read_entries(self._path, training.coding.columns)
            elif self._found:
                warnings.warn(
                    f"The checkpoint {str(self._path)!r} is of another table or other settings, so "
                    "the fit starts afresh.",
                    SumprodWarning,
                    stacklevel=3,
                )
            self.journal = Journal(entries, lambda own: self._save(heading, variables, own))
        return blocks

    def _save(self, heading: Heading, variables: Variables, entries: dict[str, Entry]) -> None:
        """A fit is worth more than its checkpoint, so it goes on, and the next save tries again."""
        try:
            write_checkpoint(self._path, heading, variables, entries)
        except (OSError, SumprodError) as error:
            if not self._has_warned:
                self._has_warned = True
                cause = error.strerror if isinstance(error, OSError) else "it is too large"
                warnings.warn(
                    f"The checkpoint {str(self._path)!r} could not be written ({cause}), so a fit "
                    "that is stopped may lose its work.",
                    SumprodWarning,
                    stacklevel=2,
                )

    def _digest(self, training: Training, blocks: Blocks | None, start: Any) -> str:
        settings = pack_parameters(self._settings | {"n_jobs": None, "progress": None})
        rest = blocks and (blocks.n_places, blocks.weight, blocks.checksum)
        facts = sumprod.__version__, self._name, settings, training.coding.schema.to_json(), rest
        digest = hashlib.sha256(json.dumps(facts).encode())
        for array in (row_hashes(training.cells), training.weights, *start):
            digest.update(np.asarray(array).tobytes())
        return digest.hexdigest()

    def finish(self) -> None:
        if self._path and not self._is_lasting:
            with suppress(OSError):
                self._path.unlink()


@contextmanager
def session(model: Any, table: Any, sample_weight: Any, checkpoint: Any) -> Iterator[Session]:
    """A fit that fails or is interrupted leaves its checkpoint; one that ends removes it."""
    with model._running("Fitting") as runner, near(table):
        found = Session(model, table, sample_weight, checkpoint, runner)
        with found.closing:
            try:
                yield found
            except BaseException:
                if found.journal:
                    found.journal.save()
                raise
        found.finish()


@contextmanager
def keeping(take: Callable[[Any], Any]) -> Iterator[None]:
    """On Ctrl-C, take what had been learned, and go on stopping."""
    try:
        yield
    except Interrupted as stop:
        take(stop.learned)
        raise KeyboardInterrupt from None
