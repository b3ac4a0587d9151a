"""One call of `fit`: its table, random stream, threads, cluster and checkpoint."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sumprod.checks import generator
from sumprod.cluster.client import on_own_cluster
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError
from sumprod.estimators.checkpointing import Checkpoint
from sumprod.estimators.large import Tiling, open_training
from sumprod.estimators.training import Training
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Interrupted, Journal
from sumprod.fitting.rows import training_rows
from sumprod.leaves.variables import Variables
from sumprod.queries.rows import Runner

# What a learner raises when the work that it is handed back does not fit its own.
_MISFITS = (ArithmeticError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Lasting:
    """A checkpoint that outlasts its fit, for a caller who has yet to save the model."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)


class Session:
    """Read `table`, which may be a sample; then `begin` gives the rest of the rows."""

    def __init__(
        self,
        model: Any,
        table: Any,
        sample_weight: Any,
        checkpoint: Checkpoint | None,
        runner: Runner,
    ) -> None:
        self.runner, self.closing, self._checkpoint = runner, ExitStack(), checkpoint
        self.rng = generator(checkpoint.seed if checkpoint else model.random_state)
        self.journal: Journal | None = None
        opened = open_training(
            table, sample_weight, model.column_types, model.block_rows, runner.workers
        )
        if not _declares_columns(model):
            opened = opened.without_counters()
        self.table, self.weights, self.column_types, self._large = opened

    def begin(
        self, training: Training, variables: Variables, *start: Any, tile: Tiling = training_rows
    ) -> Blocks | None:
        """Return a large table's blocks. `start` has any arrays that the fit also depends on."""
        blocks = None
        if self._large:
            key = new_key(self.rng)
            blocks = self._large.blocks(training.coding, variables, tile, key, self.closing)
        if self._checkpoint:
            self.journal = self._checkpoint.journal(training, variables, blocks, start)
        return blocks


def _declares_columns(model: Any) -> bool:
    """Whether a given structure, or a family of leaves, says which columns to model."""
    structure, leaves = getattr(model, "structure", "auto"), getattr(model, "leaves", "auto")
    return not isinstance(structure, str) or leaves != "auto"


@contextmanager
def session(model: Any, table: Any, sample_weight: Any, path: Any) -> Iterator[Session]:
    """A fit that fails or is interrupted leaves a checkpoint at `path`; one that ends does not."""
    checkpoint = Checkpoint(path, model) if path else None
    with model._running("Fitting") as runner, on_own_cluster(table):
        job = Session(model, table, sample_weight, checkpoint, runner)
        with job.closing:
            try:
                yield job
            except BaseException as error:
                if job.journal:
                    job.journal.save()
                if checkpoint and checkpoint.is_resumed and _is_misfit(error):
                    raise SumprodError(
                        f"The fit could not go on from {str(checkpoint.path)!r}, which seems to be "
                        "damaged. Delete it, or give the checkpoint another path."
                    ) from error
                raise
    if checkpoint and not isinstance(path, Lasting):
        checkpoint.remove()


def _is_misfit(error: BaseException) -> bool:
    return isinstance(error, _MISFITS) and not isinstance(error, SumprodError)


@contextmanager
def keeping(take: Callable[[Any], Any]) -> Iterator[None]:
    """On Ctrl-C, take what had been learned, and go on stopping."""
    try:
        yield
    except Interrupted as stop:
        take(stop.learned)
        raise KeyboardInterrupt from None
