"""sumprod predict"""

from collections.abc import Iterable
from typing import Annotated, Any

from typer import Option

from sumprod.cli.inputs import is_supervised, open_model, open_stream
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, TablePath
from sumprod.cli.outputs import write
from sumprod.errors import SumprodError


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

    A number or a date gets its mean and an interval. Levels get the most probable one and the
    probability of each. The target's own cells are not used.
    """
    stream = open_stream(model_path, table_path, output, jobs, reading, open_model)
    from sumprod.estimators.answers import check_level
    from sumprod.table.added import with_columns

    check_level(interval)
    if target is None and not is_supervised(stream.model):
        raise SumprodError("This model can predict any of its columns. Name one with --target.")
    answer = _supervised if is_supervised(stream.model) else _conditional

    def predicted(model: Any, table: Any) -> Any:
        _require_places(model, table, target)
        return with_columns(table, answer(model, table, target, interval))

    write(stream.answers(predicted, "Predicting"), output)


def _require_places(model: Any, table: Any, target: str | None) -> None:
    """Without a header, a target that is left out would move the columns after it."""
    if all(isinstance(name, int) for name in table):
        places = [c.name for c in model.schema_.columns if str(c.name) != target]
        if (last := max((at for at in places if isinstance(at, int)), default=0)) >= table.shape[1]:
            raise SumprodError(
                f"The table has no header, so columns are matched by place, but it lacks column "
                f"{last} (counting from 0). Keep every column, and leave unknown cells empty."
            )


def _conditional(model: Any, table: Any, target: str | None, interval: float) -> dict[str, Any]:
    distribution = model.distribution(target, given=table)
    name = distribution.column.name
    if distribution.column.levels:
        chances = distribution.probabilities()
        return _of_levels(name, chances.idxmax(axis=1), chances.items())
    return _of_numbers(name, distribution.mean(), *central_range(distribution, interval))


def _supervised(model: Any, table: Any, target: str | None, interval: float) -> dict[str, Any]:
    from sumprod.table.schema import listing, name_key

    names, keys = model.target_names_, list(map(name_key, model.target_names_))
    if target is not None and name_key(target) not in keys:
        raise SumprodError(f"The model predicts {listing(names)}, not {target!r}. Drop --target.")
    inputs = table[[name for name in table if name in model.schema_ or name_key(name) not in keys]]
    if hasattr(model, "classes_"):
        classes, chances = model.classes_, model.predict_proba(inputs)
        if classes.dtype.kind == "f" and abs(classes).max() < 2**63:
            classes = classes.astype("int64")  # Gaps among the labels had made floats of them.
        best = classes[chances.argmax(axis=1)]
        return _of_levels(names[0], best, zip(classes, chances.T, strict=True))
    shape, added = (len(table), len(names)), dict[str, Any]()
    means = model.predict(inputs).reshape(shape)
    ends = model.predict_quantiles(inputs, _central(interval)).reshape(*shape, 2)
    for at, name in enumerate(names):
        if target is None or name_key(target) == keys[at]:
            added |= _of_numbers(name, means[:, at], *ends[:, at].T)
    return added


def _of_levels(name: Any, best: Any, chances: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    return {f"{name}_predicted": best} | {f"p({name}={level})": cells for level, cells in chances}


def _of_numbers(name: Any, mean: Any, lower: Any, upper: Any) -> dict[str, Any]:
    return {f"{name}_predicted": mean, f"{name}_lower": lower, f"{name}_upper": upper}


def _central(level: float) -> list[float]:
    return [(1 - level) / 2, (1 + level) / 2]


def central_range(distribution: Any, level: float) -> Any:
    """Return each row's lower end, and each row's upper end."""
    return distribution.quantile(_central(level)).T
