"""The `random_state` that estimators and queries take."""

from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.errors import SumprodError


def generator(random_state: Any) -> Generator:
    """Accept what scikit-learn accepts, and NumPy's generators."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**32, size=4, dtype=np.int64)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise SumprodError(
            "random_state must be None, a whole number from 0 or a generator, "
            f"not {random_state!r}."
        ) from None
