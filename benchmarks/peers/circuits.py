"""A random region graph over binary columns in cirkit, SPFlow and DeeProb-kit, on one thread.

Each returns the seconds a row of training by Adam and of scoring, at the best batch size, then
the seconds for one NumPy row and for the samples (NaN where the library cannot draw them).
"""

import math
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import numpy as np
import torch

from benchmarks.peers import SEED
from benchmarks.peers.pace import BATCHES, N_SAMPLES, Shape, least_seconds

VERSION = ", ".join(
    f"{name} {version(name)}" for name in ("libcirkit", "spflow", "deeprob-kit", "torch")
)
_LARGEST_BATCH_STEPS = 2**32  # A larger batch would need many gigabytes.
torch.set_num_threads(1)


def _pace(
    model: torch.nn.Module,
    score: Callable[[torch.Tensor], torch.Tensor],
    sample: Callable[[], object] | None,
    rows: np.ndarray,
) -> tuple[float, ...]:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    n_parameters = sum(parameter.numel() for parameter in model.parameters())
    sizes = [size for size in BATCHES if size * n_parameters < _LARGEST_BATCH_STEPS]

    def learn(batch: torch.Tensor) -> None:
        optimizer.zero_grad()
        (-score(batch).mean()).backward()
        optimizer.step()

    def per_row(call: Callable[[torch.Tensor], object]) -> float:
        batches = (torch.from_numpy(rows[:size]) for size in sizes)
        return min(least_seconds(partial(call, batch)) / len(batch) for batch in batches)

    training = per_row(learn)
    model.eval()
    with torch.no_grad():
        one_row = least_seconds(lambda: score(torch.from_numpy(rows[:1])).numpy(), 20)
        return training, per_row(score), one_row, least_seconds(sample) if sample else math.nan


def cirkit(rows: np.ndarray, shape: tuple[int, ...]) -> tuple[float, ...]:
    """Its sampler asks for tens of gigabytes on these circuits, so it is not timed."""
    from cirkit.pipeline import PipelineContext
    from cirkit.templates import region_graph, utils

    depth, n_repetitions, n_units = Shape(*shape)
    graph = region_graph.RandomBinaryTree(rows.shape[1], depth=depth, num_repetitions=n_repetitions)
    softmax = utils.Parameterization(activation="softmax", initialization="normal")
    circuit = graph.build_circuit(
        input_factory=utils.name_to_input_layer_factory("categorical", num_categories=2),
        sum_product="tucker",
        sum_weight_factory=utils.parameterization_to_factory(softmax),
        num_input_units=n_units,
        num_sum_units=n_units,
    )
    context = PipelineContext(backend="torch", semiring="lse-sum", fold=True, optimize=True)
    model = context.compile(circuit)
    return _pace(model, model, None, rows.astype(np.int64))


def spflow(rows: np.ndarray, shape: tuple[int, ...]) -> tuple[float, ...]:
    from spflow.meta import Scope
    from spflow.modules.leaves import Bernoulli
    from spflow.zoo.einet import Einet

    depth, n_repetitions, n_units = Shape(*shape)
    scope = Scope(list(range(rows.shape[1])))
    model = Einet(
        [Bernoulli(scope=scope, out_channels=n_units, num_repetitions=n_repetitions)],
        num_sums=n_units,
        num_leaves=n_units,
        depth=depth,
        num_repetitions=n_repetitions,
        layer_type="einsum",
    )
    sample = partial(model.sample, num_samples=N_SAMPLES) if n_units < 32 else None
    return _pace(model, model.log_likelihood, sample, rows.astype(np.float32))


def deeprob(rows: np.ndarray, shape: tuple[int, ...]) -> tuple[float, ...]:
    """Its sampler fails on these circuits, so it is not timed."""
    from deeprob.spn.models.ratspn import BernoulliRatSpn

    depth, n_repetitions, n_units = Shape(*shape)
    model = BernoulliRatSpn(
        rows.shape[1], 1, depth, n_repetitions, n_units, n_units, random_state=SEED
    )
    return _pace(model, model, None, rows.astype(np.float32))
