"""Complete half-hidden digits with a Poon-Domingos circuit that has Binomial leaves.

python -m benchmarks.digits DATA [--figure FILE]

The 10,000 images are split at random into 8,000 to fit, 1,000 to validate and 1,000 to test. The
circuit sees a pixel as a count out of `--trials`. The error is the root mean square over the hidden
pixels, on their own scale of 0 to 255. The yardsticks are the mean image, the nearest fitted image,
and the mean of the ten nearest.
"""

from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.harness.options import data_parser
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.timing import cpu_timed
from sumprod import SPN
from sumprod.toolkit import poon_domingos, summary

SIDE, N_SHOWN = 28, 14
SETTINGS = {"n_sums": 10, "n_leaves": 10, "max_iter": 10, "random_state": 0, "n_jobs": 1}
_ROW, _COLUMN = np.divmod(np.arange(SIDE**2), SIDE)
HALVES = {"left": _COLUMN < SIDE // 2, "bottom": _ROW >= SIDE // 2}


def load_digits(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the images to fit, and those to complete."""
    with np.load(folder / "classification" / "mnist10k.npz") as arrays:
        images = np.random.default_rng(0).permutation(arrays["X"])
    return images[:8000], images[8000:9000] if split == "valid" else images[9000:]


def yardsticks(fitted: np.ndarray, unseen: np.ndarray, hidden: np.ndarray) -> list[np.ndarray]:
    known, wanted = fitted[:, ~hidden].astype(float), fitted[:, hidden].astype(float)
    nearest = [KNeighborsRegressor(k).fit(known, wanted) for k in (1, 10)]
    return [wanted.mean(axis=0), *(own.predict(unseen[:, ~hidden]) for own in nearest)]


def draw(rows: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.5 * len(rows)), layout="constrained")
    greys = colormaps["gray_r"].with_extremes(bad="#bcd4ea")
    for panel, (label, images) in zip(figure.subplots(len(rows)), rows.items(), strict=True):
        strip = np.hstack(images[:N_SHOWN].reshape(-1, SIDE, SIDE))
        panel.imshow(strip, cmap=greys, vmin=0, vmax=255, interpolation="nearest")
        panel.set_ylabel(label, rotation=0, ha="right", va="center")
        panel.set(xticks=[], yticks=[], frame_on=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--step", type=int, default=4, help="pixels between cuts (default: 4)")
    parser.add_argument("--trials", type=int, default=7, help="grey levels above 0 (default: 7)")
    parser.add_argument("--figure", type=Path, metavar="FILE", help="needs Matplotlib")
    options = parser.parse_args()

    fitted, unseen = load_digits(options.data, options.split)
    graph, grey = poon_domingos((SIDE, SIDE), options.step), 255 / options.trials
    model = SPN(graph, leaves="binomial", **SETTINGS | dict(options.settings))
    fitting = cpu_timed(model.fit, np.rint(fitted / grey))
    print(f"{summary(model)}\n{model.n_iter_} epochs took {fitting.seconds:.0f} s of CPU.\n")

    print_header("hidden", "sumprod", "mean image", "nearest image", "ten nearest")
    pictures = {"held-out digit": unseen}
    for name, hidden in HALVES.items():
        given = np.where(hidden, np.nan, np.rint(unseen / grey))
        completed = cpu_timed(model.impute, given).then(lambda found: found * grey)
        guesses = [completed.value[:, hidden], *yardsticks(fitted, unseen, hidden)]
        ours, *others = (np.sqrt(np.mean((own - unseen[:, hidden]) ** 2)) for own in guesses)
        print_row(name, f"{ours:.1f} ({completed.seconds:.1f} s)", *(f"{e:.1f}" for e in others))
        pictures |= {f"{name} hidden": given * grey, f"{name} completed": completed.value}
    if options.figure:
        draw(pictures, options.figure)
    print_summary(f"Split: {options.split}.")


if __name__ == "__main__":
    main()
