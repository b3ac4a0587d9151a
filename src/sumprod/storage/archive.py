"""The container: a zip of one JSON header and flat arrays of 64-bit numbers."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.files import replacing
from sumprod.storage.records import DamageError, require

VERSION = 1  # docs/model-file.md says when to raise it.
MAX_BYTES = 2**31  # unpacked
HEADER = "model.json"
MODEL, CHECKPOINT = "sumprod model", "sumprod checkpoint"
_TOO_LARGE = f"over the limit of {MAX_BYTES / 2**30:g} GiB for a model file"
# What zipfile, zlib and json raise between them on bytes that make no sense.
_UNREADABLE = (BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def write_archive(
    path: str | os.PathLike[str], content: Any, arrays: Mapping[str, np.ndarray], form: str = MODEL
) -> None:
    """Write a file that depends on nothing but its contents. A failure leaves the old one."""
    header = {"format": form, "version": VERSION, "content": content}
    text = json.dumps(header, separators=(",", ":")).encode()
    if len(text) + 8 * sum(array.size for array in arrays.values()) > MAX_BYTES:
        raise SumprodError(f"The model is {_TOO_LARGE}. Fit it again with less effort.")
    with replacing(path) as scratch, ZipFile(scratch, "w") as zipped:
        zipped.writestr(ZipInfo(HEADER), text)
        for name, array in arrays.items():
            code = "f8" if array.dtype.kind == "f" else "i8"
            numbers = array.astype(f"<{code}", copy=False).tobytes()
            zipped.writestr(ZipInfo(f"{name}.{code}"), numbers, ZIP_DEFLATED, compresslevel=1)
        zipped.comment = _seal(zipped)


def _seal(zipped: ZipFile) -> bytes:
    """Digest the members' checksums, which a zip tool would renew after an edit."""
    listing = [(member.filename, member.file_size, member.CRC) for member in zipped.infolist()]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest().encode()


class Archive:
    """An open model file. No array is unpacked until its size is known to be right."""

    def __init__(self, zipped: ZipFile, name: str, form: str) -> None:
        self._zipped = zipped
        self._members = {member.filename: member for member in zipped.infolist()}
        if sum(member.file_size for member in zipped.infolist()) > MAX_BYTES:
            raise SumprodError(f"{name} unpacks to a size {_TOO_LARGE}. Fit a smaller model.")
        header = self._header() if HEADER in self._members else None
        if not isinstance(header, dict) or header.get("format") != form:
            raise _not_a_model(name)
        version = header.get("version")
        if type(version) is int and version > VERSION:
            raise SumprodError(
                f"{name} comes from a newer sumprod: its format is {version}, and this one reads "
                f"format {VERSION}. Upgrade sumprod."
            )
        require(type(version) is int and version >= 1, "its version")
        require(zipped.comment == _seal(zipped), "its checksum")
        self.content = header.get("content")

    def _header(self) -> Any:
        # Parsed JSON is many times larger than its text, so the text may not be packed as well.
        require(self._members[HEADER].compress_type == ZIP_STORED, HEADER)
        try:
            return json.loads(self._bytes(self._members[HEADER]))
        except _UNREADABLE:
            raise DamageError(HEADER) from None

    def _bytes(self, member: ZipInfo) -> bytes:
        require(member.compress_type in (ZIP_STORED, ZIP_DEFLATED), member.filename)
        try:
            with self._zipped.open(member) as stream:
                unpacked = stream.read(member.file_size)  # and no more, whatever the stream holds
        except _UNREADABLE:
            raise DamageError(member.filename) from None
        require(len(unpacked) == member.file_size, member.filename)
        return unpacked

    def _array(self, name: str, code: str, size: int) -> np.ndarray:
        member = self._members.get(f"{name}.{code}")
        if member is None or member.file_size != 8 * size:
            raise DamageError(f"the size of {name}")
        return np.frombuffer(self._bytes(member), f"<{code}").astype(code)

    def integers(self, name: str, size: int, least: int, greatest: int) -> IntArray:
        return _within(self._array(name, "i8", size), least, greatest, name)

    def floats(self, name: str, size: int, least: float, greatest: float) -> FloatArray:
        return _within(self._array(name, "f8", size), least, greatest, name)


def _within(array: np.ndarray, least: float, greatest: float, name: str) -> np.ndarray:
    require(((least <= array) & (array <= greatest)).all(), f"a number in {name}")  # NaN fails.
    return array


def _not_a_model(name: str) -> SumprodError:
    return SumprodError(
        f"{name} is not a sumprod model, or it was cut short. Give a file that sumprod saved."
    )


@contextmanager
def open_archive(path: str | os.PathLike[str], form: str = MODEL) -> Iterator[Archive]:
    """Open a model file. Damage that is found inside the block is reported as the file's."""
    name = repr(os.fspath(path))
    with open(path, "rb") as stream:
        try:
            zipped = ZipFile(stream)
        except _UNREADABLE:
            raise _not_a_model(name) from None
        try:
            yield Archive(zipped, name, form)
        except DamageError as damage:
            raise SumprodError(
                f"{name} is damaged or was edited ({damage}). Copy it again, or fit again."
            ) from None
