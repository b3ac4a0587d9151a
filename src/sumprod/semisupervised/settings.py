"""The settings of the classifiers' learning."""

from typing import Any, NamedTuple

from sumprod.checks import require_choice, require_number, require_whole

_MOST_EPOCHS = 10**7


class Settings(NamedTuple):
    """The estimators' parameters of the same names, and what cross-validation has found."""

    objective: str = "generative"
    cross_validate: bool = True
    smoothing: float = 0.5
    max_iter: int = 100
    batch_size: Any = None
    learning_rate: float | None = None
    tol: float = 1e-3
    n_iter_no_change: int = 8
    optimism: float = 0.0
    first_labels: str = "optimistic"
    most_adam_epochs: int = _MOST_EPOCHS

    def checked(self) -> "Settings":
        require_choice("objective", self.objective, ("generative", "discriminative"))
        require_choice("cross_validate", self.cross_validate, (True, False))
        require_number("smoothing", self.smoothing, 1e-6, 1e9)
        require_whole("max_iter", self.max_iter, 1, _MOST_EPOCHS)
        if not (self.batch_size is None or self.batch_size == "all"):
            require_whole("batch_size, unless None or 'all',", self.batch_size, 1, 10**9)
        if self.learning_rate is not None:
            require_number("learning_rate", self.learning_rate, 1e-12, 1)
        require_number("tol", self.tol, 0, 1e9)
        require_whole("n_iter_no_change", self.n_iter_no_change, 1, _MOST_EPOCHS)
        require_number("optimism", self.optimism, 0, 1)
        require_choice("first_labels", self.first_labels, ("optimistic", "dirichlet"))
        return self
