"""Saving a fitted model, and loading one from a file that may hold anything."""

import os
from typing import Any, NamedTuple

import numpy as np

import sumprod
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.storage import options
from sumprod.storage.archive import open_archive, write_archive
from sumprod.storage.domains import require_computable
from sumprod.storage.records import DamageError, require, typed
from sumprod.table.schema import Schema, listing

# A file can bring about no class but these. Each needs a specimen in tests/storage/released/.
_MODELS = (
    "BayesianSPN",
    "DSMGPRegressor",
    "InfiniteGMM",
    "InfiniteSPNMixture",
    "InfiniteSPT",
    "LearnSPN",
    "RandomSPN",
    "SPN",
    "SPNClassifier",
    "SafeSPNClassifier",
)


class _Content(NamedTuple):
    release: str  # of sumprod, which saved the file
    model: str
    parameters: dict
    read_options: Any
    schema: Any
    flagged: list[int]
    fit: Any


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file. If that fails, a file that was there stays as it was."""
    name = type(model).__name__
    if name not in _MODELS:
        raise SumprodError(f"A {name} has no model file. These have: {listing(_MODELS)}.")
    coding: Coding = model._coding
    fit, arrays = model._pack()
    content = _Content(
        sumprod.__version__,
        name,
        options.pack_parameters(model.get_params(deep=False)),
        options.pack_spellings(getattr(model, "read_options_", {})),
        coding.schema.to_json(),
        list(coding.flagged),
        fit,
    )
    write_archive(os.path.expanduser(path), content._asdict(), arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the model in a file, which answers exactly as the saved one did.

    Nothing in the file is executed. Its `read_options_` are the options of `read_table`, such as
    `missing`, that `sumprod fit` was given.
    """
    with open_archive(os.path.expanduser(path)) as archive, np.errstate(all="ignore"):
        content: _Content = typed(_Content, archive.content, "content")
        model, coding = _unfitted(content, path), _coding(content)
        model.read_options_ = options.unpack_spellings(content.read_options)
        try:
            model._unpack(content.fit, archive, coding)
            if hasattr(model, "circuit_"):
                require_computable(model.circuit_)
        except (ArithmeticError, ValueError):  # NumPy's and Python's words for an overflow.
            raise DamageError("numbers that do not fit together") from None
    return model


def _unfitted(content: _Content, path: str | os.PathLike[str]) -> Any:
    """A parameter that is newer than the file keeps its default."""
    unknown = f"class {content.model!r:.60}"
    if content.model in _MODELS:
        model = getattr(sumprod, content.model)()
        strangers = content.parameters.keys() - model.get_params(deep=False).keys()
        if not strangers:
            return model.set_params(**options.unpack_parameters(content.parameters))
        unknown = f"parameter {min(strangers)!r:.60}"
    raise SumprodError(
        f"{os.fspath(path)!r} was saved by sumprod {content.release!r:.30} with the {unknown}, "
        "which this version does not have. Upgrade sumprod."
    )


def _coding(content: _Content) -> Coding:
    coding = Coding(Schema.from_json(content.schema), tuple(content.flagged))
    in_range = set(coding.flagged).intersection(range(coding.n_modelled))
    require(content.flagged == sorted(in_range), "the columns whose gaps are modelled")
    return coding
