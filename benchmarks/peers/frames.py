"""Between matrices of cells and data frames."""

import numpy as np
import pandas as pd


def to_frame(cells: np.ndarray, n_levels: np.ndarray) -> pd.DataFrame:
    """Return float and categorical columns; the categories are the codes that occur."""
    frame = pd.DataFrame(cells, columns=[f"c{j}" for j in range(len(n_levels))])
    return frame.astype(dict.fromkeys(frame.columns[n_levels > 0], "category"))


def to_cells(frame: pd.DataFrame) -> np.ndarray:
    return frame.astype(float).to_numpy(copy=True)
