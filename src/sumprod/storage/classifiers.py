"""A classifier in a model file: its labels, and a prior and a network for each class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sumprod.semisupervised.answering import Answering
from sumprod.semisupervised.calibration import BENDS, MOST_OFFSET, TEMPERATURES, Calibration
from sumprod.semisupervised.classes import MAX_CLASSES, Classes
from sumprod.storage.archive import Archive
from sumprod.storage.domains import require_computable
from sumprod.storage.networks import pack_network, unpack_network
from sumprod.storage.records import plain, require, typed
from sumprod.table.schema import Column

_NUMBERS = {np.dtype(code).name for code in "?bhiqBHIQefd"}


class _Labels(NamedTuple):
    values: list[Any]
    dtype: str
    target_names: list[Any]


def pack_labels(classes: np.ndarray, target_names: list[Any]) -> Any:
    dtype = classes.dtype.name if classes.dtype.name in _NUMBERS else classes.dtype.kind
    return plain(_Labels(classes.tolist(), dtype, target_names))


def unpack_labels(stored: Any) -> tuple[np.ndarray, list[Any]]:
    values, dtype, names = typed(_Labels, stored, "the classes")
    are_plain = all(type(value) in (str, int, float, bool) for value in values)
    require(are_plain and 2 <= len(values) <= MAX_CLASSES, "the classes")
    require(dtype in {*_NUMBERS, "O", "U"}, "the type of the classes")
    require(len(names) == 1 and type(names[0]) in (str, int), "the name of the target")
    classes = np.array(values, dtype)
    require(classes.tolist() == values and len(set(values)) == len(values), "the classes")
    return classes, names


def unpack_calibration(stored: Any, n_classes: int) -> Calibration:
    calibration: Calibration = typed(Calibration, stored, "the calibration")
    temperature, bend, offsets = calibration
    require(TEMPERATURES[0] <= temperature <= TEMPERATURES[1], "the calibration")
    require(BENDS[0] <= bend <= BENDS[1], "the calibration")
    require(len(offsets) == n_classes and (abs(offsets) <= MOST_OFFSET).all(), "the calibration")
    return calibration


def pack_classes(classes: Classes, folder: str) -> tuple[Any, dict[str, np.ndarray]]:
    outlines, arrays = [], {f"{folder}/prior": classes.prior}
    for k, network in enumerate(classes.networks):
        outline, own = pack_network(network, f"{folder}/{k}")
        outlines.append(outline)
        arrays |= own
    return outlines, arrays


def unpack_classes(
    stored: Any, archive: Archive, columns: Sequence[Column], calibration: Calibration, folder: str
) -> Answering:
    """Invert `pack_classes`, trusting nothing."""
    outlines, n_classes = typed(list[dict], stored, folder), len(calibration.offsets)
    require(len(outlines) == n_classes, "the number of classes")
    prior = archive.floats(f"{folder}/prior", n_classes, 1e-300, 1)
    require(abs(prior.sum() - 1) < 1e-9, "the class prior")
    shared = [(outline.get("domains"), outline.get("choices")) for outline in outlines]
    require(all(own == shared[0] for own in shared), f"the columns of {folder}")
    choices = typed(list[dict], shared[0][1], "the families")
    require(len(choices) == len(columns), "the families")
    # A Gaussian leaf takes an integer or an ordinal as a real.
    seen = [
        replace(column, kind="real")
        if column.kind in ("integer", "ordinal") and choice.get("family") == "gaussian"
        else column
        for column, choice in zip(columns, choices, strict=True)
    ]
    networks = (unpack_network(o, archive, seen, f"{folder}/{k}") for k, o in enumerate(outlines))
    answering = Answering(Classes(prior, tuple(networks), calibration), columns)
    is_coded = [own.axis is not None and own.is_coded for own in answering.families.domains]
    require(not any(is_coded), "the families")  # Learning's pass has no code for an unlisted value.
    for circuit in answering.circuits:
        require_computable(circuit)
    return answering
