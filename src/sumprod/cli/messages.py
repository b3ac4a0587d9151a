"""Notes and errors on standard error: one plain line each, in the command line's own words."""

import errno
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sumprod.errors import SumprodWarning
from sumprod.markup import shortened

_LONGEST_LINE = 1000  # A message may quote the user, who may have typed anything.
_COUNTS = ("jobs", "groups", "sums", "leaves", "partitions", "states", "hidden", "chains", "sweeps")
# What the library's messages say, and what a user of the command line would type.
_PHRASES = {
    "read_table's ": "",
    "read_table ": "",
    "day_first=True": "--day-first",
    "day_first=False": "--month-first",
    "header=False": "--no-header",
    "model_missing=True": "--model-missing",
    "column_types": "--type",
    "sample_weight": "--weights",
    "random_state": "--seed",
    "n_samples": "-n",
    **{f"n_{name}": f"--{name}" for name in _COUNTS},
    ", and use None for an open end": "",
    "with NaN if it is missing": "name it with --missing",
    " Use probabilities().": "",
}
# These are also English words, so they count only as `word=` or in `word must`.
_KEYWORDS = "missing|decimal|separator|skip_rows|encoding|sheet|interval|effort|structure|depth"
_PYTHON = re.compile(
    r"""(?P<quoted>(?<![\w=])(?:'[^']*'|"[^"]*"))"""  # What the user wrote stays as it is.
    rf"|(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})(?P<assigned>=(?=\w))?"
    rf"|(?<![\w-])(?P<keyword>{_KEYWORDS})(?:=(?P<value>'[^']*'|\d)?|(?= must ))"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_OS_CURES = {
    errno.ENOENT: "Check the path.",
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EISDIR: "Give the path of a file.",
}


def with_flags(message: str) -> str:
    """Put flags in the place of Python's keyword arguments."""

    def flag(found: re.Match[str]) -> str:
        if found["phrase"]:
            return _PHRASES[found["phrase"]] + (" " if found["assigned"] else "")
        if found["keyword"]:
            return f"--{found['keyword'].replace('_', '-')} {found['value'] or ''}".rstrip()
        return found["quoted"]

    return _PYTHON.sub(flag, message)


def inert(text: str) -> str:
    """Spell out the characters that a terminal would obey, other than tabs and line ends."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    print(inert(text), file=sys.stderr)


def _one_line(label: str, message: object) -> None:
    say(f"{label}: {shortened(inert(with_flags(str(message))), _LONGEST_LINE)}")


def note(message: object) -> None:
    _one_line("note", message)


def complain(error: Exception) -> None:
    message: object = error
    if isinstance(error, MemoryError):
        message = "There is not enough memory. Use fewer rows, or fit with less --effort."
    elif isinstance(error, OSError):
        where = f": {str(error.filename)!r}" if error.filename else ""
        cure = _OS_CURES.get(error.errno or 0, "Check the path, its permissions and the disk.")
        message = f"{error.strerror or error}{where}. {cure}"
    _one_line("error", message)


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Show each distinct warning once, as a note."""
    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", SumprodWarning)
        warnings.showwarning = show
        yield
