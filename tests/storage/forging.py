"""Edits to a file that is then sealed again, so that only the checks of its contents see them."""

import json
import zipfile
from collections import defaultdict

import numpy as np

from sumprod.storage.archive import HEADER

_ODD_NUMBERS = [-1, 0, 1, 2, 3, 10**9, 10**30, 0.5, -1e308, 1e308, 1e-320, 1e14, np.nan, np.inf]
_ODD_VALUES = [None, True, False, "x", "", [], [[]], [1], {}, *_ODD_NUMBERS[:7]]
_ODD_WORDS = ["binary", "category", "ordinal", "integer", "real", "datetime", "ignore", "bool"]
_ODD_WORDS += ["int8", "float16", "date", "numpy", "polars", "gaussian", "poisson", "categorical"]
_ODD_FLOATS = [0, 1, 1e-300, 1e-9, 49, -49, 1e6, 1e14, 1e99, -1e99, -5, np.nan, np.inf, -np.inf]
_ODD_INTEGERS = [-1, 0, 1, 2, 3, 2**14, 2**20, 2**62, -(2**63)]


def unpacked(path):
    """Return a file's content and arrays, as `write_archive` takes them."""
    with zipfile.ZipFile(path) as zipped:
        arrays = {
            name[:-3]: np.frombuffer(zipped.read(name), f"<{name[-2:]}").copy()
            for name in zipped.namelist()
            if name != HEADER
        }
        return json.loads(zipped.read(HEADER))["content"], arrays


def spoil(content, arrays, rng):
    """Make one random edit in place, and say what it was."""
    return _spoil_array(arrays, rng) if rng.random() < 0.3 else spoil_json(content, rng)


def _pick(options, rng):
    return options[rng.integers(len(options))]


def _places(tree, path=""):
    """Yield every container in a JSON value with each of its keys. A list's items share a path."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        own = f"{path}.{key}" if isinstance(tree, dict) else f"{path}[]"
        yield own, tree, key
        if isinstance(tree[key], dict | list):
            yield from _places(tree[key], own)


def spoil_json(content, rng):
    by_path = defaultdict(list)
    for path, *place in _places(content):
        by_path[path].append(place)
    path = _pick(list(by_path), rng)
    container, key = _pick(by_path[path], rng)
    old, chance = container[key], rng.random()
    if chance < 0.08:
        del container[key]
        return f"{path} deleted"
    if chance < 0.25:
        options = _ODD_VALUES
    elif isinstance(old, bool):
        options = [not old]
    elif isinstance(old, int | float):
        options = [*_ODD_NUMBERS, old + 1, old - 1, -old, old * 1000]
    elif isinstance(old, list):
        options = [old + old[-1:], old[1:], old[::-1], old * 20]
    elif isinstance(old, dict):
        options = [old | {"extra": 1}, *(other[name] for other, name in by_path[path])]
    else:
        options = _ODD_WORDS if isinstance(old, str) else _ODD_VALUES
    container[key] = _pick(options, rng)
    return f"{path} = {container[key]!r:.80}"


def _spoil_array(arrays, rng):
    name, chance = _pick(list(arrays), rng), rng.random()
    old = arrays[name]
    is_float = old.dtype.kind == "f"
    if chance < 0.03:
        del arrays[name]
        return f"{name} deleted"
    if chance < 0.06:
        arrays[f"{name}/extra"] = old
        return f"{name} copied"
    if chance < 0.2 or not len(old):
        other_type = np.zeros(len(old), int if is_float else float)
        arrays[name] = _pick([old[1:], np.resize(old, len(old) + 1), old[::-1], other_type], rng)
        return f"{name} = {arrays[name]!r:.80}"
    index = rng.integers(len(old))
    odd = _ODD_FLOATS if is_float else _ODD_INTEGERS
    value = _pick([*odd, old[index] + 1, old[index] - 1, _pick(old, rng)], rng)
    where = slice(None) if chance < 0.35 else index
    old[where] = value
    return f"{name}[{where}] = {value}"
