"""Any circuit's layers and scopes in a model file. The compiled passes index by them unchecked."""

from typing import NamedTuple

import numpy as np

from sumprod.circuit.layers import new_layers
from sumprod.engine.layout import LEAF, NO_LAYER, OUTER, PRODUCT, SUM, Layers, parent_of_edges
from sumprod.errors import SumprodError
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.storage.archive import Archive
from sumprod.storage.records import require

MAX_LAYERS = 2**22
MAX_EDGES = 2**24
MAX_WIDTH = 2**22
MAX_UNITS = 2**26
MAX_TERMS = 2**25
MAX_WEIGHTS = 2**28


class Sizes(NamedTuple):
    n_layers: int
    n_edges: int
    n_terms: int


def pack_layers(
    scaffold: Scaffold, scopes: Scopes, folder: str
) -> tuple[Sizes, dict[str, np.ndarray]]:
    layers = scaffold.layers
    sizes = Sizes(len(layers.kind), len(layers.left), len(scopes.region))
    if (
        not _is_within_limits(sizes)
        or layers.width.sum() > MAX_UNITS
        or layers.width.max() > MAX_WIDTH
    ):
        raise SumprodError("The circuit is over the limits of a model file. Fit a smaller one.")
    arrays = {
        "kind": layers.kind,
        "width": layers.width,
        "n_edges": np.diff(layers.edge_start),
        "left": layers.left,
        "right": layers.right,
        **scopes._asdict(),
    }
    return sizes, {f"{folder}/{name}": array for name, array in arrays.items()}


def _is_within_limits(sizes: Sizes) -> bool:
    n_layers, n_edges, n_terms = sizes
    return 1 <= n_layers <= MAX_LAYERS and 0 <= n_edges <= MAX_EDGES and 1 <= n_terms <= MAX_TERMS


def read_layers(
    archive: Archive, folder: str, sizes: Sizes, n_columns: int
) -> tuple[Scaffold, Scopes]:
    """Return layers that fit each other, and are complete and decomposable over all the columns."""
    require(_is_within_limits(sizes), f"the size of {folder}")
    kind = archive.integers(f"{folder}/kind", sizes.n_layers, LEAF, OUTER)
    width = archive.integers(f"{folder}/width", sizes.n_layers, 1, MAX_WIDTH)
    n_edges = archive.integers(f"{folder}/n_edges", sizes.n_layers, 0, sizes.n_edges)
    left = archive.integers(f"{folder}/left", sizes.n_edges, NO_LAYER, sizes.n_layers - 1)
    right = archive.integers(f"{folder}/right", sizes.n_edges, 0, sizes.n_layers - 1)
    suit_kind = np.where(kind == SUM, n_edges > 0, n_edges == (kind != LEAF))
    require(suit_kind.all() and n_edges.sum() == sizes.n_edges, f"the edges of {folder}")
    require(width[-1] == 1 and width.sum() <= MAX_UNITS, f"the widths of {folder}")

    parent = np.repeat(np.arange(len(kind)), n_edges)
    require((np.maximum(left, right) < parent).all(), f"the order of {folder}")
    n_left, n_right, n_own = np.append(width, 0)[left], width[right], width[parent]
    is_product, is_sum = kind[parent] == PRODUCT, kind[parent] == SUM
    fit = np.where(is_product, (n_left == n_own) & (n_right == n_own), n_left * n_right == n_own)
    require((fit | is_sum).all(), f"the products of {folder}")
    n_weights = (1.0 * n_own * n_right * np.maximum(n_left, 1))[is_sum].sum()  # Floats do not wrap.
    require(n_weights <= MAX_WEIGHTS, f"the weights of {folder}")
    scaffold = Scaffold(new_layers(kind, width, n_edges, left, right))
    return scaffold, read_scopes(archive, folder, sizes.n_terms, scaffold, n_columns)


def read_scopes(
    archive: Archive, folder: str, n_terms: int, scaffold: Scaffold, n_columns: int
) -> Scopes:
    require(1 <= n_terms <= MAX_TERMS, f"the size of {folder}")
    scopes = Scopes(
        archive.integers(f"{folder}/region", n_terms, 0, len(scaffold.leaf_layers) - 1),
        archive.integers(f"{folder}/column", n_terms, 0, n_columns - 1),
    )
    require((np.diff(scopes.region) >= 0).all(), f"the order of {folder}")
    layer = scaffold.leaf_layers[scopes.region]
    require(
        _covers_once(scaffold.layers, layer, scopes.column, n_columns), f"the columns of {folder}"
    )
    return scopes


def _covers_once(layers: Layers, layer: np.ndarray, column: np.ndarray, n_columns: int) -> bool:
    """Whether every layer is used, and every induced tree has each column exactly once.

    A scope is the sum of a random key for each of its columns, which takes linear time where sets
    would take quadratic. The keys are fresh, so a wrong file passes with a chance of under 1e-10.
    """
    keys = np.random.default_rng().integers(2**37, size=n_columns)  # MAX_TERMS of them fit 63 bits.
    of_leaves, everything = np.zeros(len(layers.kind) + 1, np.int64), int(keys.sum())
    np.add.at(of_leaves, layer, keys[column])
    scope, last = of_leaves.tolist(), -1  # The extra 0 at the end is the scope of `NO_LAYER`.
    edges = np.array([parent_of_edges(layers), layers.left, layers.right]).T.tolist()
    for parent, left, right in edges:
        union = scope[left] + scope[right]
        if union > everything or (parent == last and union != scope[parent]):
            return False
        scope[parent], last = union, parent
    n_used = len(
        np.unique(np.r_[layers.left, layers.right, NO_LAYER])
    )  # That stands in for the root.
    return scope[-2] == everything and n_used == len(layers.kind)
