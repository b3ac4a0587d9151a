"""Structures for `sumprod.SPN` and `sumprod.BayesianSPN`: region graphs, and nodes by hand."""

from sumprod.toolkit.graphs import poon_domingos, random_regions
from sumprod.toolkit.regions import Partition, Region

__all__ = ["Partition", "Region", "poon_domingos", "random_regions"]
