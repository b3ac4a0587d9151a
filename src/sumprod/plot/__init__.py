"""Pictures of fitted models. Each function draws on `ax`, or in a new figure, and returns the axes.

They need Matplotlib, which `pip install "sumprod[plot]"` brings.
"""

from sumprod.plot.circuits import structure
from sumprod.plot.columns import distribution
from sumprod.plot.fits import traces
from sumprod.plot.maps import dependence
from sumprod.plot.pairs import pair
from sumprod.plot.regressions import bands
from sumprod.plot.rows import groups

__all__ = ["bands", "dependence", "distribution", "groups", "pair", "structure", "traces"]
