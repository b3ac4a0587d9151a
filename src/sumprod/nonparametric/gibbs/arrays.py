"""A tree in flat arrays, with spare room for new nodes.

Sum 0 is the root, and product p multiplies sums 2p + 1 and 2p + 2. A sum over one column has leaves
for children. Any other has products, and those that split its columns alike form a group.
"""

from typing import NamedTuple

from sumprod.arrays import BoolArray, FloatArray, IntArray

NONE = -1
DEEPEST = 63  # Levels below this one share its concentrations.
CENTRE, SHARPNESS, HEIGHT, POWER, CURVE_SIZE = range(5)


class Concentrations(NamedTuple):
    """The paper's α, β and γ. Zero allows no second child."""

    groups: FloatArray  # (DEEPEST + 1,) by level: the total over all of a sum's group nodes
    products: FloatArray  # (DEEPEST + 1,) by level
    leaves: FloatArray  # (n_columns,)


class Pool(NamedTuple):
    order: IntArray  # the nodes in use, oldest first, and then the free ones
    n_used: IntArray  # (1,)


class Sums(NamedTuple):
    """A sum's weights add up to its rows plus its concentration, not to 1."""

    rows: IntArray
    size: IntArray  # how many columns are in scope
    level: IntArray
    column: IntArray  # of a sum over one column
    first: IntArray  # child
    concentration: FloatArray  # its α, or over one column its γ
    n_groups: IntArray  # that are occupied
    group_weights: FloatArray  # their total
    unopened: FloatArray  # the weight of all the branches that no row has taken


class Groups(NamedTuple):
    rows: IntArray
    mark: IntArray  # a fingerprint of the way that it splits the columns
    weight: FloatArray  # for each row of one of its products
    pool: Pool


class Products(NamedTuple):
    rows: IntArray
    parent: IntArray  # sum
    group: IntArray
    sibling: IntArray
    weight: FloatArray  # its rows, over the total weights of its two sums
    pool: Pool


class Leaves(NamedTuple):
    """Each column has a run of whole tiles. A leaf's weight is its rows; with none it is free."""

    start: IntArray  # (n_columns + 1,)
    stop: IntArray  # (n_columns,) the leaves from here on have never been used
    parent: IntArray
    sibling: IntArray
    rows: IntArray
    tallies: FloatArray  # flat: by variable, then statistic, then leaf
    coded: IntArray  # rows whose code is not missing
    per_code: FloatArray  # its weight, over the total count of its codes and the prior's
    curves: FloatArray  # (CURVE_SIZE * n_tiles, lanes) the predictive of a number


class Columns(NamedTuple):
    """A column has a code, a number on its latent axis, or both; `NONE` marks the absent one."""

    code: IntArray  # its variable
    number: IntArray
    key: IntArray  # random bits, which add up to marks
    first_tally: IntArray  # (n_variables + 1,)
    first_parameter: IntArray  # (n_variables + 1,)
    parameters: FloatArray  # of the leaf priors: a count for each code, or a Gaussian's fields
    empty_curve: FloatArray  # (n_columns, CURVE_SIZE) a number's predictive in an empty leaf
    known_variance: bool


class Scratch(NamedTuple):
    """A sum's value is `value` · 2 ^ `exponent`.

    That is its predictive over an empty tree's, times the total of its weights.
    """

    value: FloatArray
    exponent: IntArray
    is_scaled: BoolArray  # (1,) false until a value overflows; till then every exponent is 0
    term: FloatArray  # each leaf's part in its sum's value
    tile: FloatArray  # (1, lanes)
    scope: IntArray  # (n_columns,)
    waiting: IntArray  # (n_columns,) sums that the row has yet to go through
    pending: IntArray  # (n_columns, 2) sums to list or build, and where their scopes begin


class Tree(NamedTuple):
    sums: Sums
    groups: Groups
    products: Products
    leaves: Leaves
    columns: Columns
    concentrations: Concentrations
    scratch: Scratch
