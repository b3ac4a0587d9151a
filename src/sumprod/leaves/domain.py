"""What is known of a column before any learning, and the variables that learning sees of it.

A column of levels is one variable. So is an integer column with few values. Any other number is a
position on its latent axis, behind a gate that picks one of its atoms, if it has any.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.leaves.axis import Axis, is_wild
from sumprod.leaves.survey import FEWEST_TAME, survey


class Domain(NamedTuple):
    """`counts` has the rows at each level; for a number, at each atom and then at none."""

    counts: FloatArray
    axis: Axis | None = None

    @property
    def is_coded(self) -> bool:
        """Whether one code says all there is to say of a training cell."""
        return self.axis is None or self.axis.is_listed

    @property
    def code_counts(self) -> FloatArray:
        """The counts of the codes that learning sees: a listed number is always at an atom."""
        return self.counts[:-1] if self.axis and self.axis.is_listed else self.counts

    @property
    def has_atoms(self) -> bool:
        return self.axis is not None and len(self.axis.atoms) > 0


def find_domain(
    cells: FloatArray,
    weights: FloatArray,
    kind: str,
    n_levels: int,
    plain: bool = False,
    ceiling: float | None = None,
) -> Domain:
    observed = ~np.isnan(cells)
    if not observed.all():
        cells, weights = cells[observed], weights[observed]
    if kind in ("binary", "category"):
        return Domain(np.bincount(cells.astype(np.intp), weights, n_levels).astype(float))
    axis = survey(cells, kind, n_levels, plain, ceiling)
    weights = weights * ~wild_cells(axis, cells)
    counts = np.bincount(atom_codes(axis.atoms, cells), weights, len(axis.atoms) + 1)
    return Domain(counts.astype(float), axis)


def atom_codes(atoms: FloatArray, cells: FloatArray) -> IntArray:
    """Return each cell's index among sorted atoms, or their number if it is none of them."""
    index = np.searchsorted(atoms, cells)
    return np.where(np.append(atoms, np.nan)[index] == cells, index, len(atoms))


def wild_cells(axis: Axis, cells: FloatArray) -> BoolArray:
    """Mark the cells that learning takes as missing. A few repeated values make no fence."""
    return is_wild(cells, *axis.seen) & (not axis.is_listed or len(axis.atoms) >= FEWEST_TAME)


def is_foreign(domain: Domain, cells: FloatArray) -> BoolArray:
    """Mark the cells that no leaf on this domain could learn from."""
    axis = domain.axis
    if axis is None:
        return cells >= len(domain.counts)
    if axis.is_listed:
        return ~(np.isnan(cells) | np.isin(cells, axis.atoms) | wild_cells(axis, cells))
    return ((cells < axis.grid.lowest) | (cells > axis.grid.highest)) & ~wild_cells(axis, cells)


def training_variables(domain: Domain, cells: FloatArray, rng: Generator) -> Iterator[FloatArray]:
    """Yield a column's variables. A recorded value is spread over the cell that it stands for."""
    axis = domain.axis
    if axis is None:
        yield cells
        return
    cells = np.where(wild_cells(axis, cells), np.nan, cells)
    if domain.has_atoms:
        codes = atom_codes(axis.atoms, cells)
        yield np.where(np.isnan(cells), np.nan, codes)
        cells = np.where(codes == len(axis.atoms), cells, np.nan)
    if not domain.is_coded:
        if axis.resolution:
            lower, upper = axis.edges()
            start = np.maximum(cells - axis.resolution / 2, lower)
            stop = np.minimum(cells + axis.resolution / 2, upper)
            cells = start + (stop - start) * rng.random(len(cells))
        yield axis.warp.forward(cells)


def describe(domain: Domain) -> str:
    """Say in a few words what was found about a number."""
    axis = domain.axis
    if axis is None:
        return ""
    grid, notes = axis.grid, []
    if grid.lowest >= axis.seen[0] and grid.highest < np.inf:
        notes.append(f"{grid.lowest:.10g} to {grid.highest:.10g}")
    elif 0 <= grid.lowest <= grid.step:
        notes.append("positive" if grid.lowest else "never negative")
    elif grid.lowest > -np.inf:
        notes.append(f"at least {grid.lowest:.10g}")
    if grid.lowest < axis.seen[0] and grid.highest < np.inf:
        notes.append(f"at most {grid.highest:.10g}")
    if grid.step and not axis.counted:
        notes.append(f"steps of {grid.step:.6g}")
    if not axis.warp.is_straight:
        notes.append("skewed" if axis.warp.is_one_sided else "heavy tails")
    if domain.is_coded:
        notes.append(f"{len(axis.atoms)} values")
    elif domain.has_atoms:
        shown = ", ".join(f"{atom:.10g}" for atom in axis.atoms[:5])
        notes.append(f"point mass at {shown}{', ...' if len(axis.atoms) > 5 else ''}")
    return "; ".join(notes)
