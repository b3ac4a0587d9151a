"""Writing a file so that a failure leaves the old one intact."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block ends without error."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A pipe or a device must be written to, never replaced.
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.{target.name}")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
