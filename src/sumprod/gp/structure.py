"""The tree of sums, products and experts (algorithm 3), and the way of rows down it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray

SUM, PRODUCT, EXPERT = range(3)
_JITTER = 0.5  # λ of algorithm 3
# A region of at most so many experts' rows is cut into two experts; a larger one could not be,
# except near its middle.
_LAST_CUT = 1.7
_SPREAD_ROWS = 128  # that an input's variance is estimated from


class Shape(NamedTuple):
    """The sizes that algorithm 3 takes."""

    n_sum_children: int
    n_product_children: int
    expert_size: int
    depth: int  # layers of sums; below them there are only products


@dataclass(frozen=True)
class Structure:
    """Parents come before children. The root is a sum with a child for each covariance."""

    kind: IntArray  # (n_nodes,)
    parent: IntArray  # -1 for the root
    column: IntArray  # the input that a product splits
    upper: FloatArray  # A product's child takes the values up to here that no earlier one took.

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.kind]
        for node, parent in enumerate(self.parent[1:].tolist(), 1):
            children[parent].append(node)
        return children

    @cached_property
    def experts(self) -> IntArray:
        return np.flatnonzero(self.kind == EXPERT)

    @cached_property
    def levels(self) -> list[IntArray]:
        """The nodes at each distance from the root, which is left out."""
        levels = [self.children[0]]
        while below := [child for node in levels[-1] for child in self.children[node]]:
            levels.append(below)
        return [np.array(level) for level in levels]

    @cached_property
    def branch(self) -> IntArray:
        """Which child of the root each expert is under."""
        branch = np.zeros(len(self.kind), int)
        branch[self.levels[0]] = np.arange(len(self.levels[0]))
        for level in self.levels[1:]:
            branch[level] = branch[self.parent[level]]
        return branch[self.experts]

    @cached_property
    def slot(self) -> IntArray:
        """A number for each expert, such that those that share a row have different numbers."""
        kinds, width, first = self.kind.tolist(), [1] * len(self.kind), [0] * len(self.kind)
        for node in reversed(range(len(kinds))):
            widths = [width[child] for child in self.children[node]]
            width[node] = sum(widths) if kinds[node] == SUM else max(widths, default=1)
        for node, children in enumerate(self.children):
            start = first[node]
            for child in children:
                first[child] = start
                start += width[child] * (kinds[node] == SUM)
        return np.array(first)[self.experts]

    @property
    def n_slots(self) -> int:
        return int(self.slot.max()) + 1

    def route(self, inputs: FloatArray) -> dict[int, IntArray]:
        """Return the rows of each expert that has any."""
        reached: dict[int, IntArray] = {}
        waiting: list[tuple[int, IntArray]] = [(0, np.arange(len(inputs)))]
        while waiting:
            node, rows = waiting.pop()
            if not len(rows):
                continue
            children = self.children[node]
            if self.kind[node] == EXPERT:
                reached[int(self.experts.searchsorted(node))] = rows
            elif self.kind[node] == SUM:
                waiting += [(child, rows) for child in children]
            else:
                values, cuts = inputs[:, self.column[node]][rows], self.upper[children[:-1]]
                waiting += zip(children, _divide(rows, values, cuts), strict=True)
        return reached

    def members(self, inputs: FloatArray) -> list[IntArray]:
        """Return each expert's sites in the order of its last split, so that nested experts are
        runs of one another.
        """
        reached, members = self.route(inputs), []
        for expert, parent in enumerate(self.parent[self.experts]):
            rows = reached.get(expert, np.zeros(0, int))
            if self.kind[parent] == PRODUCT:
                rows = rows[inputs[:, self.column[parent]][rows].argsort(kind="stable")]
            members.append(rows)
        return members


def _divide(rows: IntArray, values: FloatArray, cuts: FloatArray) -> list[IntArray]:
    """Return the rows up to each cut, then the rest."""
    parts = []
    for cut in cuts:
        below = values <= cut
        parts.append(rows.compress(below))
        rows = rows.compress(~below)
        values = values.compress(~below) if len(parts) < len(cuts) else values
    return [*parts, rows]


class _Region(NamedTuple):
    """Sites that have yet to become a node."""

    parent: int
    upper: float
    rows: IntArray
    depth: int  # layers of sums left
    may_be_sum: bool


def build(
    inputs: FloatArray, branches: Sequence[tuple[FloatArray, Shape]], rng: Generator
) -> Structure:
    """Build a random tree over distinct inputs, with a branch for each (length scales, shape)."""
    nodes: list[tuple[int, int, int, float]] = [(SUM, -1, 0, np.inf)]  # as in `Structure`
    for lengths, shape in branches:
        relevance = lengths**-2.0
        waiting = [_Region(0, np.inf, np.arange(len(inputs)), shape.depth, True)]
        while waiting:
            parent, upper, rows, depth, may_be_sum = waiting.pop()
            node = len(nodes)
            if len(rows) <= shape.expert_size:
                nodes.append((EXPERT, parent, 0, upper))
            elif may_be_sum and depth > 0 and shape.n_sum_children > 1:
                nodes.append((SUM, parent, 0, upper))
                waiting += [_Region(node, np.inf, rows, depth - 1, False)] * shape.n_sum_children
            else:
                column = _choose_column(inputs, rows, relevance, rng)
                nodes.append((PRODUCT, parent, column, upper))
                values = inputs[:, column][rows]
                cuts = _choose_cuts(values, shape, rng)
                parts = zip([*cuts, np.inf], _divide(rows, values, cuts), strict=True)
                waiting += [_Region(node, end, part, depth, True) for end, part in parts][::-1]
    return Structure(*map(np.array, zip(*nodes, strict=True)))


def _choose_column(
    inputs: FloatArray, rows: IntArray, relevance: FloatArray, rng: Generator
) -> int:
    """Draw an input in proportion to its variance times its relevance."""
    sample = inputs.take(rows[:: 1 + len(rows) // _SPREAD_ROWS], axis=0)
    sample -= sample[0]  # so that a constant has a variance of exactly 0
    scatter = np.einsum("ij,ij->j", sample, sample) - np.einsum("ij->j", sample) ** 2 / len(sample)
    running = (np.maximum(scatter, 0) * relevance).cumsum()
    if not running[-1] > 0:  # The squares underflowed.
        running = sample.any(axis=0).cumsum()
    return int(running.searchsorted((1 - rng.random()) * running[-1]))


def _choose_cuts(values: FloatArray, shape: Shape, rng: Generator) -> FloatArray:
    """Cut near random quantiles, and only between different values: no child is empty."""
    size = len(values)
    n_parts = min(shape.n_product_children, -(-size // shape.expert_size))
    even = np.arange(1, n_parts) / n_parts
    ranks = size * (_JITTER * np.sort(rng.beta(2, 2, n_parts - 1)) + (1 - _JITTER) * even)
    if size <= _LAST_CUT * shape.expert_size:
        ranks = ranks.clip(size - shape.expert_size, shape.expert_size)
    ordered = np.sort(values)
    steps = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1
    nearest = np.unique(steps[(steps[1:] + steps[:-1]).searchsorted(2 * ranks)])
    low, high = ordered[nearest - 1], ordered[nearest]
    middle = (low + high) / 2
    return np.where(middle < high, middle, low)  # Adjacent doubles have no middle.
