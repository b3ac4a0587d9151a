"""Reading a classifier's labels, and the weights of its rows."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError, warn
from sumprod.estimators.targets import refuse_name
from sumprod.estimators.training import checked_weights, require_total
from sumprod.semisupervised.classes import MAX_CLASSES, UNLABELLED
from sumprod.table.frames import plain_name
from sumprod.table.schema import Name, listing

# More classes than both this number and this share of the rows look like an identifier.
_MOST_LONE_CLASSES, _LONE_SHARE = 20, 0.9


def row_weights(sample_weight: Any, n_rows: int) -> FloatArray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = checked_weights(sample_weight, n_rows)
    require_total(weights.sum())
    return weights


def target_name(y: Any) -> Name:
    names = getattr(y, "columns", None)
    name = names[0] if isinstance(names, pd.Index | list) else getattr(y, "name", None)
    return plain_name(name) if isinstance(name, str | int | np.integer) and name != "" else "class"


def _vector(y: Any, n_rows: int) -> np.ndarray:
    if y is None:  # scikit-learn's checks look for the wording here and below.
        raise SumprodError("A classifier requires y to be passed, but the target y is None.")
    refuse_name(y)
    if isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.astype(object)  # NumPy would make floats of integers with gaps.
    elif isinstance(y, np.ma.MaskedArray):
        y = np.array(y.tolist(), object)
    elif isinstance(y, list | tuple) and any(isinstance(label, str) for label in y):
        y = np.array(y, object)  # NumPy would make text of NaN.
    labels = np.asarray(y)
    if labels.shape == (n_rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
    elif labels.shape != (n_rows,):
        raise SumprodError(f"y has shape {labels.shape}. Give one label for each of {n_rows} rows.")
    return labels.ravel()


def _distinct(labels: np.ndarray) -> tuple[IntArray, list[Any]]:
    """Return each row's code, -1 for a gap, and the labels in Python's types."""
    try:
        codes, found = pd.factorize(
            labels if labels.dtype.kind in "biuf" else labels.astype(object)
        )
    except TypeError:
        raise SumprodError("Unknown label type: each label must be one number or text.") from None
    plain = (own.item() if isinstance(own, np.generic) else own for own in found)
    return codes, [str(own) if isinstance(own, pd.Interval) else own for own in plain]


def _is_blank(label: Any, unlabelled: Any) -> bool:
    """An array of text holds the marker -1 as "-1"."""
    return (unlabelled is not None and label in (unlabelled, str(unlabelled))) or label == ""


def read_labels(y: Any, weights: FloatArray, unlabelled: Any = None) -> tuple[np.ndarray, IntArray]:
    """Return the sorted classes, and each row's index among them or `UNLABELLED`.

    A label that only rows of weight 0 have is no class.
    """
    labels = _vector(y, len(weights))
    codes, found = _distinct(labels)
    counts = np.bincount(codes[(codes >= 0) & (weights > 0)], minlength=len(found))
    n_rows = {label: count for label, count in zip(found, counts, strict=True) if count}
    kept = [label for label in n_rows if not _is_blank(label, unlabelled)]
    if unlabelled == -1 and kept == [1] and -1 in n_rows:
        warn(
            "The labels are -1 and 1, so -1 is taken as a class and not as unlabelled. Pass "
            "unlabelled=None to say so, and mark unlabelled rows as missing."
        )
        kept = [label for label in n_rows if label != ""]
    are_text = all(isinstance(label, str) for label in kept)
    if labels.dtype.kind in "mM" or not (are_text or all(map(_is_whole, kept))):
        raise SumprodError(
            f"Unknown label type: y has {listing(sorted(kept, key=_is_whole), 3)}, but classes "
            "must be all text or all whole numbers. Convert them, or for a continuous target use "
            "DSMGPRegressor."
        )
    _check_count(kept, sum(n_rows[label] for label in kept), unlabelled, unlabelled in found)
    if labels.dtype.kind == "U":
        classes = np.array(sorted(kept), "U")
    elif are_text:
        classes = np.array(sorted(kept), object)
    else:
        classes = np.array(sorted(kept), None if labels.dtype == object else labels.dtype)
    return classes, _indices(codes, found, classes)


def _is_whole(label: Any) -> bool:
    return isinstance(label, Real) and label % 1 == 0


def _check_count(classes: list[Any], n_rows: int, unlabelled: Any, has_marker: bool) -> None:
    if not 2 <= len(classes) <= MAX_CLASSES:
        hint = f" {unlabelled!r} marks a row as unlabelled, unless unlabelled=None."
        raise SumprodError(
            f"y has {len(classes):,} {'class' if len(classes) == 1 else 'classes'} among its "
            f"labelled rows, and a classifier needs from 2 to {MAX_CLASSES:,}. Check that it is "
            f"the right column.{hint if has_marker else ''}"
        )
    if len(classes) > max(_MOST_LONE_CLASSES, _LONE_SHARE * n_rows):
        warn(
            f"Nearly every row has a class of its own ({listing(classes, 3)}), as if y were an "
            "identifier. Check that it is the right column."
        )


def _indices(codes: IntArray, found: list[Any], classes: np.ndarray) -> IntArray:
    index = {label: k for k, label in enumerate(classes.tolist())}
    return np.array([*(index.get(label, UNLABELLED) for label in found), UNLABELLED])[codes]


def match_labels(
    y: Any, n_rows: int, classes: np.ndarray, unlabelled: Any
) -> tuple[IntArray, list[Any]]:
    """Return each row's index among known classes and then any other labels, and those labels."""
    codes, found = _distinct(_vector(y, n_rows))
    known = set(classes.tolist())
    others = [own for own in found if own not in known and not _is_blank(own, unlabelled)]
    return _indices(codes, found, np.array([*classes.tolist(), *others], object)), others
