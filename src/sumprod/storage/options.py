"""An estimator's parameters, and the options that its table was read with, in a model file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sumprod.storage.records import plain, require, typed
from sumprod.table.frames import plain_name
from sumprod.table.levels import plain_level

_SCALARS = (str, int, float, bool, type(None))


class Spellings(NamedTuple):
    """The options of `read_table` that hold for any file of the same data."""

    missing: list[str]
    decimal: str | None
    day_first: bool | None


def pack_spellings(options: Mapping[str, Any]) -> Any:
    missing = np.atleast_1d(np.array(options.get("missing", ()), object))
    return plain(Spellings([*map(str, missing)], options.get("decimal"), options.get("day_first")))


def unpack_spellings(stored: Any) -> dict[str, Any]:
    """Return the options that were set."""
    spellings: Spellings = typed(Spellings, stored, "the reading options")
    require(spellings.decimal in (None, ".", ","), "the decimal mark")
    return {name: value for name, value in spellings._asdict().items() if value not in (None, [])}


def pack_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _pack(value) for name, value in parameters.items()}


def _pack(value: Any) -> Any:
    if isinstance(value, Mapping):  # Column types, as pairs: a JSON key cannot be a number.
        pairs = [
            [plain_name(name), kind if isinstance(kind, str) else [*map(plain_level, kind)]]
            for name, kind in value.items()
        ]
        return {"pairs": pairs}
    if type(value) in (list, tuple) or isinstance(value, np.ndarray):
        return [_pack(item) for item in np.ravel(np.array(value, object))]
    # Any other object is a structure, which the fit holds, or a generator, which is of no more use.
    value = plain(value) if isinstance(value, np.generic) else value
    return value if isinstance(value, _SCALARS) else None


def unpack_parameters(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: _unpack(value, f"parameter {name}") for name, value in stored.items()}


def _unpack(stored: Any, part: str) -> Any:
    if isinstance(stored, _SCALARS):
        return stored
    if isinstance(stored, list):
        require(all(type(item) in _SCALARS for item in stored), part)
        return tuple(stored)
    pairs = typed(list[tuple[Any, Any]], stored.get("pairs"), part)
    for name, kind in pairs:
        levels = [kind] if isinstance(kind, str) else typed(list[Any], kind, part)
        require(type(name) in (str, int) and all(type(x) in _SCALARS for x in levels), part)
    return dict(pairs)
