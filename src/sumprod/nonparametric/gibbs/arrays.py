"""A tree in flat arrays, with spare room for new nodes.

Sum 0 is the root, and product p multiplies sums 2p + 1 and 2p + 2. A sum over one column has leaves
for children; any other has products. Group nodes are not stored: a group is a run of siblings with
one `mark`, the fingerprint of the way they split their columns.
"""

from typing import NamedTuple

from sumprod.arrays import BoolArray, FloatArray, IntArray

NONE = -1
DEEPEST = 63  # Levels below this one share its concentrations.
CENTRE, SHARPNESS, HEIGHT, POWER = range(4)
CURVE_SIZE = 4


class Concentrations(NamedTuple):
    """The paper's α, β and γ. Zero allows no second child."""

    groups: FloatArray  # (DEEPEST + 1,) by level: the total over all of a sum's group nodes
    products: FloatArray  # (DEEPEST + 1,) by level
    leaves: FloatArray  # (n_columns,)


class Sums(NamedTuple):
    rows: IntArray
    size: IntArray  # how many columns are in scope
    level: IntArray
    column: IntArray  # of a sum over one column
    first: IntArray  # child
    unopened: FloatArray  # the weight of all the branches that no row has taken


class Products(NamedTuple):
    parent: IntArray
    sibling: IntArray
    mark: IntArray
    weight: FloatArray
    order: IntArray  # the live ones, parents first, and then the free ones
    n_live: IntArray  # (1,)


class Leaves(NamedTuple):
    """Each column has a run of whole tiles. A leaf with no rows is free, and has weight 0."""

    start: IntArray  # (n_columns + 1,)
    stop: IntArray  # (n_columns,) the leaves from here on have never been used
    parent: IntArray
    sibling: IntArray
    rows: IntArray
    weight: FloatArray
    tallies: FloatArray  # flat: by variable, then statistic, then leaf
    coded: IntArray  # rows whose code is not missing
    per_code: FloatArray  # what turns a code's count, with the prior's, into a probability
    curves: FloatArray  # (CURVE_SIZE * n_tiles, lanes) the predictive of a number


class Columns(NamedTuple):
    """A column has a code, a number on its latent axis, or both; `NONE` marks the absent one."""

    code: IntArray  # its variable
    number: IntArray
    key: IntArray  # random bits, which add up to marks
    first_tally: IntArray  # (n_variables + 1,)
    first_parameter: IntArray  # (n_variables + 1,)
    parameters: FloatArray  # of the leaf priors: a count for each code, or a Gaussian's fields
    known_variance: bool


class Scratch(NamedTuple):
    """A sum's value is its predictive over that of an empty tree: `value` · 2 ^ `exponent`."""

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
    products: Products
    leaves: Leaves
    columns: Columns
    concentrations: Concentrations
    scratch: Scratch
