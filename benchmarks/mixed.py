"""Rerun table 5.3 of Trapp's thesis with the published splits and column types.

python -m benchmarks.mixed DATA

The thesis's priors (leaf_prior="thesis") have straight axes and no point masses, and a leaf's scale
is at least 0.4 of its column's recorded resolution. The default priors are shown beside them.
Scores are comparable only on sets with no continuous column: a density rewards narrow leaves on
tied values without limit, and the published methods state no floor.
"""

import json
from argparse import Namespace

import numpy as np
import pandas as pd

from benchmarks.harness.models import make_model, warm_up
from benchmarks.harness.options import quality_parser
from benchmarks.harness.report import (
    lead,
    print_header,
    print_row,
    print_setup,
    print_summary,
    tally,
    verdict,
)
from benchmarks.harness.splits import fitted_and_held_out
from benchmarks.harness.timing import Outcome, timed

# Table 5.3 of Martin Trapp, Sum-Product Networks for Complex Modelling Scenarios (2020).
PUBLISHED_METHODS = ("MSPN", "ABDA", "BSPN", "infinite BSPN")
PUBLISHED = {
    "abalone": (9.73, 2.22, 3.92, 3.99),
    "adult": (-44.07, -5.91, -4.62, -4.68),
    "australian": (-36.14, -16.44, -21.51, -21.99),
    "autism": (-39.20, -27.93, -0.47, -1.16),
    "breast": (-28.01, -25.48, -25.02, -25.76),
    "chess": (-13.01, -12.30, -11.54, -11.76),
    "crx": (-36.26, -12.82, -19.38, -19.62),
    "dermatology": (-27.71, -24.98, -23.95, -24.33),
    "diabetes": (-31.22, -17.48, -21.21, -21.06),
    "german": (-26.05, -25.83, -26.76, -26.63),
    "student": (-30.18, -28.73, -29.51, -29.90),
    "wine": (-0.13, -10.12, -8.62, -8.65),
}


def listing_of_levels(n_levels: list[int]) -> np.ndarray:
    """Return rows in which every declared level occurs. Fitted with no weight, they declare it."""
    codes = np.arange(max(n_levels), dtype=float)[:, None]
    return np.where(codes < n_levels, codes, np.nan)


def fit_and_score(
    train: np.ndarray, held_out: np.ndarray, n_levels: list[int], prior: str, options: Namespace
) -> Outcome:
    kinds = {j: "category" if levels else "real" for j, levels in enumerate(n_levels)}
    listing = listing_of_levels(n_levels)
    weights = np.repeat([1.0, 0.0], [len(train), len(listing)])
    model = make_model(options, column_types=kinds, leaf_prior=prior)
    fit = timed(model.fit, np.concatenate([train, listing]), None, weights)
    return Outcome(model.score(held_out), fit.seconds)


def main() -> None:
    options = quality_parser(__doc__, PUBLISHED, rows=3000).parse_args()
    folder = options.data / "mixed"
    types = json.loads((folder / "types.json").read_text())

    warm_up()
    print_setup(
        "Mean log-likelihood (seconds to fit). The thesis's priors have no point masses, and no "
        "scale below 0.4 of a column's resolution. Published figures are of the test rows, from "
        "table 5.3 of Trapp (2020). Comparable sets are fitted whole, whatever the cap.",
        options,
    )
    ours = ("thesis's priors", "default priors")
    print_header("set", "rows fitted", *ours, *PUBLISHED_METHODS, "against BSPN")
    margins, default_margins = [], []
    for name in options.sets:
        frame = pd.read_csv(folder / f"{name}.csv.gz")
        split = frame.pop("split")
        n_levels = [types[name][column].get("levels", 0) for column in frame]
        comparable = all(n_levels)
        train, held_out = fitted_and_held_out(
            tuple(frame[split == part].to_numpy(float) for part in ("train", "valid", "test")),
            Namespace(split=options.split, rows=None) if comparable else options,
        )
        thesis, default = (
            fit_and_score(train, held_out, n_levels, prior, options)
            for prior in ("thesis", "learned")
        )
        if comparable:
            bspn = PUBLISHED[name][PUBLISHED_METHODS.index("BSPN")]
            margins.append(lead(round(thesis.value, 2), [bspn]))
            default_margins.append(lead(round(default.value, 2), [bspn]))
        print_row(
            name,
            len(train),
            thesis.cell(2),
            default.cell(2),
            *(f"{figure:.2f}" for figure in PUBLISHED[name]),
            f"{verdict(margins[-1])} / {verdict(default_margins[-1])}"
            if comparable
            else "not comparable",
        )
    print_summary(
        f"Against BSPN on comparable sets, with the thesis's priors: {tally(margins)} (target: "
        f"chess, dermatology and student won); with the default priors: {tally(default_margins)}."
    )


if __name__ == "__main__":
    main()
