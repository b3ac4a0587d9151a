"""Which model `sumprod fit` learns, and with which parameters."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import sumprod
from sumprod.cli.options import chosen
from sumprod.errors import SumprodError

MODELS = {
    "bayesian": "BayesianSPN",
    "random": "RandomSPN",
    "learnspn": "LearnSPN",
    "chow-liu": "SPN",
    "infinite-tree": "InfiniteSPT",
    "infinite-gmm": "InfiniteGMM",
    "infinite-mixture": "InfiniteSPNMixture",
    "gp": "DSMGPRegressor",
    "classifier": "SafeSPNClassifier",
}
SUPERVISED = ("gp", "classifier")
_ALIASES = {"ispt": "infinite-tree", "igmm": "infinite-gmm"}
_OWN_FLAGS = {"column_types": "--type", "random_state": "--seed", "n_jobs": "--jobs"}


def _size(flag: str, meaning: str) -> Any:
    return Option(flag, metavar="N", help=f"{meaning} Default: chosen from the table.")


@dataclass(frozen=True)
class Learning:
    """Parameters of the estimator, under its names."""

    effort: Annotated[
        float | None, Option(metavar="X", help="Scales the work of the fit. Default: 1.")
    ] = None
    structure: Annotated[
        str | None, Option(metavar="NAME", help="auto (the default), regions or tree.")
    ] = None
    n_sums: Annotated[int | None, _size("--sums", "Sums in a region.")] = None
    n_leaves: Annotated[int | None, _size("--leaves", "Leaves in a region.")] = None
    n_partitions: Annotated[int | None, _size("--partitions", "Ways a region splits.")] = None
    depth: Annotated[int | None, _size("--depth", "Levels of splits.")] = None
    n_states: Annotated[int | None, _size("--states", "Hidden states in a tree.")] = None
    n_hidden: Annotated[int | None, _size("--hidden", "Hidden variables in a tree.")] = None
    n_chains: Annotated[int | None, _size("--chains", "Chains of the sampler.")] = None
    n_sweeps: Annotated[int | None, _size("--sweeps", "Sweeps of each chain.")] = None
    model_missing: Annotated[
        bool | None, Option("--model-missing", help="Also learn from which cells are missing.")
    ] = None


def model_name(typed: str) -> str:
    """Accept a model's name or its class's, in any case."""
    key = typed.strip().lower().replace("_", "-")
    names = {own.lower(): name for name, own in MODELS.items()} | _ALIASES
    if (name := names.get(key, key)) not in MODELS:
        raise SumprodError(f"There is no model {typed!r}. Choose from {', '.join(MODELS)}.")
    return name


def new_model(
    name: str, learning: Learning, assignments: list[str], all_labelled: bool = False
) -> Any:
    from sumprod.table.schema import suggest

    # With nothing unlabelled to be safe about, the plain classifier's defaults predict better.
    model = getattr(sumprod, "SPNClassifier" if all_labelled else MODELS[name])()
    known = [key for key in model.get_params(deep=False) if key not in _OWN_FLAGS]
    settings = {"unlabelled": None} if "unlabelled" in known else {}  # -1 is a class here.
    settings |= chosen(learning)
    if foreign := [key for key in settings if key not in known]:
        flag = foreign[0].removeprefix("n_").replace("_", "-")
        raise SumprodError(f"--{flag} does not apply to --model {name}.")
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        key = key.replace("-", "_")
        if not equals:
            raise SumprodError(f"--set {assignment!r} lacks a value. Write it as NAME=VALUE.")
        if key not in known:
            cure = f"Use {_OWN_FLAGS[key]}." if key in _OWN_FLAGS else suggest(key, known)
            raise SumprodError(f"--set cannot set {key!r} for --model {name}. {cure}")
        settings[key] = _value(text)
    return model.set_params(**settings)


def _value(text: str) -> Any:
    """Read a number, true, false or none; words with commas are a list."""
    if "," in text:
        return [_value(part.strip()) for part in text.split(",")]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
