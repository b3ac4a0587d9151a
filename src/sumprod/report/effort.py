"""Whether a longer fit would give a better model."""

from typing import Any

from sumprod.bayes.advice import advise, climb
from sumprod.markup import joined, tag
from sumprod.plot.fits import history, traces
from sumprod.report.page import Section, p, picture

_TITLE = "Whether to spend more effort"
_STEP_UP = 4  # as in the advice of the model itself


def effort(model: Any) -> Section:
    found = history(model)
    if found.empty:
        finding = "This model was not trained step by step, so there is no progress to judge."
        return Section(_TITLE, joined([finding]), [])
    if found.columns.name == "chain":
        finding, reading = _of_chains(model, [own.dropna().tolist() for _, own in found.items()])
    else:
        finding, reading = _of_epochs(model, len(found))
    drawn = picture(lambda ax: traces(model, ax=ax), (6.6, 3.2), "The score during the fit")
    return Section(_TITLE, joined([finding]), [reading, drawn])


def _of_chains(model: Any, chains: list[list[float]]) -> tuple[str, Any]:
    advice, harder = getattr(model, "advice_", None), f"{_STEP_UP * model.effort:g}"
    if advice is None:
        advice = advise(climb(chains), 0.0, len(model.schema_.modelled), model.effort)
    finding = advice or "The fit has settled, so more effort is unlikely to change much."
    verdict, _, evidence = advice.partition(": ")
    if evidence:  # The top of the page has no room to explain chains and nats.
        finding = f"{verdict}. Fit again with effort {harder}."
        evidence = f"In this one, {evidence.partition(' Try ')[0]} "
    return finding, p(
        f"The fit is several searches, called chains, that are then combined. {evidence}",
        "Lines that still rise at the right had more to learn. Lines may level off at different "
        "heights, and may step when rows that were held out are put back. A gain of 0.1 nats makes "
        "a typical row about 10% more probable. ",
        tag("code", f"sumprod fit --effort {harder}"),
        f" works about {_STEP_UP} times as hard.",
    )


def _of_epochs(model: Any, n_epochs: int) -> tuple[str, Any]:
    finding = f"Training stopped gaining after {n_epochs:,} epochs, so more would not help."
    if n_epochs >= model.max_iter:
        finding = f"Training ran to its limit, max_iter={model.max_iter}, so a higher one may help."
    return finding, p(
        "An epoch is one pass over the rows. If held-out rows score worse while the training rows "
        "score better, the model has begun to learn noise."
    )
