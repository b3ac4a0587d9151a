"""A structure of the user's choice as an estimator."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

from sumprod.checks import require_choice
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.network import NetworkModel
from sumprod.estimators.sessions import session
from sumprod.estimators.spn_starts import from_chow_liu, from_nodes, from_structure
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.stages import NO_TRACE, Trained
from sumprod.storage.archive import Archive
from sumprod.toolkit.layout import Layout
from sumprod.toolkit.nodes import Node
from sumprod.toolkit.unpacking import retrained, to_nodes

_FOR_NODES = Schedule(batch_size="all", smoothing=0.0, tol=1e-6, validation_fraction=0.0)


class SPN(NetworkModel):
    """A given structure, learned by EM or gradients. Other parameters are as in `RandomSPN`.

    Nodes are the exception: left at None, `smoothing`, `tol`, `validation_fraction` and
    `batch_size` have them climb the plain likelihood of all the rows at once, by EM until it gains
    under 1e-6 a row, or by gradients for all of `max_iter`.

    Args:
        structure: "chow-liu" is a hidden Chow-Liu tree. A `Region` is a region graph. Nodes are
            trained from their own parameters, each leaf in its family. A density model, or its
            `circuit_`, gives its layers and a start.
        n_sums: Sums in each inner region of a region graph.
        n_leaves: Leaves in each atomic region.
        n_states: States of each hidden variable of the Chow-Liu tree.
    """

    _root: Node | None = None  # the nodes that the circuit was laid out from

    def __init__(
        self,
        structure: Any = "chow-liu",
        *,
        n_sums: int = 10,
        n_leaves: int = 10,
        n_states: int = 10,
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
        self.n_states = n_states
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
            model._take(Coding(schema), Trained(network))
        else:
            model._adopt(Coding(schema), layout.circuit(schema))
            model._trace, model.n_iter_ = NO_TRACE, 0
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

    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, checkpoint: Any = None
    ) -> Self:
        """Learn the parameters, as `RandomSPN.fit` does. Other columns are set aside."""
        structure = self.structure
        layout = Layout(structure) if isinstance(structure, Node) else None
        if layout and layout.is_plain:
            return self._fit_nodes(layout, X, sample_weight, checkpoint)
        if isinstance(structure, str):
            require_choice("structure, if it is a name,", structure, ("chow-liu",))
        schedule = self._schedule()
        *widths, n_states = map(self._width, ("n_sums", "n_leaves", "n_states"))
        with session(self, X, sample_weight, checkpoint) as job:
            if isinstance(structure, str):
                training, start = from_chow_liu(job, self.leaves, n_states)
            else:
                training, start = from_structure(structure, job, self.leaves, widths)
            return self._learn(training, start, schedule, job)

    def _fit_nodes(self, layout: Layout, X: Any, sample_weight: Any, checkpoint: Any) -> Self:
        if self.leaves != "auto":
            raise SumprodError("Nodes have leaves of their own. Leave `leaves` at 'auto'.")
        by_gradients = self.optimizer != "em"  # Their swings would pass for convergence.
        schedule = self._schedule(_FOR_NODES._replace(tol=0.0) if by_gradients else _FOR_NODES)
        unnormalised = by_gradients and schedule.parameterisation == "unnormalised"
        with session(self, X, sample_weight, checkpoint) as job:
            training, start = from_nodes(layout, job, unnormalised)
            return self._learn(training, start, schedule, job)

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        """The file has no `structure` but a name, so the fitted circuit takes its place."""
        super()._unpack(stored, archive, coding)
        network = self._network
        if network and network.families.exact and network.scaffold.layers.width.max() == 1:
            self.structure = self._root = to_nodes(self.circuit_)
        elif self.structure is None:
            self.structure = self.circuit_
