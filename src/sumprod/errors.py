"""What the product raises and warns of when the fault is in the input."""


class SumprodError(ValueError):
    """Bad input. The message is one line that names the cause and the cure."""


class SumprodWarning(UserWarning):
    """The input was accepted, but in a way the user should know of."""
