"""Named tuples as JSON, and back again with the type of every field checked.

The names of a stored tuple's fields are part of the file format, but its own name and their order
are not. A field that is added later needs a default, which older files then take.
"""

from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from sumprod.arrays import FloatArray


class DamageError(Exception):
    """Part of a model file is not what `save` writes. The message names the part."""


def require(holds: Any, part: str) -> None:
    if not holds:
        raise DamageError(part)


def plain(value: Any) -> Any:
    """Return a value in JSON's types."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: plain(field) for name, field in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


@cache
def _fields(record: type) -> dict[str, Any]:
    return get_type_hints(record)


def typed(kind: Any, stored: Any, part: str) -> Any:
    """Invert `plain` for a value whose annotation is `kind`, trusting nothing."""
    if kind is Any:
        return stored
    if kind is float and type(stored) is int and abs(stored) < 2**53:
        return float(stored)
    if kind in (str, int, float, bool, dict):
        require(type(stored) is kind, part)
        return stored
    if hasattr(kind, "_fields"):
        return kind(**typed_fields(kind, stored, part))
    origin, members = get_origin(kind), get_args(kind)
    if origin is UnionType and members[1:] == (NoneType,):
        return None if stored is None else typed(members[0], stored, part)
    require(isinstance(stored, list), part)
    if kind == FloatArray:
        return np.array([typed(float, item, part) for item in stored], float)
    if origin is tuple:
        require(len(stored) == len(members), part)
        return tuple(typed(*pair, part) for pair in zip(members, stored, strict=True))
    (member,) = members
    return [typed(member, item, part) for item in stored]


def typed_fields(record: Any, stored: Any, part: str, **stored_as: Any) -> dict[str, Any]:
    """Return the fields of a named tuple. `stored_as` gives some of them other annotations."""
    kinds = _fields(record) | stored_as
    needed = kinds.keys() - record._field_defaults.keys()
    require(isinstance(stored, dict) and needed <= stored.keys() <= kinds.keys(), part)
    return {name: typed(kinds[name], field, f"{part}.{name}") for name, field in stored.items()}
