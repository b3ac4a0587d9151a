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

# A file can bring about no class but these.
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
        if content.model not in _MODELS:
            raise SumprodError(
                f"{os.fspath(path)!r} holds a {content.model!r:.60}, which this version does not "
                "have. Upgrade sumprod."
            )
        model = getattr(sumprod, content.model)()
        model.set_params(
            **options.unpack_parameters(content.parameters, model.get_params(deep=False))
        )
        model.read_options_ = options.unpack_spellings(content.read_options)
        coding = Coding(Schema.from_json(content.schema), tuple(content.flagged))
        in_range = set(coding.flagged).intersection(range(coding.n_modelled))
        require(content.flagged == sorted(in_range), "the columns whose gaps are modelled")
        try:
            model._unpack(content.fit, archive, coding)
            if hasattr(model, "circuit_"):
                require_computable(model.circuit_)
        except (ArithmeticError, ValueError):  # NumPy's and Python's words for an overflow.
            raise DamageError("the leaves") from None
    return model
