"""Rerun table 6.2 of Trapp (2020), with its baselines and with each way of weighting experts.

python -m benchmarks.gp.thesis DATA

A cell is MAE / NLPD on at most 2,000 held-out rows, except for the default, which is scored on all.
The baselines and the thesis's model have a squared-exponential kernel and 100 rows an expert.
"""

import numpy as np

from benchmarks.gp.baselines import all_baselines, squared_exponential
from benchmarks.gp.scoring import Scores, gaussian_scores, model_scores, regressor
from benchmarks.gp.sets import Task, load_task
from benchmarks.harness.options import quality_parser
from benchmarks.harness.report import print_header, print_row, print_setup, tally
from sumprod.gp.sites import merge, without_copies

# The best MAE and the best NLPD of any column of table 6.2.
PUBLISHED = {
    "airfoil": (0.32, 0.57),
    "parkinsons": (0.68, 2.52),
    "kin40k": (0.25, 0.37),
    "house": (0.39, 1.06),
    "protein": (0.55, 1.11),
}
SIZE, SCORED_ROWS = 100, 2000
THESIS = {"kernel": "se", "n_sum_children": 4, "local_scale": False, "derive_inputs": False}
WEIGHTS = ("posterior", "uniform", "precision", "stacked")


def baseline_scores(task: Task, size: int) -> dict[str, Scores]:
    found = []
    for targets in task.targets.T:
        sites, _ = merge(task.inputs, targets)
        covariance = squared_exponential(without_copies(sites), size)
        found.append(all_baselines(sites, covariance, size, task.new_inputs))
    return {
        name: gaussian_scores(*np.stack([one[name] for one in found], axis=-1), task.new_targets)
        for name in found[0]
    }


def main() -> None:
    options = quality_parser(__doc__, PUBLISHED).parse_args()
    print_setup("MAE / NLPD.", options)
    print_header("set", "default", "best of table 6.2", "local experts", "gPoE", "rBCM", *WEIGHTS)
    leads = []
    for name in options.sets:
        task = load_task(options.data, name, options.split, options.rows)
        few = task.scoring(SCORED_ROWS)
        default = model_scores(regressor(options).fit(*task[:2]), *task[2:])
        models = (regressor(options, weights=one, expert_size=SIZE, **THESIS) for one in WEIGHTS)
        others = [
            *baseline_scores(few, SIZE).values(),
            *(model_scores(model.fit(*few[:2]), *few[2:]) for model in models),
        ]
        pairs = [default[1:], PUBLISHED[name], *(scores[1:] for scores in others)]
        print_row(name, *(f"{mae:.2f} / {nlpd:.2f}" for mae, nlpd in pairs))
        leads.append(min(np.subtract(PUBLISHED[name], default[1:])))
    print(f"\nThe default against table 6.2, on both scores: {tally(leads)} (target: all).")


if __name__ == "__main__":
    main()
