"""Whether the model's idea of each column agrees with the data."""

from functools import partial

from sumprod.estimators.display import percent
from sumprod.markup import Html, counted, joined, tag
from sumprod.plot import columns
from sumprod.report.differences import NOTABLE, Difference, differences
from sumprod.report.page import PANEL, Section, aside, named, p, panels, picture
from sumprod.report.subject import Subject

MOST_DRAWN = 18


def agreement(subject: Subject) -> Section:
    modelled, found = subject.model.schema_.modelled, differences(subject)
    ranked = sorted(found, key=lambda difference: -difference.excess)
    poor = [modelled[own.position].name for own in ranked if own.excess > 1]
    checked = counted(len(found), "column") + (" checked" if len(found) < len(modelled) else "")
    finding = joined([f"No clear difference from the data shows in the {checked}."])
    if poor:
        count = f"The model differs from the data in {len(poor):,} of {checked}: "
        finding = joined([count, named(poor), "."])
    body = [
        p(
            "Grey is the data and blue is the model. A spike is one value that many rows share. "
            "Under each picture is the most that the two differ in the share of rows at or below a "
            f"value. It counts if it is over {NOTABLE:.0%} and more than chance would give."
        ),
        p(
            "A model should match the rows that it was fitted to, so rows that it has not seen are "
            "the harder test. If those differ, the data may have changed."
        ),
    ]
    if len(found) > MOST_DRAWN:
        body.append(
            aside(f"Of {len(found):,} columns, the {MOST_DRAWN} that agree least are drawn.")
        )
    shown = ranked[:MOST_DRAWN] if poor or len(found) > MOST_DRAWN else found
    body.append(panels([_panel(subject, difference) for difference in shown]))
    return Section("Fit against the data", finding, body)


def _panel(subject: Subject, difference: Difference) -> Html:
    name = subject.model.schema_.modelled[difference.position].name
    caption = f"Difference {percent(difference.size)}"
    if difference.is_filled:
        caption += ", allowing for the rows with no value, which are unlike the others"
    if difference.excess > 1:
        caption = tag("b", f"{caption}, which counts")
    draw = partial(columns.draw, subject.view, difference.position)
    return picture(draw, PANEL, f"The model over the data for {name}", caption)
