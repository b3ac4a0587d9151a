import importlib
import pkgutil
from collections import Counter

import joblib
import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher

from sumprod import BayesianSPN, Between, engine


def entry_points():
    for found in pkgutil.iter_modules(engine.__path__):
        for value in vars(importlib.import_module(f"{engine.__name__}.{found.name}")).values():
            if isinstance(value, Dispatcher) and not value.targetoptions.get("no_cpython_wrapper"):
                yield value


def is_single(argument):
    if isinstance(argument, types.BaseTuple):
        return any(map(is_single, argument))
    return getattr(argument, "dtype", None) == types.float32


def test_each_entry_point_is_compiled_once_for_a_precision(rng, tmp_path):
    """A read-only or strided array, or a NumPy scalar, would cost users seconds of compiling."""
    array = np.where(rng.random((200, 8)) < 0.2, np.nan, rng.poisson(3, (200, 8)))[::2, ::2]
    array[:, 0], array[:, 1] = array[:, 0] % 2, array[:, 1] + rng.random(100)
    array.flags.writeable = False
    model = BayesianSPN(effort=0.1, random_state=np.int64(0), n_jobs=np.int64(1)).fit(array)
    joblib.dump(model, tmp_path / "model")
    model = joblib.load(tmp_path / "model", mmap_mode="r")
    for table in (array, array[:1], np.asfortranarray(array, np.float32), array * [1, 1e80, 1, 1]):
        model.score(table), model.surprise(table), model.most_probable(table)
        model.impute(table, draws=np.int32(1)), model.distribution(1, table).quantile(0.5)
    for given in (None, {3: Between(np.int32(2))}):
        model.sample(np.int32(100), given), model.probability({0: 1}, given, 0.9)
        model.mean(given, 0.9), model.covariance(given), model.dependence(given)
        model.mutual_information(0, 1, given, 0.9, n_samples=np.int32(100))
    compiled = Counter(
        (dispatcher.__name__, any(map(is_single, signature)))
        for dispatcher in set(entry_points())
        for signature in dispatcher.signatures
    )
    assert ("score_tiles", False) in compiled
    assert [name for name, count in compiled.items() if count > 1] == []
