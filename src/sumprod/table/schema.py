"""How each column of a table was understood."""

import math
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import pandas as pd

from sumprod.errors import SumprodError
from sumprod.markup import for_notebook, grid, tag
from sumprod.table.cells import Array, array_of
from sumprod.table.time_axis import STEPS, is_zone

Kind: TypeAlias = Literal["binary", "category", "ordinal", "integer", "real", "datetime", "ignore"]
Library: TypeAlias = Literal["pandas", "polars", "arrow", "numpy"]
Name: TypeAlias = str | int
Level: TypeAlias = str | int | float | bool

KINDS: tuple[Kind, ...] = get_args(Kind)
LEVEL_KINDS = ("binary", "category", "ordinal")
MAX_COLUMNS = 20_000
MAX_LEVELS = 10_000
_COLUMNS_SHOWN = 200

DTYPES = frozenset(
    {"", "bool", "boolean", "object", "str", "string", "category", "ordered", "date"}
    | {f"{sign}{bits}" for sign in ("int", "uint", "Int", "UInt") for bits in (8, 16, 32, 64)}
    | {"float16", "float32", "float64", "Float32", "Float64"}
    | {
        f"{axis}64[{unit}]"
        for axis in ("datetime", "timedelta")
        for unit in ("s", "ms", "us", "ns")
    }
)


@dataclass(frozen=True)
class Column:
    """One column. Code i stands for `levels[i]`; code `len(levels)` for any level not seen."""

    name: Name
    kind: Kind
    levels: tuple[Level, ...] = ()
    note: str = ""
    dtype: str = ""  # One of DTYPES: what samples are given back as.
    zone: str = ""  # The time zone of a datetime column, if it has one.
    step: str = "us"  # One of STEPS: what its dates are rounded to.
    decimal: str | None = None  # How its text spelled numbers and dates, where that showed.
    day_first: bool | None = None
    packed: bool = False  # Whether its dates are written as numbers, such as 20240131.
    ceiling: float | None = None  # 1 for proportions and 100 for percentages.

    @cached_property
    def codes(self) -> dict[Level, int]:
        """The code of each level."""
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def level_array(self) -> Array:
        """The levels, in the dtype that they share."""
        is_mixed = len(set(map(type, self.levels))) > 1
        return array_of(pd.Series(self.levels, dtype=object if is_mixed else None))

    @cached_property
    def cache(self) -> dict[str, Any]:
        """Look-up tables that encoding derives from the levels."""
        return {}


@dataclass(frozen=True, repr=False)
class Schema:
    """Every column of the fitted table, in order, and the library that the table came from."""

    columns: tuple[Column, ...]
    library: Library = "pandas"

    @staticmethod
    def of_names(names: Iterable[Name]) -> "Schema":
        """Return a schema that only looks up a table's columns, and suggests the nearest."""
        return Schema(tuple(Column(name, "real") for name in names))

    @cached_property
    def modelled(self) -> tuple[Column, ...]:
        """The columns that are not set aside: entry j is column j of an encoded matrix."""
        return tuple(column for column in self.columns if column.kind != "ignore")

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {name_key(column.name): column for column in self.columns}

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return {column.name: position for position, column in enumerate(self.modelled)}

    @cached_property
    def cache(self) -> dict[str, Any]:
        """Look-up tables that encoding derives from the columns."""
        return {}

    def __contains__(self, name: Hashable) -> bool:
        return name_key(name) in self._by_name

    def __getitem__(self, name: Hashable) -> Column:
        if (column := self._by_name.get(name_key(name))) is None:
            raise SumprodError(f"There is no column {name!r}. {suggest(name, self._by_name)}")
        return column

    def position(self, name: Hashable) -> int:
        """Return the index of a column in `modelled`."""
        column = self[name]
        if column.kind == "ignore":
            raise SumprodError(
                f"Column {name!r} was set aside ({column.note or 'declared'}). "
                "To model it, give its kind in column_types and fit again."
            )
        return self._positions[column.name]

    def with_notes(self, notes: Mapping[Any, str]) -> "Schema":
        """Return a copy with these notes added to those that the columns have."""
        added = {self[name].name: text for name, text in notes.items()}
        columns = (
            replace(column, note="; ".join(filter(None, (column.note, added.get(column.name)))))
            for column in self.columns
        )
        return replace(self, columns=tuple(columns))

    def to_frame(self) -> pd.DataFrame:
        """Return one row a column, with its kind, levels and note."""
        rows = [(column.name, column.kind, column.levels, column.note) for column in self.columns]
        return pd.DataFrame(rows, columns=["column", "kind", "levels", "note"]).set_index("column")

    def __repr__(self) -> str:
        return self.summary(_COLUMNS_SHOWN, "to_frame()")

    def _repr_html_(self) -> str:
        rows = [(c.name, c.kind, details(c)) for c in self.columns[:_COLUMNS_SHOWN]]
        n_more = len(self.columns) - len(rows)
        rest = [tag("p", f"... and {n_more:,} more; see to_frame()")] if n_more else []
        return for_notebook(grid(("column", "kind", "details"), rows), *rest)

    def summary(self, limit: int = MAX_COLUMNS, rest: str = "") -> str:
        """Return a line for each of the first `limit` columns, and point to `rest` for others."""
        rows = [("column", "kind", "details")]
        rows += [(_printable(c.name), c.kind, details(c)) for c in self.columns[:limit]]
        width = max(len(name) for name, _, _ in rows)
        lines = [f"{name:<{width}}  {kind:<8}  {text}".rstrip() for name, kind, text in rows]
        if len(self.columns) > limit:
            lines.append(f"... and {len(self.columns) - limit:,} more; see {rest}")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        """Return the schema in plain JSON types, without fields that have their default."""
        columns = [
            {
                field.name: list(value) if isinstance(value, tuple) else value
                for field in fields(Column)
                if (value := getattr(column, field.name)) != field.default
            }
            for column in self.columns
        ]
        return {"library": self.library, "columns": columns}

    @classmethod
    def from_json(cls, stored: Any) -> "Schema":
        """Invert `to_json`, trusting nothing."""
        _require(isinstance(stored, dict) and set(stored) == {"library", "columns"}, "its fields")
        _require(stored["library"] in get_args(Library), "the kind of table")
        entries = stored["columns"]
        _require(isinstance(entries, list) and 0 < len(entries) <= MAX_COLUMNS, "the column list")
        columns = tuple(map(_column_from_json, entries))
        _require(len({name_key(c.name) for c in columns}) == len(columns), "a repeated name")
        return cls(columns, stored["library"])


