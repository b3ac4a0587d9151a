"""One fit of a table gives a probability model that answers questions about it exactly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sumprod import plot as plot
    from sumprod.circuit.circuit import Circuit as Circuit
    from sumprod.cluster.client import on_cluster as on_cluster
    from sumprod.errors import SumprodError as SumprodError
    from sumprod.errors import SumprodWarning as SumprodWarning
    from sumprod.estimators.bayesian import BayesianSPN as BayesianSPN
    from sumprod.estimators.classifier import SPNClassifier as SPNClassifier
    from sumprod.estimators.conditions import Between as Between
    from sumprod.estimators.conditions import Not as Not
    from sumprod.estimators.imputer import SPNImputer as SPNImputer
    from sumprod.estimators.infinite import InfiniteGMM as InfiniteGMM
    from sumprod.estimators.infinite import InfiniteSPT as InfiniteSPT
    from sumprod.estimators.learnspn import LearnSPN as LearnSPN
    from sumprod.estimators.loading import load as load
    from sumprod.estimators.mixture import InfiniteSPNMixture as InfiniteSPNMixture
    from sumprod.estimators.outliers import SPNOutlierDetector as SPNOutlierDetector
    from sumprod.estimators.random_spn import RandomSPN as RandomSPN
    from sumprod.estimators.regressor import DSMGPRegressor as DSMGPRegressor
    from sumprod.estimators.safe_classifier import SafeSPNClassifier as SafeSPNClassifier
    from sumprod.estimators.shapes import compare_shapes as compare_shapes
    from sumprod.estimators.spn import SPN as SPN
    from sumprod.report.writing import write_report as write_report
    from sumprod.table.read import read_table as read_table
    from sumprod.table.stream import open_table as open_table
    from sumprod.table.write import write_table as write_table

__version__ = "0.1.0"

# Names load on first use: the numerical libraries take seconds to import, and --help needs none.
_HOMES = {
    "BayesianSPN": "estimators.bayesian",
    "Between": "estimators.conditions",
    "Circuit": "circuit.circuit",
    "DSMGPRegressor": "estimators.regressor",
    "InfiniteGMM": "estimators.infinite",
    "InfiniteSPNMixture": "estimators.mixture",
    "InfiniteSPT": "estimators.infinite",
    "LearnSPN": "estimators.learnspn",
    "Not": "estimators.conditions",
    "RandomSPN": "estimators.random_spn",
    "SPN": "estimators.spn",
    "SPNClassifier": "estimators.classifier",
    "SPNImputer": "estimators.imputer",
    "SPNOutlierDetector": "estimators.outliers",
    "SafeSPNClassifier": "estimators.safe_classifier",
    "SumprodError": "errors",
    "SumprodWarning": "errors",
    "compare_shapes": "estimators.shapes",
    "load": "estimators.loading",
    "on_cluster": "cluster.client",
    "open_table": "table.stream",
    "read_table": "table.read",
    "write_report": "report.writing",
    "write_table": "table.write",
}
_PACKAGES = ("plot", "toolkit")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"sumprod.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'sumprod' has no attribute {name!r}")
    return getattr(import_module(f"sumprod.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES, "__version__"]
