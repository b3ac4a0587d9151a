"""sumprod predict"""

from typing import Annotated, Any

from typer import Option

from sumprod.cli.inputs import open_model, open_stream
from sumprod.cli.messages import note
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, TablePath
from sumprod.cli.outputs import write
from sumprod.errors import SumprodError

_MOST_LEVELS = 100  # that get a column each
_CHANCES_A_BATCH = 2**23


def predict(
    model_path: ModelPath,
    table_path: TablePath,
    reading: Reading,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column to predict. Default: a supervised model's own."),
    ] = None,
    output: Output = None,
    interval: Annotated[
        float, Option(metavar="LEVEL", help="The chance that a value lies in its interval.")
    ] = 0.9,
    jobs: Jobs = None,
) -> None:
    """Predict one column from the others.

    A number or a date gets its mean and an interval. Levels get the most probable one and, if there
    are at most 100, the probability of each. The target's own cells are not used.
    """
    stream = open_stream(model_path, table_path, output, jobs, reading, open_model)
    from sumprod.estimators.answers import check_level
    from sumprod.estimators.predictors import is_supervised
    from sumprod.table.added import with_columns

    check_level(interval)
    model, answer = stream.model, _supervised
    if is_supervised(model):
        n_levels = len(getattr(model, "classes_", ()))
    elif target is None:
        raise SumprodError("This model can predict any of its columns. Name one with --target.")
    else:
        n_levels, answer = len(model.schema_[target].levels), _conditional
    _limit_batches(model, n_levels, len(stream.table.names))

    def predicted(model: Any, table: Any) -> Any:
        _require_places(model, table, target)
        return with_columns(table, answer(model, table, target, interval))

    write(stream.answers(predicted, "Predicting"), output)
    if n_levels > _MOST_LEVELS:
        note(f"Of {n_levels:,} levels, only the predicted one has its probability written.")
    if not is_supervised(model) and model.schema_[target].kind in ("integer", "real"):
        note(f"A model of this column alone often does better: fit --model gp --target {target!r}.")


def _limit_batches(model: Any, n_levels: int, n_columns: int) -> None:
    """A row's answer may be far wider than the row."""
    from sumprod.table.batching import CHUNK_CELLS

    if n_levels:
        usual = model._cells_a_batch or CHUNK_CELLS
        model._cells_a_batch = min(usual, n_columns * (_CHANCES_A_BATCH // n_levels))


def _require_places(model: Any, table: Any, target: str | None) -> None:
    """Without a header, a target that is left out would move the columns after it."""
    if not all(isinstance(name, int) for name in table):
        return
    needed = [column.name for column in model.schema_.columns if str(column.name) != target]
    last = max((name for name in needed if isinstance(name, int)), default=0)
    if last >= table.shape[1]:
        raise SumprodError(
            "The table has no header, so columns are matched by place, but it lacks column "
            f"{last} (counting from 0). Keep every column, and leave unknown cells empty."
        )


def _conditional(model: Any, table: Any, target: str | None, interval: float) -> dict[str, Any]:
    distribution = model.distribution(target, given=table)
    name = distribution.column.name
    if distribution.column.levels:
        chances = distribution.probabilities()
        return _of_levels(name, chances.columns, chances.to_numpy())
    return _of_numbers(name, distribution.mean(), distribution.quantile(_central(interval)))


def _supervised(model: Any, table: Any, target: str | None, interval: float) -> dict[str, Any]:
    from sumprod.estimators.predictors import target_position, without_targets

    names, inputs = model.target_names_, without_targets(model, table)
    wanted = range(len(names)) if target is None else [target_position(model, target)]
    if hasattr(model, "classes_"):
        classes = model.classes_
        if classes.dtype.kind == "f" and abs(classes).max() < 2**63:
            classes = classes.astype("int64")  # Gaps among the labels had made floats of them.
        return _of_levels(names[0], classes, model.predict_proba(inputs))
    means = model.predict(inputs).reshape(len(table), len(names))
    ends = model.predict_quantiles(inputs, _central(interval)).reshape(*means.shape, 2)
    added: dict[str, Any] = {}
    for at in wanted:
        added |= _of_numbers(names[at], means[:, at], ends[:, at])
    return added


def _of_levels(name: Any, levels: Any, chances: Any) -> dict[str, Any]:
    added = {f"{name}_predicted": levels[chances.argmax(axis=1)]}
    if len(levels) > _MOST_LEVELS:
        return added | {f"{name}_probability": chances.max(axis=1)}
    return added | {f"p({name}={level})": chances[:, at] for at, level in enumerate(levels)}


def _of_numbers(name: Any, means: Any, ends: Any) -> dict[str, Any]:
    return {f"{name}_predicted": means, f"{name}_lower": ends[:, 0], f"{name}_upper": ends[:, 1]}


def _central(level: float) -> list[float]:
    return [(1 - level) / 2, (1 + level) / 2]
