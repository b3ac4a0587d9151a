"""sumprod fit"""

import inspect
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import sumprod
from sumprod.cli.messages import note, say
from sumprod.cli.models import MODELS, SUPERVISED, Learning, model_name, new_model
from sumprod.cli.options import Jobs, Reading, Seed, TablePath, chosen
from sumprod.cli.outputs import check_model_output
from sumprod.errors import SumprodError

_COLUMNS_SHOWN = 30


def fit(
    table_path: TablePath,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    learning: Learning,
    reading: Reading,
    kind: Annotated[
        str, Option("--model", metavar="NAME", help=f"One of {', '.join(MODELS)}.")
    ] = "bayesian",
    targets: Annotated[
        list[str] | None,
        Option(
            "--target",
            metavar="COLUMN",
            help="What a classifier or a gp predicts; a gp may have several.",
        ),
    ] = None,
    types: Annotated[
        list[str] | None,
        Option(
            "--type",
            metavar="COLUMN=KIND",
            help="binary, category, ordinal, integer, real, datetime, ignore, or levels in order "
            "as 'low<mid<high'. A kind alone is for every other column.",
        ),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="How many rows each row counts as.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any parameter of the model's Python class."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Learn a model of a table.

    A long fit keeps its progress in MODEL.checkpoint, and the same command goes on from there.
    """
    check_model_output(output, table_path)
    name, targets = model_name(kind), targets or []
    _check_targets(name, targets)
    model = new_model(name, learning, assignments or [])
    accepted = inspect.signature(model.fit).parameters
    is_by_blocks = "checkpoint" in accepted
    if weights is not None and "sample_weight" not in accepted:
        raise SumprodError(f"--weights does not apply to --model {name}.")

    from sumprod.estimators.large import in_memory
    from sumprod.table.schema import Schema

    table = sumprod.open_table(table_path, **chosen(reading))
    names = Schema.of_names(table.names)
    checkpoint = _checkpoint_for(output) if is_by_blocks else None
    column_types = _column_types(types or [], names)
    if not is_by_blocks:
        rows = in_memory(table, type(model).__name__)
        if name == "classifier" and rows[names[targets[0]].name].notna().all():
            model = new_model(name, learning, assignments or [], all_labelled=True)
    model.set_params(column_types=column_types or None, random_state=seed, n_jobs=jobs)
    with sumprod.on_cluster(scheduler) if scheduler is not None else nullcontext():
        if is_by_blocks:
            _fit_by_blocks(model, table, weights, checkpoint)
        else:
            _fit_in_memory(model, rows, names, targets, weights)
    model.read_options_ = chosen(reading)
    model.save(output)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)

    say(model.schema_.summary(_COLUMNS_SHOWN, "sumprod info"))
    n_modelled, n_columns = len(model.schema_.modelled), len(model.schema_.columns)
    say(f"Saved {output}: {n_modelled:,} of {n_columns:,} columns, from {table.n_rows:,} rows.")
    if name == "gp":
        note("The model file holds the training rows.")
    if advice := getattr(model, "advice_", ""):
        note(advice)


def _check_targets(model: str, targets: list[str]) -> None:
    if model in SUPERVISED and not targets:
        raise SumprodError(f"--model {model} needs --target COLUMN.")
    if model not in SUPERVISED and targets:
        raise SumprodError(
            f"--model {model} predicts any column: give --target to 'sumprod predict' instead."
        )
    if model == "classifier" and len(targets) > 1:
        raise SumprodError("A classifier takes --target once. Fit a model for each target.")


def _checkpoint_for(output: Path) -> Path | None:
    """A pipe or a device has no folder to keep one in, and /dev/stdout may be a link to a file."""
    if output.exists() and not output.is_file():
        return None
    file = output.resolve() if output.is_symlink() else output
    return file.with_name(f"{file.name}.checkpoint")


def _fit_by_blocks(model: Any, table: Any, weights: str | None, checkpoint: Path | None) -> None:
    from sumprod.estimators.sessions import Lasting

    try:
        model.fit(table, sample_weight=weights, checkpoint=checkpoint and Lasting(checkpoint))
    except KeyboardInterrupt:
        if checkpoint and checkpoint.exists():
            note(f"The work so far is in {str(checkpoint)!r}. The same command goes on from there.")
        raise


def _fit_in_memory(
    model: Any, rows: Any, names: Any, targets: list[str], weights: str | None
) -> None:
    from sumprod.estimators.row_weights import weights_of
    from sumprod.table.levels import plain_level

    arguments, kinds = {}, dict(model.column_types or {})
    if weights is not None:
        arguments["sample_weight"] = weights_of(rows, weights)
        kinds[names[weights].name] = "ignore"
    if targets:
        predicted = list(dict.fromkeys(names[target].name for target in targets))
        declared = [kinds.pop(name, None) for name in predicted]
        y, rows = rows[predicted].squeeze("columns"), rows.drop(columns=predicted)
        if hasattr(model, "predict_proba") and declared[0] in ("binary", "category"):
            # As text, labels such as 0.5 and 1.5, or dates, are not taken for measurements.
            y = y.map(lambda cell: str(plain_level(cell)), na_action="ignore")
        arguments["y"] = y
    model.set_params(column_types=kinds or None).fit(rows, **arguments)


def _column_types(declarations: list[str], names: Any) -> dict[Any, Any]:
    for_all, by_name = {}, {}
    for declaration in declarations:
        name, equals, kind = (part.strip() for part in declaration.rpartition("="))
        if equals:
            levels = [level.strip() for level in kind.split("<")]
            by_name[names[name].name] = levels if len(levels) > 1 else kind
        elif kind in names:
            raise SumprodError(f"--type {kind!r} lacks a kind. Write it as '{kind}=category'.")
        else:
            for_all = {column.name: kind for column in names.columns}
    return for_all | by_name
