"""The real tables, in one form that every method can take."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sumprod import read_table
from sumprod.table.encode import encode
from sumprod.table.infer import infer_schema

FILES = {
    "penguins": "tables/penguins.csv",
    "titanic": "tables/titanic.csv",
    "mpg": "tables/mpg.csv",
    "planets": "tables/planets.csv",
    "student": "tables/student-mat.csv",
    "bank": "tables/bank.csv",
    "adult": "tables/adult.data.gz",
    "diamonds": "tables/diamonds.csv.gz",
    "california": "tables/california_housing.csv.gz",
    "abalone": "mixed/abalone.csv.gz",
    "wine": "tables/winequality-white.csv",
    "concrete": "regression/concrete.csv.gz",
    "airfoil": "regression/airfoil.csv.gz",
    "power": "regression/power.csv.gz",
    "protein": "regression/protein.csv.gz",
    "pima": "classification/pima.csv",
    "wdbc": "classification/wdbc.csv",
}
# The abalone file codes sex as numbers and has a column that is no data.
DECLARED = {"abalone": {"sex": "category", "split": "ignore"}}


class Table(NamedTuple):
    cells: np.ndarray  # floats, with NaN for gaps and codes for levels
    n_levels: np.ndarray  # 0 for a column of numbers
    kinds: dict[str, str]  # by column name

    def frame(self, cells: np.ndarray) -> pd.DataFrame:
        """Return rows of this table for sumprod, which is given `kinds` with them."""
        return pd.DataFrame(cells, columns=list(self.kinds))

    def of_kind(self, kind: str) -> np.ndarray:
        return np.array([found == kind for found in self.kinds.values()])


def load_table(folder: Path, name: str) -> Table:
    """Read a table without the columns that sumprod sets aside, such as names and identifiers."""
    frame = read_table(folder / FILES[name])
    schema = infer_schema(frame, DECLARED.get(name))
    return Table(
        np.asarray(encode(frame, schema), float),
        np.array([len(column.levels) for column in schema.modelled]),
        {str(column.name): column.kind for column in schema.modelled},
    )
