"""The leaves' priors and tallies, which a state holds group by group, column by column."""

from functools import cache

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import starts
from sumprod.engine.layout import BINARY, QUADRATIC
from sumprod.leaves.prior import Group
from sumprod.nonparametric.gibbs.arrays import CURVE_SIZE, NONE, Columns, Leaves
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import State, leaves_of_groups

# A state has a binary variable's rows and ones, as `Bernoulli` does; the step counts each code.
_TO_CODES = np.array([[1.0, 0.0], [-1.0, 1.0]])
_FROM_CODES = np.linalg.inv(_TO_CODES)


@cache
def column_keys(n_columns: int) -> IntArray:
    return np.random.default_rng(0).integers(2**62, size=n_columns)


def new_columns(prior: TreePrior, log_tuning: FloatArray, room: IntArray) -> Columns:
    """Describe the columns to the compiled step, given how many leaves each has room for."""
    variable, n_tallies = np.arange(len(prior.form)), np.array(prior.sizes)[prior.group_of]
    code, number = np.full((2, len(room)), NONE)
    is_number = prior.form == QUADRATIC
    code[prior.column[~is_number]] = variable[~is_number]
    number[prior.column[is_number]] = variable[is_number]
    first = starts(n_tallies + 1)
    parameters = np.zeros(first[-1])
    for group in prior.groups:
        tuning = np.exp(log_tuning[group.variables, 0])
        fields: FloatArray = np.column_stack(tuple(group.options[0].family.tuned(tuning)))  # type: ignore[arg-type]
        if prior.form_of(group) != QUADRATIC:
            fields = np.column_stack([fields, fields.sum(axis=1)])
        parameters[first[group.variables, None] + np.arange(fields.shape[1])] = fields
    return Columns(
        code=code,
        number=number,
        key=column_keys(len(room)),
        first_tally=starts(n_tallies * room[prior.column]),
        first_parameter=first,
        parameters=parameters,
        empty_curve=np.zeros((len(room), CURVE_SIZE)),
        known_variance=prior.known_variance,
    )


def put_tallies(state: State, prior: TreePrior, columns: Columns, leaves: Leaves) -> None:
    n_leaves = state.leaves_per_column
    of_groups = leaves_of_groups(prior, leaves.start, n_leaves)
    for group, own, block in zip(prior.groups, of_groups, state.tallies, strict=True):
        block = block @ _TO_CODES if prior.form_of(group) == BINARY else block
        leaves.tallies[_places(prior, group, columns, leaves.start, n_leaves, own)] = block
        if prior.form_of(group) != QUADRATIC:
            leaves.coded[own] = block.sum(axis=1)


def take_tallies(
    prior: TreePrior, columns: Columns, leaves: Leaves, chosen: IntArray, n_leaves: IntArray
) -> tuple[FloatArray, ...]:
    """Return the tallies of the chosen leaves, which are so many of each column in turn."""
    of_groups, blocks = leaves_of_groups(prior, starts(n_leaves), n_leaves), []
    for group, own in zip(prior.groups, of_groups, strict=True):
        block = leaves.tallies[_places(prior, group, columns, leaves.start, n_leaves, chosen[own])]
        blocks.append(block @ _FROM_CODES if prior.form_of(group) == BINARY else block)
    return tuple(blocks)


def _places(
    prior: TreePrior,
    group: Group,
    columns: Columns,
    start: IntArray,
    n_leaves: IntArray,
    leaves: IntArray,
) -> IntArray:
    """Return where a group's tallies lie, given the leaves of each of its variables in turn."""
    variables = np.repeat(group.variables, n_leaves[prior.column[group.variables]])
    column = prior.column[variables]
    first = columns.first_tally[variables] + leaves - start[column]
    return first[:, None] + np.diff(start)[column, None] * np.arange(group.size)
