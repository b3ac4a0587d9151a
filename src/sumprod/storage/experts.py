"""Gaussian-process experts in a model file: their training rows, tree and hyperparameters."""

from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.gp.committee import Committee
from sumprod.gp.covariance import KERNELS, Covariance, log_bounds
from sumprod.gp.features import Features
from sumprod.gp.readings import FARTHEST, Reading
from sumprod.gp.regression import Regression
from sumprod.gp.settings import MAX_EXPERT_SIZE, MAX_MEMBERSHIPS, MAX_NODES, MAX_SLOTS, WEIGHTINGS
from sumprod.gp.sites import Sites
from sumprod.gp.stacking import BOUND, Blend, n_parameters
from sumprod.gp.structure import EXPERT, SUM, Structure
from sumprod.leaves.axis import Warp
from sumprod.storage.archive import Archive
from sumprod.storage.domains import MAX_COUNT
from sumprod.storage.records import plain, require, typed
from sumprod.table.schema import Name, Schema

_MOST = 1e100  # Sums of such numbers do not overflow.


class Regressions(NamedTuple):
    fits: list[Regression]  # one for each target
    names: list[Name]
    is_flat: bool  # whether the target was a vector


class _Outline(NamedTuple):
    name: Any
    features: Features
    target: Warp
    weights: str
    blend: Blend | None
    local_scale: bool
    n_sites: int
    n_nodes: int
    n_covariances: int


class _Outlines(NamedTuple):
    targets: list[_Outline]
    is_flat: bool


def n_levels(schema: Schema) -> list[int]:
    """Return each modelled column's number of levels; 0 if it has an order, like a number."""
    return [len(column.levels) * (column.kind != "ordinal") for column in schema.modelled]


def pack_regressions(regressions: Regressions) -> tuple[Any, dict[str, np.ndarray]]:
    outlines, arrays = [], dict[str, np.ndarray]()
    for index, (name, fit) in enumerate(zip(regressions.names, regressions.fits, strict=True)):
        committee = fit.committee
        sites, tree, covariances = committee.sites, committee.structure, committee.covariances
        outline = _Outline(
            name=name,
            features=fit.features,
            target=fit.target,
            weights=fit.weights,
            blend=fit.blend,
            local_scale=covariances[0].own_scale,
            n_sites=len(sites.means),
            n_nodes=len(tree.kind),
            n_covariances=len(covariances),
        )
        outlines.append(outline)
        members = sites._asdict() | {
            "kind": tree.kind,
            "parent": tree.parent,
            "column": tree.column,
            "upper": tree.upper,
            "kernels": np.array([covariance.kernel for covariance in covariances]),
            "logs": np.array([covariance.logs for covariance in covariances]),
            "choice": committee.choice,
            "log_evidence": fit.log_evidence,
        }
        arrays |= {f"targets/{index}/{member}": array for member, array in members.items()}
    return plain(_Outlines(outlines, regressions.is_flat)), arrays


def unpack_regressions(stored: Any, archive: Archive, schema: Schema, budget: float) -> Regressions:
    """Invert `pack_regressions`, trusting nothing. `budget` is the bytes of factors to keep."""
    outlines, is_flat = typed(_Outlines, stored, "fit")
    require(len(outlines) == 1 if is_flat else outlines, "the number of targets")
    fits = [
        _read_regression(archive, f"targets/{index}", outline, schema, budget / len(outlines))
        for index, outline in enumerate(outlines)
    ]
    return Regressions(fits, [outline.name for outline in outlines], is_flat)


def _read_regression(
    archive: Archive, folder: str, outline: _Outline, schema: Schema, budget: float
) -> Regression:
    _check_outline(outline, schema)
    committee = _read_committee(archive, folder, outline, budget)
    _check_blend(outline, len(committee.structure.children[0]))
    evidence = archive.floats(f"{folder}/log_evidence", len(committee.sizes), -_MOST, _MOST)
    return Regression(
        outline.features, outline.target, committee, evidence, outline.weights, outline.blend
    )


