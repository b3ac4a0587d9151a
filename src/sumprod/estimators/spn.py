"""A structure of the user's choice as an estimator."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np

from sumprod.checks import require_choice, require_whole
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.network import NetworkModel
from sumprod.estimators.sessions import session
from sumprod.estimators.starts import Source, from_leaves, from_structure, hidden_chow_liu
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.stages import Trained
from sumprod.storage.archive import Archive
from sumprod.toolkit.distributions import Learned
from sumprod.toolkit.layout import Layout
from sumprod.toolkit.nodes import Node
from sumprod.toolkit.reading import retrained, to_nodes
from sumprod.toolkit.regions import MAX_WIDTH

_USUAL: dict[str, Any] = {"smoothing": 0.1, "tol": 1e-3, "validation_fraction": 0.1}
_BY_HAND: dict[str, Any] = {
    "smoothing": 0.0,
    "tol": 1e-6,
    "validation_fraction": 0.0,
    "batch_size": "all",
}


class SPN(NetworkModel):
    """A given structure, learned by EM or gradients. Other parameters are as in `RandomSPN`.

    Args:
        structure: "chow-liu" is a hidden Chow-Liu tree with `n_leaves` states. A `Region` is a
            region graph. Nodes are trained from their own parameters, each leaf in its family. A
            density model, or its `circuit_`, gives its layers and a start.

    Left at None, `smoothing`, `tol`, `validation_fraction` and `batch_size` are as in `RandomSPN`,
    except that nodes climb the plain likelihood of all the rows at once: by EM until it gains
    under 1e-6 a row, or by gradients for all of `max_iter`.
    """

    _root: Node | None = None  # the nodes that the circuit was laid out from

    def __init__(
        self,
        structure: Any = "chow-liu",
        *,
        n_sums: int = 10,
        n_leaves: int = 10,
        leaves: Any = "auto",
        optimizer: str = "em",
        max_iter: int = 100,
        batch_size: int | str | None = None,
        learning_rate: float | None = None,
        parameterisation: str = "softmax",
        smoothing: float | None = None,
        tol: float | None = None,
        validation_fraction: float | None = None,
        block_rows: int | None = None,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.structure = structure
        self.n_sums = n_sums
        self.n_leaves = n_leaves
        self.leaves = leaves
        self.optimizer = optimizer
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.parameterisation = parameterisation
        self.smoothing = smoothing
        self.tol = tol
        self.validation_fraction = validation_fraction
        self.block_rows = block_rows
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    @classmethod
    def from_nodes(
        cls, root: Node, columns: Iterable[Hashable] | None = None, **settings: Any
    ) -> Self:
        """Return a model that answers as the circuit does, once normalised, with no fit.

        `columns` is their order in samples and arrays; those that have no leaves are set aside.
        """
        if not isinstance(root, Node):
            raise SumprodError(f"from_nodes takes the root node, not a {type(root).__name__}.")
        model, layout = cls(root, **settings), Layout(root)
        schema = layout.schema(columns)
        if layout.is_plain:
            domains = [column.domain() for column in layout.in_order(schema)]
            network = layout.network(schema, domains, layout.normalised()[0])
            model._take(Coding(schema), Trained(network, np.empty((0, 3))))
        else:
            model._adopt(Coding(schema), layout.circuit(schema))
        model._root = root
        return model

    @property
    def nodes_(self) -> Node:
        """The nodes that were given, with their shape and names, under the model's parameters."""
        if self._root is None:
            raise AttributeError("Only an SPN made from nodes has nodes_. Use toolkit.to_nodes.")
        cache = self.circuit_.cache
        if "given nodes" not in cache:
            cache["given nodes"] = retrained(self._root, self.circuit_)
        return cache["given nodes"]

    def _take(self, coding: Coding, trained: Trained) -> Self:
        is_by_hand = isinstance(self.structure, Node) and trained.network.families.exact
        super()._take(coding, trained)
        self._root = self.structure if is_by_hand else None
        return self

    @property
    def _trained(self) -> Trained:
        if hasattr(self, "circuit_") and not hasattr(self, "_kept"):
            raise SumprodError(
                "Learned leaves are not plain parameters, so this model has no file and no trace. "
                "Fit it on a table first, or pickle it."
            )
        return super()._trained

    def _schedule(self) -> Schedule:
        by_hand = isinstance(self.structure, Node) and not any(
            isinstance(node, Learned) for node in self.structure.below()
        )
        known = self.get_params(deep=False)
        given = {name: known[name] for name in Schedule._fields if known.get(name) is not None}
        usual = _BY_HAND if by_hand else _USUAL
        if by_hand and self.optimizer != "em":  # A gradient's swings would pass for convergence.
            usual = usual | {"tol": 0.0}
        return Schedule(**usual | given).checked()

    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, checkpoint: Any = None
    ) -> Self:
        """Learn the parameters, as `RandomSPN.fit` does. Other columns are set aside."""
        schedule, root = self._schedule(), self.structure
        widths = [require_whole(n, getattr(self, n), 1, MAX_WIDTH) for n in ("n_sums", "n_leaves")]
        layout = Layout(root) if isinstance(root, Node) else None
        with session(self, X, sample_weight, checkpoint) as job:
            source = Source(
                job.table, job.weights, job.column_types, self.leaves, job.rng, job.runner.workers
            )
            if layout and layout.is_plain:
                raw = schedule.parameterisation == "unnormalised" and schedule.optimizer != "em"
                return self._learn(*from_leaves(layout, source, raw), job)
            if isinstance(root, str):
                require_choice("structure, if it is a name,", root, ("chow-liu",))
                return self._learn(*hidden_chow_liu(source, widths[1]), job)
            return self._learn(*from_structure(root, source, widths), job)

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        """The file has no `structure` but a name, so the fitted circuit takes its place."""
        super()._unpack(stored, archive, coding)
        network = self._trained.network
        if network.families.exact and network.scaffold.layers.width.max() == 1:
            self.structure = self._root = to_nodes(self.circuit_)
        elif self.structure is None:
            self.structure = self.circuit_
