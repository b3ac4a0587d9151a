"""The twenty binary sets and their published figures."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness.splits import Parts

BINARY_SETS = (
    *("nltcs", "msnbc", "kdd", "plants", "baudio", "jester", "bnetflix", "accidents", "tretail"),
    *("pumsb_star", "dna", "kosarek", "msweb", "book", "tmovie", "cwebkb", "cr52", "c20ng", "bbc"),
    "ad",
)


def load_binary(folder: Path, name: str) -> Parts:
    """Return the standard train, valid and test rows."""
    with np.load(folder / "binary" / f"{name}.npz") as arrays:
        return arrays["train"], arrays["valid"], arrays["test"]


def read_published(options: Namespace) -> pd.DataFrame:
    """Return the published figures, indexed by the name of the set."""
    path = options.published or options.data.resolve().parent / "published.csv"
    if not path.is_file():
        sys.exit(f"There is no {path}. Name the file of published figures with --published.")
    return pd.read_csv(path, index_col="name")


def published_shape(figures: pd.Series) -> dict[str, int]:
    """Return the thesis's region graph for one set, as parameters of BayesianSPN."""
    return {name: int(figures[name]) for name in ("n_sums", "n_leaves", "n_partitions", "depth")}