def _check_outline(outline: _Outline, schema: Schema) -> None:
    require(type(outline.name) in (str, int), "the name of a target")
    target, (readings, slopes) = outline.target, outline.features
    require(_is_warp(target) and target.start == target.stop == target.centre, "a target's unit")
    require(len(readings) == len(schema.modelled), "the number of columns")
    require(all(map(_is_reading, readings, n_levels(schema))), "the inputs made of a column")
    require(len(slopes) in (0, outline.features.n_read) and _is_modest(slopes), "the trend")
    require(outline.n_sites > 0 and 1 < outline.n_nodes <= MAX_NODES, "the size of the model")
    require(0 < outline.n_covariances <= outline.n_nodes, "the number of covariances")


def _is_warp(warp: Warp) -> bool:
    is_ordered = min(warp.bend, warp.spread) > 0 and warp.start <= warp.stop
    ends = np.array([warp.start, warp.stop])
    return bool(
        is_ordered and np.isfinite([*warp, *warp.forward(ends), *np.log(warp.slope(ends))]).all()
    )


def _is_modest(numbers: FloatArray) -> bool:
    return bool((abs(numbers) <= FARTHEST).all())


def _is_reading(reading: Reading, n_levels: int) -> bool:
    return (
        len(reading.warps) <= (0 if n_levels else 2)
        and all(map(_is_warp, reading.warps))
        and len(reading.codes) <= n_levels
        and all(0 <= code < n_levels for code in reading.codes)
        and len(reading.effects) in (0, n_levels)
        and _is_modest(reading.effects)
    )


def _check_blend(outline: _Outline, n_branches: int) -> None:
    weights, blend = outline.weights, outline.blend
    require(weights in WEIGHTINGS and (weights == "stacked") == bool(blend), "the weighting")
    if blend:
        fits = len(blend.parameters) == n_parameters(n_branches) and 0 < blend.floor <= 1
        require(fits and (abs(blend.parameters) <= BOUND).all(), "the stacking weights")


def _read_committee(archive: Archive, folder: str, outline: _Outline, budget: float) -> Committee:
    n_sites, width, count = outline.n_sites, outline.features.width, outline.n_covariances
    sites = Sites(
        archive.floats(f"{folder}/inputs", n_sites * width, -FARTHEST, FARTHEST).reshape(-1, width),
        archive.floats(f"{folder}/counts", n_sites, 1, MAX_COUNT),
        archive.floats(f"{folder}/means", n_sites, -FARTHEST, FARTHEST),
        archive.floats(f"{folder}/scatter", n_sites, 0, _MOST),
    )
    structure = _read_structure(archive, folder, outline.n_nodes, width)
    n_slots = structure.n_slots
    require(n_slots <= MAX_SLOTS and n_sites * n_slots <= MAX_MEMBERSHIPS, "the size of the tree")
    kernels = archive.integers(f"{folder}/kernels", count, 0, len(KERNELS) - 1).tolist()
    logs = archive.floats(f"{folder}/logs", count * (3 + width), -_MOST, _MOST).reshape(count, -1)
    require((logs == logs.clip(*log_bounds(width))).all(), "the hyperparameters")
    local = outline.local_scale
    covariances = [Covariance(k, local, local, own) for k, own in zip(kernels, logs, strict=True)]
    choice = archive.integers(f"{folder}/choice", len(structure.experts), 0, count - 1)
    committee = Committee(sites, structure, covariances, choice, budget)
    require(0 < committee.sizes.min() <= committee.sizes.max() <= MAX_EXPERT_SIZE, "the experts")
    return committee


def _read_structure(archive: Archive, folder: str, n_nodes: int, width: int) -> Structure:
    kind = archive.integers(f"{folder}/kind", n_nodes, SUM, EXPERT)
    parent = archive.integers(f"{folder}/parent", n_nodes, -1, n_nodes)
    is_tree = (parent < np.arange(n_nodes)).all() and (parent[1:] >= 0).all() and kind[0] == SUM
    require(is_tree, "the tree")
    is_childless = np.bincount(parent[1:], minlength=n_nodes) == 0
    require((is_childless == (kind == EXPERT)).all(), "the tree")
    column = archive.integers(f"{folder}/column", n_nodes, 0, width - 1)
    upper = archive.floats(f"{folder}/upper", n_nodes, -_MOST, np.inf)
    return Structure(kind, parent, column, upper)
