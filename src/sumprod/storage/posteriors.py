"""A Bayesian fit in a model file: each draw's statistics, from which the circuit is rebuilt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.bayes.fit import Fit
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.sweep import State
from sumprod.engine.layout import BINARY, QUADRATIC
from sumprod.errors import SumprodError
from sumprod.fitting.scaffold import Placement, Scaffold, place
from sumprod.leaves.domain import Domain
from sumprod.leaves.prior import MOST_FAMILIES, LeafPrior
from sumprod.storage.archive import Archive
from sumprod.storage.domains import MAX_COUNT, check_domains
from sumprod.storage.graphs import MAX_REGIONS, MAX_WIDTH, graph_arrays, read_graph
from sumprod.storage.layers import (
    MAX_TERMS,
    MAX_UNITS,
    Sizes,
    pack_layers,
    read_layers,
    read_scopes,
)
from sumprod.storage.records import plain, require, typed, typed_fields
from sumprod.table.schema import Column

MAX_TALLY = 1e100
MAX_LOG_TUNING = 50.0
_ROUNDING = 1e-4
_STATISTICS = ("counts", "tallies", "concentration", "log_tuning")


class _Scopes(NamedTuple):
    graph: int
    n_terms: int


class _Given(NamedTuple):
    sizes: Sizes
    n_pins: int


class _Outline(NamedTuple):
    """Draws may share scopes, and scopes may share a graph."""

    thesis: bool
    domains: list[Domain]
    n_regions: list[int]  # of each graph
    scopes: list[_Scopes]
    draws: list[int]  # the scopes of each
    shares: FloatArray
    given: _Given | None = None  # in place of graphs and scopes


def pack_fit(fit: Fit) -> tuple[Any, dict[str, np.ndarray]]:
    """Return a fit as JSON and named arrays."""
    outline, arrays = pack_posterior(fit.posterior)
    return plain(fit._replace(posterior=outline)), arrays


def unpack_fit(stored: Any, archive: Archive, columns: Sequence[Column]) -> Fit:
    """Invert `pack_fit` for a model of these columns, trusting nothing."""
    fit = Fit(**typed_fields(Fit, stored, "fit", posterior=Any))
    posterior = unpack_posterior(fit.posterior, archive, columns)
    n_draws = [chain.n_draws for chain in fit.chains]
    require(sum(n_draws) == len(posterior.draws) and min(n_draws) >= 0, "the chains")
    return fit._replace(posterior=posterior)


def pack_posterior(posterior: Posterior) -> tuple[Any, dict[str, np.ndarray]]:
    prior, draws, shares = posterior
    _check_size(draws)
    outline = _Outline(prior.thesis, list(prior.domains), [], [], [], shares)
    pack_structure = _pack_given if draws[0].scaffold.graph is None else _pack_graphs
    outline, arrays = pack_structure(outline, draws)
    for index, draw in enumerate(draws):
        for name in _STATISTICS:
            arrays[f"draws/{index}/{name}"] = np.asarray(getattr(draw, name), float)
    return plain(outline), arrays


def _pack_given(outline: _Outline, draws: Sequence[State]) -> tuple[_Outline, dict[str, Any]]:
    scaffold = draws[0].scaffold
    sizes, arrays = pack_layers(scaffold, draws[0].placement.scopes, "given")
    given = _Given(sizes, len(scaffold.pins))
    return outline._replace(draws=[0] * len(draws), given=given), arrays | {
        "given/pins": scaffold.pins
    }


def _pack_graphs(outline: _Outline, draws: Sequence[State]) -> tuple[_Outline, dict[str, Any]]:
    """Store each graph once, and each distinct set of its scopes."""
    graphs: dict[Scaffold, int] = {}
    seen: dict[tuple[int, bytes, bytes], int] = {}
    arrays: dict[str, np.ndarray] = {}
    for draw in draws:
        scaffold, scopes = draw.scaffold, draw.placement.scopes
        if scaffold not in graphs:
            arrays |= _within(f"graphs/{len(graphs)}", graph_arrays(scaffold.regions))
            outline.n_regions.append(len(scaffold.regions.width))
            graphs[scaffold] = len(graphs)
        key = graphs[scaffold], scopes.region.tobytes(), scopes.column.tobytes()
        if key not in seen:
            arrays |= _within(
                f"scopes/{len(seen)}", {"region": scopes.region, "column": scopes.column}
            )
            outline.scopes.append(_Scopes(graphs[scaffold], len(scopes.region)))
            seen[key] = len(seen)
        outline.draws.append(seen[key])
    return outline, arrays


def _within(folder: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def _check_size(draws: Sequence[State]) -> None:
    """Refuse to write what `unpack_posterior` would refuse to read."""
    widths = [(draw.scaffold.graph or draw.scaffold.layers).width for draw in draws]
    n_terms = max(len(draw.placement.scopes.region) for draw in draws)
    for size, limit, what in (
        (max(map(len, widths)), MAX_REGIONS, "regions in a graph"),
        (max(width.max() for width in widths), MAX_WIDTH, "units in a region"),
        (n_terms, MAX_TERMS, "pairs of a region and a column in one draw"),
        (sum(width.sum() for width in widths), MAX_UNITS, "units in all its draws"),
    ):
        if size > limit:
            raise SumprodError(
                f"The model has {size:,} {what}, over the limit of {limit:,} for a model file. "
                "Fit it again with less effort or a smaller shape."
            )


def unpack_posterior(stored: Any, archive: Archive, columns: Sequence[Column]) -> Posterior:
    outline: _Outline = typed(_Outline, stored, "the posterior")
    _check_outline(outline)
    check_domains(outline.domains, columns)
    prior = LeafPrior(outline.domains, outline.thesis)
    if outline.given:
        placed = [_read_given(archive, outline.given, len(outline.draws), prior)]
    else:
        placed = _read_graphs(archive, outline, prior)
    draws = [
        _read_draw(archive, f"draws/{index}", prior, *placed[scopes])
        for index, scopes in enumerate(outline.draws)
    ]
    return Posterior(prior, draws, outline.shares)


def _read_given(
    archive: Archive, given: _Given, n_draws: int, prior: LeafPrior
) -> tuple[Scaffold, Placement]:
    scaffold, scopes = read_layers(archive, "given", given.sizes, len(prior.domains))
    require(n_draws * int(scaffold.layers.width.sum()) <= MAX_UNITS, "the size of the circuit")
    pins = archive.integers("given/pins", 3 * given.n_pins, 0, MAX_TERMS).reshape(-1, 3)
    term, unit, level = pins.T
    require((term < len(scopes.column)).all(), "the indicators")
    n_levels = np.array([0 if domain.axis else len(domain.counts) for domain in prior.domains])
    width = scaffold.layers.width[scaffold.leaf_layers[scopes.region[term]]]
    require(((unit < width) & (level < n_levels[scopes.column[term]])).all(), "the indicators")
    scaffold = replace(scaffold, pins=pins)
    return scaffold, place(scaffold, prior, scopes)


def _read_graphs(
    archive: Archive, outline: _Outline, prior: LeafPrior
) -> list[tuple[Scaffold, Placement]]:
    scaffolds = [
        Scaffold.of(read_graph(archive, f"graphs/{index}", n_regions))
        for index, n_regions in enumerate(outline.n_regions)
    ]
    # A shared graph takes no room in the file, but does in memory.
    n_units = [int(scaffold.regions.width.sum()) for scaffold in scaffolds]
    total = sum(n_units[outline.scopes[index].graph] for index in outline.draws)
    require(total <= MAX_UNITS, "the size of the circuit")
    placed = []
    for index, (graph, n_terms) in enumerate(outline.scopes):
        scaffold = scaffolds[graph]
        scopes = read_scopes(archive, f"scopes/{index}", n_terms, scaffold, len(prior.domains))
        placed.append((scaffold, place(scaffold, prior, scopes)))
    return placed


def _check_outline(outline: _Outline) -> None:
    graphs, shares = {scopes.graph for scopes in outline.scopes}, outline.shares
    require(graphs == set(range(len(outline.n_regions))), "the list of graphs")
    require(
        set(outline.draws) == set(range(1 if outline.given else len(outline.scopes))),
        "the list of scopes",
    )
    are_shares = ((shares >= 0) & (shares <= 1)).all() and abs(shares.sum() - 1) < 1e-9
    require(len(shares) == len(outline.draws) and are_shares, "the shares of the draws")


def _read_draw(
    archive: Archive, folder: str, prior: LeafPrior, scaffold: Scaffold, placement: Placement
) -> State:
    def read(name: str, shape: tuple[Any, ...], least: float, greatest: float) -> FloatArray:
        size = int(np.prod(shape))
        return archive.floats(f"{folder}/{name}", size, least, greatest).reshape(shape)

    counts = read("counts", (scaffold.layers.weight_start[-1],), 0, MAX_COUNT)
    tallies = read("tallies", (scaffold.n_leaves, placement.group_start[-1]), -MAX_TALLY, MAX_TALLY)
    for group, block in zip(prior.groups, placement.blocks(tallies), strict=True):
        require(are_tallies(prior.form[group.variables[0]], block), f"the tallies of {folder}")
    concentration = read("concentration", (scaffold.sums.n_inputs.sum(),), 1e-300, MAX_COUNT)
    log_tuning = read(
        "log_tuning", (len(prior.form), MOST_FAMILIES), -MAX_LOG_TUNING, MAX_LOG_TUNING
    )
    return State(scaffold, placement, counts, tallies, concentration, log_tuning)


def are_tallies(form: int, block: FloatArray) -> bool:
    """Whether rows could have added up to these: (n, Σx), (n, Σx, Σx²) or a count for each code."""
    unsigned = block[..., ::2] if form == QUADRATIC else block
    counts = block[..., :1] if form == QUADRATIC else block
    too_many_ones = form == BINARY and (block[..., 1] > block[..., 0] * (1 + _ROUNDING)).any()
    return bool((unsigned >= 0).all() and (counts <= MAX_COUNT).all() and not too_many_ones)
