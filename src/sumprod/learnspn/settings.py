"""The settings of LearnSPN."""

from typing import Any, NamedTuple

from sumprod.checks import require_choice, require_number, require_whole
from sumprod.learnspn.clustering import CLUSTERINGS
from sumprod.learnspn.independence import TESTS

CRITERIA = ("aic", "validation")


class Settings(NamedTuple):
    """The estimator's parameters of the same names."""

    independence: str = "g-test"
    min_rows: Any = None
    max_depth: Any = None
    significance: float = 0.01
    clustering: str = "em"
    smoothing: float = 1.0
    validation_fraction: float = 0.1
    max_iter: int = 0
    tol: float = 1e-3

    def checked(self) -> "Settings":
        require_choice("independence", self.independence, TESTS)
        require_choice("clustering", self.clustering, CLUSTERINGS)
        if self.min_rows is not None:
            require_number("min_rows", self.min_rows, 1, 1e9)
        if isinstance(self.max_depth, str):
            require_choice("max_depth, if it is a word,", self.max_depth, CRITERIA)
        elif self.max_depth is not None:
            require_whole("max_depth", self.max_depth, 0)
        require_number("significance", self.significance, 1e-100, 1)
        require_number("smoothing", self.smoothing, 1e-6, 1e9)
        require_number("validation_fraction", self.validation_fraction, 0.01, 0.5)
        require_whole("max_iter", self.max_iter, 0, 10**7)
        require_number("tol", self.tol, 0, 1e9)
        return self
