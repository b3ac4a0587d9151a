"""The settings of the classifiers' learning."""

from typing import Any, NamedTuple

from sumprod.checks import require_choice, require_number, require_whole


class Settings(NamedTuple):
    """The estimators' parameters of the same names."""

    objective: str = "generative"
    smoothing: float = 0.5
    max_iter: int = 100
    batch_size: Any = None
    learning_rate: float | None = None
    tol: float = 1e-3
    n_iter_no_change: int = 8
    optimism: float = 0.0
    init: str = "optimistic"

    def checked(self) -> "Settings":
        require_choice("objective", self.objective, ("generative", "discriminative"))
        require_number("smoothing", self.smoothing, 1e-6, 1e9)
        require_whole("max_iter", self.max_iter, 1, 10**7)
        if not (self.batch_size is None or self.batch_size == "all"):
            require_whole("batch_size, unless None or 'all',", self.batch_size, 1, 10**9)
        if self.learning_rate is not None:
            require_number("learning_rate", self.learning_rate, 1e-12, 1)
        require_number("tol", self.tol, 0, 1e9)
        require_whole("n_iter_no_change", self.n_iter_no_change, 1, 10**7)
        require_number("optimism", self.optimism, 0, 1)
        require_choice("init", self.init, ("optimistic", "dirichlet"))
        return self
