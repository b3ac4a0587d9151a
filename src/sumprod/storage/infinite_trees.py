"""An infinite tree's fit in a model file: each draw's nodes, counts and hyperparameters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.leaves.domain import Domain
from sumprod.leaves.prior import MOST_FAMILIES
from sumprod.nonparametric.concentrations import LEAST_CONCENTRATION, prior_means
from sumprod.nonparametric.fit import MAX_CELLS, Fit
from sumprod.nonparametric.gibbs.arrays import Concentrations
from sumprod.nonparametric.planning import MAX_DRAWS, MAX_KEPT_NODES
from sumprod.nonparametric.posterior import Posterior
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import MAX_NODES, State
from sumprod.storage.archive import Archive
from sumprod.storage.domains import MAX_COUNT, check_domains
from sumprod.storage.posteriors import MAX_LOG_TUNING, MAX_TALLY, are_tallies
from sumprod.storage.records import plain, require, typed
from sumprod.table.schema import Column

MAX_LEVELS = 200  # Even splits take about thirty to part 20,000 columns.
_NODES = ("product_parent", "product_mark", "leaf_column", "leaf_parent", "leaf_rows")


class _Size(NamedTuple):
    n_products: int
    n_leaves: int


class _Outline(NamedTuple):
    thesis: bool
    known_variance: bool
    domains: list[Domain]
    draws: list[_Size]
    n_chains: int
    n_sweeps: int
    fingerprint: int


def pack_trees(fit: Fit) -> tuple[Any, dict[str, np.ndarray]]:
    """Return a fit as JSON and named arrays."""
    prior, draws, arrays = fit.posterior.prior, fit.posterior.draws, {"traces": fit.traces}
    for index, draw in enumerate(draws):
        members = {name: getattr(draw, name) for name in (*_NODES, "log_tuning")}
        members |= {f"concentrations/{k}": v for k, v in draw.concentrations._asdict().items()}
        members |= {f"tallies/{group}": block for group, block in enumerate(draw.tallies)}
        arrays |= {f"draws/{index}/{name}": array for name, array in members.items()}
    sizes = [_Size(len(draw.product_parent), len(draw.leaf_parent)) for draw in draws]
    n_chains, n_sweeps = fit.traces.shape
    kinds = (prior.thesis, prior.known_variance)
    outline = _Outline(*kinds, list(prior.domains), sizes, n_chains, n_sweeps, fit.fingerprint)
    return plain(outline), arrays


def unpack_trees(stored: Any, archive: Archive, columns: Sequence[Column], flat: bool) -> Fit:
    """Invert `pack_trees` for a model of these columns, trusting nothing."""
    outline: _Outline = typed(_Outline, stored, "fit")
    n_nodes = [3 * n_products + n_leaves + 1 for n_products, n_leaves in outline.draws]
    require(0 < len(n_nodes) <= MAX_DRAWS and min(map(min, outline.draws)) >= 0, "the draws")
    require(max(n_nodes) <= MAX_NODES and sum(n_nodes) <= MAX_KEPT_NODES, "the size of the trees")
    shape = (outline.n_chains, outline.n_sweeps)
    require(min(shape) > 0 and len(n_nodes) % outline.n_chains == 0, "the chains")
    traces = archive.floats("traces", shape[0] * shape[1], -np.inf, np.inf).reshape(shape)
    check_domains(outline.domains, columns)
    prior = TreePrior(outline.domains, outline.thesis, outline.known_variance)
    draws = [
        _read_draw(archive, f"draws/{index}", size, prior, flat)
        for index, size in enumerate(outline.draws)
    ]
    return Fit(Posterior(prior, draws), traces, outline.fingerprint)


def _read_draw(archive: Archive, folder: str, size: _Size, prior: TreePrior, flat: bool) -> State:
    (n_products, n_leaves), n_columns = size, len(prior.domains)
    parent = archive.integers(f"{folder}/product_parent", n_products, 0, 2 * n_products)
    mark = archive.integers(f"{folder}/product_mark", n_products, 0, 2**62)
    column = archive.integers(f"{folder}/leaf_column", n_leaves, 0, n_columns - 1)
    leaf_parent = archive.integers(f"{folder}/leaf_parent", n_leaves, 0, 2 * n_products)
    leaf_rows = archive.integers(f"{folder}/leaf_rows", n_leaves, 1, MAX_CELLS)
    is_sorted = (np.diff(column * (2 * n_products + 1) + leaf_parent) >= 0).all()
    require(is_sorted and (parent <= 2 * np.arange(n_products)).all(), f"the order of {folder}")
    sums = _read_sums(parent, column, leaf_parent, leaf_rows, n_columns, f"the tree of {folder}")

    means, found = prior_means(n_columns, flat), []
    for name, mean in means._asdict().items():
        found.append(archive.floats(f"{folder}/concentrations/{name}", len(mean), 0, MAX_COUNT))
        is_allowed = np.where(mean > 0, found[-1] >= LEAST_CONCENTRATION, found[-1] == 0)
        require(is_allowed.all(), f"the concentrations of {folder}")
    if flat:  # Only the root may have more than one child.
        n_children = np.bincount(np.r_[parent, leaf_parent])
        require((n_children[1:] == 1).all(), f"the branches of {folder}")

    def read(name: str, shape: tuple[int, int], largest: float) -> FloatArray:
        size = shape[0] * shape[1]
        return archive.floats(f"{folder}/{name}", size, -largest, largest).reshape(shape)

    per_variable, tallies = np.bincount(column)[prior.column], []
    for index, group in enumerate(prior.groups):
        shape = (int(per_variable[group.variables].sum()), group.size)
        tallies.append(read(f"tallies/{index}", shape, MAX_TALLY))
        require(are_tallies(prior.form_of(group), tallies[-1]), f"the tallies of {folder}")
    log_tuning = read("log_tuning", (len(prior.form), MOST_FAMILIES), MAX_LOG_TUNING)
    nodes = (parent, mark, column, leaf_parent, leaf_rows)
    return State(*sums, *nodes, tuple(tallies), Concentrations(*found), log_tuning)


def _read_sums(
    parent: IntArray,
    column: IntArray,
    leaf_parent: IntArray,
    leaf_rows: IntArray,
    n_columns: int,
    part: str,
) -> tuple[IntArray, IntArray, IntArray]:
    """Return each sum's rows, size and level, if the tree is complete and decomposable."""
    n_sums, parents = 2 * len(parent) + 1, parent.tolist()
    rows = np.bincount(leaf_parent, leaf_rows, n_sums).astype(np.int64).tolist()
    scope, level = [0] * n_sums, [0] * n_sums  # A scope has a bit for each column.
    bits = [1 << own for own in range(n_columns)]
    for node, own in zip(leaf_parent.tolist(), column.tolist(), strict=True):
        require(scope[node] in (0, bits[own]), part)
        scope[node] = bits[own]
    known: dict[int, int] = {}  # Equal scopes share their memory.
    for product, node in reversed(list(enumerate(parents))):
        left, right = scope[2 * product + 1], scope[2 * product + 2]
        require(left and right and not left & right and scope[node] in (0, left | right), part)
        require(rows[2 * product + 1] == rows[2 * product + 2], part)
        scope[node] = known.setdefault(left | right, left | right)
        rows[node] += rows[2 * product + 1]
    for product, node in enumerate(parents):
        level[2 * product + 1] = level[2 * product + 2] = level[node] + 1
    require(scope[0] == (1 << n_columns) - 1 and max(level) <= MAX_LEVELS, part)
    return np.array(rows), np.array([own.bit_count() for own in scope]), np.array(level)
