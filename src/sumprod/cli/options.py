"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file from 'sumprod fit'.")]
TablePath = Annotated[
    Path, Argument(metavar="TABLE", help="CSV, TSV, gzip, Parquet or xlsx, or a folder of parts.")
]
Output = Annotated[
    Path | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file. Default: CSV on standard output.",
    ),
]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="One seed gives one result.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads to use. Default: every core.")]
Given = Annotated[
    list[str] | None,
    Option(metavar="CONDITION", help="What is known, such as 'sex = female and age > 30'."),
]


@dataclass(frozen=True)
class Reading:
    """The options of `read_table`, under its names."""

    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A further spelling of a missing cell, such as -200."),
    ] = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="'.' or ',', where 1,234 reads either way.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="The order, where 01/02/2024 reads either way."),
    ] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="The character between cells.")
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row has the names.")
    ] = None
    skip_rows: Annotated[
        int | None, Option(metavar="N", help="The number of rows above the table.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252. Default: UTF-8.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The xlsx sheet to read.")] = None


def chosen(group: Any) -> dict[str, Any]:
    """Return the options of a group that the user set."""
    return {name: value for name, value in vars(group).items() if value is not None}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, after the command's own."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    parameters = [p for p in own if p.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*(values.pop(field.name) for field in fields(group)))
        command(**values)

    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in parameters}
    return call
