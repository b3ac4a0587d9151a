"""LearnSPN from start to finish: the tree, the choice of its depth, and EM."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.fitting.em import EM
from sumprod.fitting.network import Network
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows, training_rows
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.stages import Stage, mean_score
from sumprod.learnspn.assembly import Learned, assemble
from sumprod.learnspn.growing import Grower
from sumprod.learnspn.settings import Settings
from sumprod.leaves.parametric import Parametric
from sumprod.queries.rows import Runner

_PATIENCE = 3  # levels that bring no gain


def learn(
    families: Parametric,
    cells: FloatArray,
    weights: FloatArray,
    settings: Settings,
    rng: Generator,
    runner: Runner,
    flatten: bool = False,
) -> tuple[Learned, FloatArray]:
    """Return the circuit, and the trace of its refinement.

    With `flatten`, a circuit that is not refined is laid out for quick queries. It then has copies
    of some leaves, which more training would part.
    """
    depth, is_refined = settings.max_depth, settings.max_iter > 0
    runner = runner.share(1 / (1 + (depth == "validation") + is_refined))
    if depth == "validation":
        depth = _validated_depth(families, cells, weights, settings, rng, runner)
    grower = Grower(families, cells, weights, settings, rng)
    if depth == "aic":
        depth = _depth_by_aic(grower, families, runner)
    else:
        for reached in grower.levels(runner) if depth != 0 else ():
            if reached == depth:
                break
    learned = assemble(grower.root, families, depth, flatten and not is_refined)
    return _refined(learned, grower.rows, settings, runner)


def n_free_parameters(network: Network) -> int:
    """Count them as AIC does: one less than a sum's inputs or a leaf's tallies, padding aside."""
    scaffold, placement = network.scaffold, network.placement
    total = len(network.weights) - int(scaffold.sums.widths.sum())
    for group in range(len(placement.members)):
        _, free = placement.by_leaf(scaffold, network.parameters, group)
        total += int(np.isfinite(free).sum()) - len(free)
    return total


def _score(learned: Learned, rows: Rows, runner: Runner) -> float:
    return mean_score(EM(learned.network, learned.imagined), rows, runner.workers)


def _best_depth(
    grower: Grower, families: Parametric, loss: Callable[[Learned], float], runner: Runner
) -> int:
    """Grow the tree until more depth has stopped lowering the loss."""
    losses: list[float] = []
    for depth in grower.levels(runner):  # A tree that does not grow needs no score.
        losses += (loss(assemble(grower.root, families, d)) for d in range(len(losses), depth + 1))
        if depth >= np.argmin(losses) + _PATIENCE:
            break
    return int(np.argmin(losses)) if losses else 0


def _depth_by_aic(grower: Grower, families: Parametric, runner: Runner) -> int:
    sample, n_rows = grower.rows.first(SUBSAMPLE_ROWS), grower.root.weight

    def half_aic(cut: Learned) -> float:
        return n_free_parameters(cut.network) - n_rows * _score(cut, sample, runner)

    return _best_depth(grower, families, half_aic, runner)


def _validated_depth(
    families: Parametric,
    cells: FloatArray,
    weights: FloatArray,
    settings: Settings,
    rng: Generator,
    runner: Runner,
) -> int:
    n_held = int(np.clip(len(cells) * settings.validation_fraction, 1, SUBSAMPLE_ROWS))
    held = rng.permutation(len(cells)) < n_held
    if held.all():
        return 0
    rows, _ = training_rows(families, cells[held], weights[held], rng)
    grower = Grower(families, cells[~held], weights[~held], settings, rng)
    return _best_depth(grower, families, lambda cut: -_score(cut, rows, runner), runner)


def _refined(
    learned: Learned, rows: Rows, settings: Settings, runner: Runner
) -> tuple[Learned, FloatArray]:
    """Run full-batch EM under the tree's own prior, which ties each leaf to its parent."""
    schedule = Schedule(max_iter=settings.max_iter, tol=settings.tol)
    stage = Stage("refinement", schedule, lambda _: [rows], rows.weights().sum())
    end = stage.run(EM(learned.network, learned.imagined), runner.workers, runner.advance)
    network, trace = end.trained(end.state)
    return learned._replace(network=network), trace
