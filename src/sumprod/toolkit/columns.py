"""All the leaf nodes on one column: the kind of column they imply, and their parameters."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.domain import Domain
from sumprod.leaves.family import take
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.leaves.parametric import KINDS, LEAST_SPREAD, Choice, Parametric, plain_domain
from sumprod.leaves.variables import padded_size
from sumprod.table.levels import in_order
from sumprod.table.schema import MAX_LEVELS, Column
from sumprod.toolkit.distributions import Leaf

_REACH = 40  # standard deviations, beyond which a Gaussian's density is 0 in floats
LEAST_CHANCE = 1e-6  # Log-odds lose the digits of a rarer level.
_SHRINKAGE = 10  # How much narrower than the narrowest at the start a leaf may always become.
_WIDEST_RATIO = 1e100


class LeafColumn:
    """The leaves are in the order of their terms."""

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        self.leaves: Sequence[Any] = leaves
        self.name, self.family = leaves[0].column, leaves[0].family
        for leaf in leaves:
            if _signature(leaf) != _signature(leaves[0]):
                raise SumprodError(
                    f"Column {self.name!r} has both {leaves[0]!r:.70} and {leaf!r:.70}. A column's "
                    "leaves share one family, and Binomials one n; only Bernoulli, Categorical and "
                    "Indicator mix."
                )
        self.description = self._description()

    def _description(self) -> Column:
        if self.family == "learned":
            return self.leaves[0].description
        if self.family != "categorical":
            return Column(self.name, KINDS[self.family])
        levels = in_order(list({level: 0 for leaf in self.leaves for level in leaf.probabilities}))
        if set(levels) <= {0, 1}:
            levels = [False, True] if isinstance(levels[0], bool) else [0, 1]
        if len(levels) > MAX_LEVELS:
            raise SumprodError(f"Column {self.name!r} has over {MAX_LEVELS:,} levels. Use fewer.")
        return Column(self.name, "binary" if len(levels) == 2 else "category", tuple(levels))

    def _field(self, name: str) -> FloatArray:
        return np.array([getattr(leaf, name) for leaf in self.leaves], float)

    @cached_property
    def _probabilities(self) -> FloatArray:
        """(n_leaves, n_levels)"""
        code = {level: index for index, level in enumerate(self.description.levels)}
        table = np.zeros((len(self.leaves), len(code)))
        for row, leaf in zip(table, self.leaves, strict=True):
            row[[code[level] for level in leaf.probabilities]] = [*leaf.probabilities.values()]
        return table

    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the standard deviation of each leaf on a real column."""
        if self.family == "gaussian":
            return self._field("mean"), self._field("std")
        return 1 / self._field("rate"), 1 / self._field("rate")

    @property
    def trials(self) -> float:
        return float(getattr(self.leaves[0], "n", 0))

    def domain(self) -> Domain:
        """Return the domain that the leaves imply, with no table seen."""
        if self.family == "categorical":
            return Domain(np.zeros(len(self.description.levels)))
        if self.family == "binomial":
            centre = self.trials * float(self._field("p").mean())
            return plain_domain(self.family, 0.0, self.trials, centre, 1.0)
        if self.family == "poisson":
            rates = self._field("rate")
            greatest = float(np.ceil(rates.max() + _REACH * (rates.max() ** 0.5 + 1)))
            return plain_domain(self.family, 0.0, greatest, float(rates.mean()), 1.0)
        # The centre nearest to 0 and a power of two: the latent axis then loses no digit.
        means, spreads = self._moments()
        centre = float(np.clip(0, means.min(), means.max()))
        spread = float(2 ** np.ceil(np.log2(max(np.ptp(means), spreads.max()))))
        least = float((means - _REACH * spreads).min()) if self.family == "gaussian" else 0.0
        reach = _REACH if self.family == "gaussian" else _REACH**2 / 2  # as far into the tail
        greatest = float((means + reach * spreads).max())
        return plain_domain(self.family, least, greatest, centre, spread)

    def choice(self, domain: Domain) -> Choice:
        if self.family == "categorical":
            is_coin = len(domain.counts) == 2 and self._probabilities.min() >= LEAST_CHANCE
            return Choice("bernoulli" if is_coin else "categorical")
        if self.description.kind == "integer":
            return Choice(self.family)
        assert domain.axis is not None
        spreads = self._moments()[1] / domain.axis.warp.bend
        if not 1 / _WIDEST_RATIO < spreads.min() <= spreads.max() < _WIDEST_RATIO:
            raise SumprodError(
                f"A leaf on {self.name!r} is over {_WIDEST_RATIO:g} times as narrow or as wide as "
                "the column. Check its parameters."
            )
        return Choice(self.family, float(min(LEAST_SPREAD, spreads.min() / _SHRINKAGE)))

    def free(self, domain: Domain, choice: Choice) -> FloatArray:
        """Return the (n_leaves, size) free parameters, as `leaves/plugin.py` defines them."""
        if choice.family == "categorical":
            n_levels = len(self.description.levels)
            with np.errstate(divide="ignore"):
                padding = (0, 0), (0, padded_size(n_levels) - n_levels)
                return np.log(np.pad(self._probabilities, padding))
        if domain.axis is None:
            fields = [np.diff(np.log(self._probabilities))[:, 0]]
        elif self.family == "binomial":
            fields = [logit(self._field("p"))]
        elif self.family == "poisson":
            fields = [np.log(self._field("rate"))]
        else:
            warp, (means, spreads) = domain.axis.warp, self._moments()
            fields = [warp.forward(means)] if self.family == "gaussian" else []
            fields.append(np.log(spreads / warp.bend))
        return np.column_stack([*fields, np.zeros(len(self.leaves))])  # The last is unused.

    def compiled(self) -> ColumnLeaves:
        """Return the leaves as a circuit holds them."""
        if self.family == "learned":
            source, index = self.leaves[0].leaves, np.array([leaf.index for leaf in self.leaves])
            parts = [
                part._replace(law=take(part.law, index), log_weight=part.log_weight[index])
                for part in source.parts
            ]
            return NumberLeaves(
                source.axis, tuple(p for p in parts if p.log_weight.max() > -np.inf)
            )
        domain = self.domain()
        choice, members = self.choice(domain), np.zeros(len(self.leaves), np.intp)
        families = Parametric([domain], [choice], exact=True)
        return families.columns([(members, self.free(domain, choice))])[0]


def _signature(leaf: Leaf) -> tuple[Any, ...]:
    """Return what two leaves on one column must have in common."""
    return leaf.family, getattr(leaf, "n", None), getattr(leaf, "leaves", None)
