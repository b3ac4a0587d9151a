"""What the product raises and warns of when the fault is in the input."""

import sys
import warnings

_PASSED_OVER = ("sumprod", "sklearn", "contextlib", "functools")


class SumprodError(ValueError):
    """Bad input. The message is one line that names the cause and the cure."""


class SumprodWarning(UserWarning):
    """The input was accepted, but in a way the user should know of."""


def warn(message: str) -> None:
    """Warn, pointing at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SumprodWarning, stacklevel=level)
