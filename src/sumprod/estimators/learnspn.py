"""LearnSPN as an estimator."""

from typing import Any, Self

from sumprod.checks import generator
from sumprod.estimators.coding import Coding
from sumprod.estimators.families import read_parametric
from sumprod.estimators.large import in_memory
from sumprod.estimators.network import NetworkModel
from sumprod.fitting.stages import Trained
from sumprod.learnspn.fit import learn
from sumprod.learnspn.settings import Settings
from sumprod.storage.archive import Archive
from sumprod.storage.records import require, typed


class LearnSPN(NetworkModel):
    """A tree of sums over clusters of rows and products over independent columns (Trapp 2020, 3.5).

    Args:
        independence: "g-test", or "hsic" for a kernel test.
        min_rows: Fewer rows are not split. None is 15, or more if the table is very large.
        max_depth: The most splits of rows on a path; "aic" or "validation" choose. None is any.
        significance: The chance that a column which is independent is linked to some other.
        clustering: "k-means", or "em" to follow k-means with EM of two products of leaves.
        leaves: "auto", "gaussian", "binomial", "poisson" or "exponential", or a dict by column.
        smoothing: Rows like those of its parent that are added at every leaf.
        validation_fraction: The share of rows held out while "validation" chooses the depth.
        max_iter: The most epochs of EM that refine the parameters.
        tol: Stop when an epoch gains less than this a row. With 0, never.
        column_types: A kind for every column, or a dict of kinds by column.
        random_state: A seed. It gives the same model for any `n_jobs`.
        n_jobs: Threads; None is every core that the process may use.
        progress: Whether long work shows a bar; None shows it at a terminal or in a notebook.

    Attributes:
        depth_: The most splits of rows on a path.
    """

    def __init__(
        self,
        independence: str = "g-test",
        *,
        min_rows: float | None = None,
        max_depth: int | str | None = None,
        significance: float = 0.01,
        clustering: str = "em",
        leaves: Any = "auto",
        smoothing: float = 1.0,
        validation_fraction: float = 0.1,
        max_iter: int = 0,
        tol: float = 1e-3,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.independence = independence
        self.min_rows = min_rows
        self.max_depth = max_depth
        self.significance = significance
        self.clustering = clustering
        self.leaves = leaves
        self.smoothing = smoothing
        self.validation_fraction = validation_fraction
        self.max_iter = max_iter
        self.tol = tol
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _settings(self) -> Settings:
        return Settings(*(getattr(self, name) for name in Settings._fields)).checked()

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. A row of weight w counts as w rows."""
        settings, rng = self._settings(), generator(self.random_state)
        X = in_memory(X, type(self).__name__)
        with self._running("Fitting") as runner:
            (coding, cells, weights, _), families = read_parametric(
                X, sample_weight, self.column_types, self.leaves, runner.workers
            )
            learned, trace = learn(families, cells, weights, settings, rng, runner, flatten=True)
        self.depth_ = learned.depth
        return self._take(coding, Trained(learned.network, trace))

    def _pack(self) -> tuple[Any, dict[str, Any]]:
        stored, arrays = super()._pack()
        return stored | {"depth": self.depth_}, arrays

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        super()._unpack(stored, archive, coding)
        self.depth_ = typed(int, stored.get("depth"), "the depth")
        require(self.depth_ >= 0, "the depth")
