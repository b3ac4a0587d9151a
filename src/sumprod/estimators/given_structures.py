"""The `structure` parameter, when it is a region graph, nodes or another model."""

from collections.abc import Hashable, Sequence
from typing import Any

from sklearn.base import clone

from sumprod.bayes.shapes import Given
from sumprod.circuit.circuit import Circuit
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError
from sumprod.estimators.density import DensityModel
from sumprod.estimators.families import declared_kinds
from sumprod.estimators.given_circuits import circuit_over
from sumprod.estimators.sessions import Session
from sumprod.estimators.training import Training
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.table.frames import as_frame
from sumprod.table.schema import Schema, listing, name_key
from sumprod.toolkit.layout import Layout
from sumprod.toolkit.nodes import Node
from sumprod.toolkit.regions import Region, compile_graph
from sumprod.toolkit.transforms import pruned
from sumprod.toolkit.unpacking import schema_of

# The table may have other levels than a circuit's own had. None leaves the kind to the table.
_LOOSER_KINDS = {"binary": "category", "ordinal": None}


def graph_or_circuit(structure: Any, job: Session) -> Region | Circuit:
    """An estimator that is not fitted is fitted first."""
    if isinstance(structure, Node):
        layout = Layout(pruned(structure, collapse=False))  # A sampler would revive a weight of 0.
        return layout.circuit(layout.schema())
    if isinstance(structure, DensityModel):
        is_fitted = hasattr(structure, "circuit_")
        structure = (structure if is_fitted else _fitted_copy(structure, job)).circuit_
    if isinstance(structure, Region) or (isinstance(structure, Circuit) and structure.schema):
        return structure
    if structure is None:
        raise SumprodError("A model file does not keep `structure`. Set it to fit again.")
    raise SumprodError(
        "structure must be a name, a Region, a node, a density model or its circuit_, "
        f"not a {type(structure).__name__}."
    )


def _fitted_copy(model: DensityModel, job: Session) -> DensityModel:
    """Where the model has no seed, threads or column types of its own, it takes the job's."""
    shared = {
        "random_state": new_key(job.rng),
        "n_jobs": job.runner.workers,
        "column_types": job.column_types,
        "progress": False,
    }
    unset = {name: value for name, value in shared.items() if getattr(model, name) is None}
    return clone(model).set_params(**unset).fit(job.table, sample_weight=job.weights)


def implied_types(
    structure: Region | Circuit | Schema, table: Any, column_types: Any, follow: bool = True
) -> dict[str, Any]:
    """Return column types that set aside what a structure lacks, and `follow` a circuit's kinds."""
    names = as_frame(table).names
    implied: dict[str, str | None]
    if isinstance(structure, Region):
        implied = dict.fromkeys(map(name_key, structure.scope))
    else:
        schema = schema_of(structure) if isinstance(structure, Circuit) else structure
        implied = {
            name_key(column.name): _LOOSER_KINDS.get(column.kind, column.kind) if follow else None
            for column in schema.modelled
        }
    if not implied:
        raise SumprodError("The structure has no columns. Give some to its atomic regions.")
    if absent := sorted(set(implied).difference(map(name_key, names))):
        raise SumprodError(
            f"The structure has columns that the table lacks: {listing(absent)}. "
            f"The table has {listing(names)}. Use the same names in both."
        )
    aside = {key: "ignore" for key in map(name_key, names) if key not in implied}
    known = {key: kind for key, kind in implied.items() if kind}
    return known | declared_kinds(column_types, names) | aside


def laid_over(
    structure: Region | Circuit, training: Training, job: Session, widths: Sequence[int]
) -> tuple[Training, Given]:
    """Return the rows that a structure can learn from, and its layers over their columns.

    `widths` are a region graph's `n_sums` and `n_leaves`.
    """
    if isinstance(structure, Region):
        return training, Given(*graph_layers(structure, training.coding.schema, *widths))
    return circuit_over(structure, training, job)


def graph_layers(
    root: Region, schema: Schema, n_sums: int, n_leaves: int
) -> tuple[Scaffold, Scopes]:
    def position(name: Hashable) -> int | None:
        return None if schema[name].kind == "ignore" else schema.position(name)

    return compile_graph(root, position, n_sums, n_leaves)
