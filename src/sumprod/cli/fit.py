"""sumprod fit"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import sumprod
from sumprod.cli.messages import note, say
from sumprod.cli.options import Jobs, Reading, Seed, TablePath, chosen
from sumprod.cli.outputs import check_model_output
from sumprod.errors import SumprodError

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS_SHOWN = 30


def _size(flag: str, meaning: str) -> Any:
    return Option(flag, metavar="N", help=f"{meaning} Default: chosen from the table.")


@dataclass(frozen=True)
class Learning:
    """Parameters of the estimator, under its names."""

    effort: Annotated[
        float | None, Option(metavar="X", help="Scales the work of the fit. Default: 1.")
    ] = None
    structure: Annotated[
        str | None, Option(metavar="NAME", help="auto (the default), regions or tree.")
    ] = None
    n_sums: Annotated[int | None, _size("--sums", "Sums in a region.")] = None
    n_leaves: Annotated[int | None, _size("--leaves", "Leaves in a region.")] = None
    n_partitions: Annotated[int | None, _size("--partitions", "Ways a region splits.")] = None
    depth: Annotated[int | None, _size("--depth", "Levels of splits.")] = None
    n_states: Annotated[int | None, _size("--states", "Hidden states in a tree.")] = None
    n_hidden: Annotated[int | None, _size("--hidden", "Hidden variables in a tree.")] = None
    n_chains: Annotated[int | None, _size("--chains", "Chains of the sampler.")] = None
    n_sweeps: Annotated[int | None, _size("--sweeps", "Sweeps of each chain.")] = None
    model_missing: Annotated[
        bool | None, Option("--model-missing", help="Also learn from which cells are missing.")
    ] = None


def fit(
    table_path: TablePath,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    learning: Learning,
    reading: Reading,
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
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Learn a model of a table."""
    check_model_output(output, table_path)
    from sumprod.estimators.loading import save

    table = sumprod.read_table(table_path, **chosen(reading))
    column_types, sample_weight = _column_types(types or [], table), None
    if weights is not None:
        name, sample_weight = _weights(weights, table)
        column_types[name] = "ignore"
    model: Any = sumprod.BayesianSPN(
        column_types=column_types or None, random_state=seed, n_jobs=jobs, **chosen(learning)
    )
    model.fit(table, sample_weight=sample_weight)
    model.read_options_ = chosen(reading)
    save(model, output)

    say(model.schema_.summary(_COLUMNS_SHOWN, "sumprod info"))
    n_modelled, n_columns = len(model.schema_.modelled), len(model.schema_.columns)
    say(f"Saved {output}: {n_modelled:,} of {n_columns:,} columns, from {len(table):,} rows.")
    if model.advice_:
        note(model.advice_)


def _names(table: "pd.DataFrame") -> Any:
    """Return a schema that only looks up the table's columns, and suggests the nearest."""
    from sumprod.table.schema import Column, Schema

    return Schema(tuple(Column(name, "real") for name in table.columns))


def _column_types(declarations: list[str], table: "pd.DataFrame") -> dict[Any, Any]:
    names, for_all, by_name = _names(table), {}, {}
    for declaration in declarations:
        name, equals, kind = (part.strip() for part in declaration.rpartition("="))
        if equals:
            levels = [level.strip() for level in kind.split("<")]
            by_name[names[name].name] = levels if len(levels) > 1 else kind
        elif kind in names:
            raise SumprodError(f"--type {kind!r} lacks a kind. Write it as '{kind}=category'.")
        else:
            for_all = dict.fromkeys(table.columns, kind)
    return for_all | by_name


def _weights(name: str, table: "pd.DataFrame") -> tuple[Any, Any]:
    from sumprod.table.encode import encode_series
    from sumprod.table.text import Spelling

    column = _names(table)[name]
    return column.name, encode_series(column, table[column.name], Spelling())
