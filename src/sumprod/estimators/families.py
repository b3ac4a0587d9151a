"""The `leaves` parameter: which plug-in family each column of a table gets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.checks import require_choice
from sumprod.errors import SumprodError
from sumprod.estimators.training import Training, read_training
from sumprod.leaves.domain import Domain
from sumprod.leaves.parametric import MOST_COUNT, Choice, Parametric, plain_domain, usual_choice
from sumprod.table.frames import as_frame
from sumprod.table.schema import Column, name_key

_KINDS = {"gaussian": "real", "exponential": "real", "binomial": "integer", "poisson": "integer"}


def read_parametric(
    table: Any, sample_weight: Any, column_types: Any, leaves: Any, workers: int
) -> tuple[Training, Parametric]:
    """Read a table. `leaves` is a family for every column, or a dict of them by column.

    "auto" follows the column, with its bounds, skew and point masses. A named family is plain.
    """
    by_name = (
        leaves if isinstance(leaves, Mapping) else dict.fromkeys(as_frame(table).names, leaves)
    )
    for family in by_name.values():
        require_choice("leaves", family, ("auto", *_KINDS))
    named = {name: family for name, family in by_name.items() if family != "auto"}
    if named and isinstance(column_types, Mapping | None):
        declared = {name_key(name) for name in column_types or ()}
        implied = {n: _KINDS[f] for n, f in named.items() if name_key(n) not in declared}
        column_types = implied | dict(column_types or {})
    training = read_training(table, sample_weight, column_types, False, False, workers)
    schema, domains = training.coding.schema, list(training.domains)
    choices = [usual_choice(domain) for domain in domains]
    for name, family in named.items():
        if schema[name].kind == _KINDS[family]:
            j = schema.position(name)
            domains[j] = fitted_domain(family, schema[name], training.cells[:, j])
            choices[j] = Choice(family)
    if leaves == "binomial":  # One scale for all, such as an image's 0 to 255.
        own = [j for j, choice in enumerate(choices) if choice.family == "binomial"]
        trials = np.nanmax(training.cells[:, own], initial=1)
        for j in own:
            domains[j] = fitted_domain(leaves, schema.modelled[j], training.cells[:, j], trials)
    return training._replace(domains=domains), Parametric(domains, choices)


def fitted_domain(family: str, column: Column, cells: FloatArray, trials: float = 0) -> Domain:
    """Return the plain domain of a family, scaled to a column's cells, which it must allow."""
    cells = cells[~np.isnan(cells)]
    cells = cells if len(cells) else np.zeros(1)
    least, greatest, counted = cells.min(), cells.max(), _KINDS[family] == "integer"
    most = trials or (MOST_COUNT if counted else np.inf)
    if family != "gaussian" and (least < 0 or greatest > most or (counted and (cells % 1).any())):
        wanted = f"whole numbers from 0 to {most:,.0f}" if counted else "numbers from 0 up"
        raise SumprodError(
            f"Column {column.name!r} has values from {least:g} to {greatest:g}, but {family} "
            f"leaves take {wanted}. Choose other leaves for it."
        )
    if family == "binomial":
        greatest = max(trials, greatest, 1)
    spread = cells.mean() if family == "exponential" else cells.std()
    centre = cells.mean().clip(least, greatest)
    return plain_domain(family, *map(float, (least, greatest, centre, spread or 1.0)))
