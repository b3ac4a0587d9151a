"""Compare regression with GPyTorch's SVGP and GPBoost's Vecchia approximation.

python -m benchmarks.gp.peers DATA [--peers PYTHON]

Every method gets the same standardised rows and one thread, and a set's last target. A cell is
RMSE / NLPD (CPU seconds to fit, and to predict means and variances).
"""

from argparse import Namespace

import numpy as np

from benchmarks.gp.scoring import INTERVAL, compile_loops, gaussian_scores, regressor
from benchmarks.gp.sets import SETS, load_task
from benchmarks.harness.options import add_peers, quality_parser
from benchmarks.harness.remote import Peers
from benchmarks.harness.report import lead, print_header, print_row, print_setup, tally, verdict
from benchmarks.harness.timing import Outcome, cpu_timed

SVGP_STEPS, VECCHIA_STEPS = 400, 30
VECCHIA_CELLS = 55_000  # rows × hyperparameters that it is tuned on


def run_ours(
    options: Namespace, inputs: np.ndarray, targets: np.ndarray, new: np.ndarray, truth: np.ndarray
) -> tuple[Outcome, float, float]:
    """Return the scores, the NLPD of the nearest Gaussian, and the coverage of the interval."""
    model = regressor(options)
    (mean, std), seconds, _ = cpu_timed(lambda: model.fit(inputs, targets).predict(new, True))
    gaussian = gaussian_scores(mean, std**2, truth)
    scores = gaussian._replace(nlpd=-model.log_predictive_density(new, truth).mean())
    low, high = model.predict_quantiles(new, INTERVAL).T
    return Outcome(scores, seconds), gaussian.nlpd, np.mean((low <= truth) & (truth <= high))


def scored(call: Outcome, truth: np.ndarray) -> Outcome:
    if call.failure:
        return call
    mean, variance, seconds = call.value
    return Outcome(gaussian_scores(mean, variance, truth), seconds)


def main() -> None:
    parser = quality_parser(__doc__, SETS)
    add_peers(parser, timeout=900)
    options = parser.parse_args()

    compile_loops()
    print_setup("RMSE / NLPD (CPU seconds).", options)
    print_header(
        *("set", "shape", "sumprod", "SVGP", "Vecchia", "NLPD"),
        *("time / quicker peer's", "NLPD as a Gaussian", "90% covers"),
    )
    leads, seconds, coverages = [], [], []
    with Peers(options) as peers:
        for name in options.sets:
            task = load_task(options.data, name, options.split, options.rows)
            given = task.inputs, task.targets[:, -1], task.new_inputs
            truth, n_tuned = task.new_targets[:, -1], VECCHIA_CELLS // (task.inputs.shape[1] + 2)
            ours, gaussian, coverage = run_ours(options, *given, truth)
            theirs = [
                scored(peers.call("processes.svgp", *given, SVGP_STEPS), truth),
                scored(peers.call("processes.vecchia", *given, n_tuned, VECCHIA_STEPS), truth),
            ]
            finished = [peer for peer in theirs if not peer.failure]
            leads.append(lead(-ours.value.nlpd, (-peer.value.nlpd for peer in finished)))
            seconds.append([run.seconds for run in (ours, *theirs)])
            coverages.append(coverage)
            print_row(
                name,
                "{:,} x {}".format(*task.inputs.shape),
                *(run.failure or f"{run.value} ({run.seconds:.1f})" for run in (ours, *theirs)),
                verdict(leads[-1]),
                f"{ours.seconds / min((peer.seconds for peer in finished), default=np.nan):.2f}",
                f"{gaussian:.2f}",
                f"{coverage:.1%}",
            )
        versions = ", ".join(peers.versions)
    print(f"\nNLPD against the better peer: {tally(leads)} (target: 80% won).")
    print("CPU seconds: sumprod {:.0f}, SVGP {:.0f}, Vecchia {:.0f}.".format(*np.sum(seconds, 0)))
    print(f"Mean coverage: {np.mean(coverages):.1%} (target: 87-94%). {versions}")


if __name__ == "__main__":
    main()