def name_key(name: Hashable) -> str:
    """Return what a column is matched by: files and command lines spell column 3 as '3'."""
    return plain_text(str(name))


def plain_text(text: str) -> str:
    """Remove what cannot be seen: space around text, and the two ways to encode é or a space."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.strip()


def folded(text: str) -> str:
    """Return one spelling for "Male", "MALE", "male." and "ｍａｌｅ"."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def suggest(word: object, options: Iterable[object]) -> str:
    """Return a sentence that names the option nearest to `word`, or else the first few."""
    by_text = {str(option).lower(): option for option in options}
    nearest = get_close_matches(str(word).lower()[:200], by_text, n=1)
    if nearest:
        return f"Did you mean {by_text[nearest[0]]!r}?"
    return f"Choose from {listing(by_text.values())}."


def listing(items: Iterable[object], limit: int = 6) -> str:
    """Return the first few items for a message."""
    texts = [repr(item) for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def details(column: Column) -> str:
    """Return a column's levels, zone and note on one short line."""
    joint = " < " if column.kind == "ordinal" else ", "
    levels = joint.join(map(_printable, column.levels[:30]))
    if len(levels) > 60:
        levels = f"{len(column.levels):,} levels: {levels[:45].rsplit(joint, 1)[0]}{joint}..."
    return "; ".join(filter(None, (levels, column.zone, _printable(column.note))))


def _printable(value: object) -> str:
    """Keep line breaks and terminal escapes in the data from reaching the screen."""
    return str(value) if str(value).isprintable() else repr(value)


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise SumprodError(f"The model's schema is damaged ({what}). Fit and save the model again.")


def _column_from_json(entry: Any) -> Column:
    known = {field.name for field in fields(Column)}
    _require(isinstance(entry, dict) and {"name", "kind"} <= set(entry) <= known, "column fields")
    _require(isinstance(entry.get("levels", []), list), "a list of levels")
    column = Column(**{**entry, "levels": tuple(entry.get("levels", ()))})
    _require(type(column.name) in (str, int), "a column name")
    texts = (column.kind, column.note, column.dtype, column.zone, column.step)
    _require(all(type(text) is str for text in texts), "a field that must be text")

    levels = column.levels
    low, high = {"binary": (2, 2), "category": (1, MAX_LEVELS), "ordinal": (1, MAX_LEVELS)}.get(
        column.kind, (0, 0)
    )
    checks = {
        "kind": column.kind in KINDS,
        "levels": low <= len(levels) <= high
        and all(map(_is_level, levels))
        and len(set(levels)) == len(levels),
        "dtype": column.dtype in DTYPES,
        "time zone": not column.zone or is_zone(column.zone),
        "time step": column.step in STEPS,
        "decimal mark": column.decimal in (None, ".", ","),
        "date order": column.day_first is None or type(column.day_first) is bool,
        "date form": column.packed is False
        or (column.packed is True and column.kind == "datetime"),
        "ceiling": column.ceiling in (None, 1, 100),
    }
    for what, holds in checks.items():
        _require(holds, f"the {what} of column {column.name!r:.60}")
    return column


def _is_level(level: object) -> bool:
    return math.isfinite(level) if type(level) is float else type(level) in (str, int, bool)
