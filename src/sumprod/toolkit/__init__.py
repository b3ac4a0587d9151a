"""Structures for `sumprod.SPN` and `sumprod.BayesianSPN`: region graphs, and nodes by hand."""

from sumprod.toolkit.counting import Census
from sumprod.toolkit.describing import census, count_trees, summary, to_dot
from sumprod.toolkit.distributions import (
    Bernoulli,
    Binomial,
    Categorical,
    Exponential,
    Gaussian,
    Indicator,
    Leaf,
    Learned,
    Poisson,
)
from sumprod.toolkit.graphs import poon_domingos, random_regions
from sumprod.toolkit.nodes import Node, Product, Slot, Sum
from sumprod.toolkit.properties import check, satisfies
from sumprod.toolkit.regions import Partition, Region
from sumprod.toolkit.transforms import apply_scopes, deepened, log_partition, normalised, pruned
from sumprod.toolkit.trees import InducedTree, heaviest_tree, induced_trees
from sumprod.toolkit.unpacking import to_nodes
from sumprod.toolkit.validity import (
    NotCompleteError,
    NotConsistentError,
    NotDecomposableError,
    NotDeterministicError,
    StructureError,
)

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Census",
    "Exponential",
    "Gaussian",
    "Indicator",
    "InducedTree",
    "Leaf",
    "Learned",
    "Node",
    "NotCompleteError",
    "NotConsistentError",
    "NotDecomposableError",
    "NotDeterministicError",
    "Partition",
    "Poisson",
    "Product",
    "Region",
    "Slot",
    "StructureError",
    "Sum",
    "apply_scopes",
    "census",
    "check",
    "count_trees",
    "deepened",
    "heaviest_tree",
    "induced_trees",
    "log_partition",
    "normalised",
    "poon_domingos",
    "pruned",
    "random_regions",
    "satisfies",
    "summary",
    "to_dot",
    "to_nodes",
]
