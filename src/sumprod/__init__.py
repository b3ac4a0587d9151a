"""One fit of a table gives a probability model that answers questions about it exactly."""

__version__ = "0.1.0"
