"""Fit the twenty binary sets and set their log-likelihoods beside the published ones.

python -m benchmarks.binary DATA [--effort 5] [--thesis-shapes]

BSPN and infinite BSPN are from table 5.4 of Trapp's thesis, which also fits train + valid; most
records were fitted on train alone. Scores are compared at the two decimals that were published.
"""

import pandas as pd

from benchmarks.harness.binary_sets import BINARY_SETS, load_binary, published_shape, read_published
from benchmarks.harness.models import make_model, warm_up
from benchmarks.harness.options import add_published, quality_parser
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
from benchmarks.harness.timing import timed

# The published figures that each claim must beat.
RIVALS = {
    "Both Bayesian columns": lambda figures: [figures["bspn"], figures["bspn_infinite"]],
    "Record": lambda figures: [figures["record"]],
    "Within 1% of BSPN": lambda figures: [figures["bspn"] * 1.01],
}
DEFAULT_TARGETS = {
    "Both Bayesian columns": "17 of 20 at effort 1, in 30 s each",
    "Record": "8 of 20 at effort 5, in 150 s each",
}
THESIS_TARGETS = {"Within 1% of BSPN": "15 of 20, in 60 s each"}


def margin(score: float, claim: str, figures: pd.Series) -> float:
    return lead(round(score, 2), RIVALS[claim](figures))


def main() -> None:
    parser = quality_parser(__doc__, BINARY_SETS)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--thesis-shapes", action="store_true", help="fit the published graphs")
    add_published(parser)
    options = parser.parse_args()
    published = read_published(options)
    targets = THESIS_TARGETS if options.thesis_shapes else DEFAULT_TARGETS

    warm_up()
    model_name = "the thesis's region graphs" if options.thesis_shapes else "the default model"
    caveat = " The published figures are of other rows." if options.split == "valid" else ""
    print_setup(f"Mean log-likelihood, {model_name} at effort {options.effort:g}.{caveat}", options)
    claims = [claim[0].lower() + claim[1:] for claim in targets]
    print_header("set", "seconds to fit", "sumprod", "BSPN", "infinite BSPN", "record", *claims)
    margins, seconds = {claim: [] for claim in targets}, {}
    for name in options.sets:
        train, held_out = fitted_and_held_out(load_binary(options.data, name), options)
        figures = published.loc[name]
        shape = dict(published_shape(figures), structure="regions") if options.thesis_shapes else {}
        model = make_model(options, column_types="binary", effort=options.effort, **shape)
        seconds[name] = timed(model.fit, train).seconds
        score = model.score(held_out)
        for claim in targets:
            margins[claim].append(margin(score, claim, figures))
        print_row(
            name,
            f"{seconds[name]:.1f}",
            f"{score:.3f}",
            *(f"{figures[column]:.2f}" for column in ("bspn", "bspn_infinite", "record")),
            *(verdict(margins[claim][-1]) for claim in targets),
        )
    slowest = max(seconds, key=seconds.get)
    print_summary(
        *(f"{claim}: {tally(margins[claim])} (target: {targets[claim]})." for claim in targets),
        f"Slowest fit: {slowest}, {seconds[slowest]:.1f} s.",
    )


if __name__ == "__main__":
    main()
