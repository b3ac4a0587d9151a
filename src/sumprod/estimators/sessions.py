"""One call of `fit`: its table, random stream, threads, cluster and checkpoint."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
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
from sumprod.fitting.journal import Interrupted, Journal
from sumprod.fitting.rows import training_rows
from sumprod.hashing import row_hashes
from sumprod.leaves.variables import Variables
from sumprod.queries.rows import Runner
from sumprod.storage.checkpoints import Heading, read_entries, read_heading, write_checkpoint
from sumprod.storage.options import pack_parameters


class Session:
    """Read `table`, which may be a sample; then `begin` gives the rest of the rows."""

    def __init__(
        self, model: Any, table: Any, sample_weight: Any, checkpoint: Any, runner: Runner
    ) -> None:
        self.runner, self.closing = runner, ExitStack()
        self.journal: Journal | None = None
        self._settings, self.rng = model.get_params(deep=False), generator(model.random_state)
        self._name, self._path = type(model).__name__, checkpoint and Path(checkpoint).expanduser()
        if self._path:
            if not self._path.parent.is_dir() or not os.access(self._path.parent, os.W_OK):
                raise SumprodError(f"Cannot write a checkpoint in {str(self._path.parent)!r}.")
            self._found = read_heading(self._path)
            if isinstance(model.random_state, Integral):
                self._seed = int(model.random_state)
            else:
                self._seed = self._found.seed if self._found else new_key(self.rng)
            self.rng = generator(self._seed)
        self.table, self.weights, self.column_types, self._large = open_training(
            table, sample_weight, model.column_types, model.block_rows, runner.workers
        )

    def begin(
        self, training: Training, variables: Variables, *start: Any, tile: Tiling = training_rows
    ) -> Blocks | None:
        """Return a large table's blocks. `start` has any arrays that the fit also depends on."""
        blocks = None
        if self._large:
            key = new_key(self.rng)
            blocks = self._large.blocks(training.coding, variables, tile, key, self.runner.workers)
            self.closing.callback(blocks.store.close)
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
            self.journal = Journal(
                entries, partial(write_checkpoint, self._path, heading, variables)
            )
        return blocks

    def _digest(self, training: Training, blocks: Blocks | None, start: Any) -> str:
        settings = pack_parameters(self._settings | {"n_jobs": None, "progress": None})
        rest = blocks and (blocks.n_places, blocks.weight, blocks.fingerprint)
        facts = sumprod.__version__, self._name, settings, training.coding.schema.to_json(), rest
        digest = hashlib.sha256(json.dumps(facts).encode())
        for array in (row_hashes(training.cells), training.weights, *start):
            digest.update(np.ascontiguousarray(array))
        return digest.hexdigest()

    def finish(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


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
