"""Whether the model's idea of each column agrees with the data."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.estimators.display import percent
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.markup import Html, counted, joined, tag
from sumprod.plot import columns
from sumprod.queries.conditional import Conditional
from sumprod.queries.evidence import Evidence
from sumprod.report.page import PANEL, Section, aside, named, p, panels, picture
from sumprod.report.subject import Subject, is_possible

MOST_CHECKED, MOST_DRAWN = 300, 18
_N_CUTS, _MOST_FILLED = 25, 1000
_NOTABLE = 0.05
# Two samples of n rows differ by this over √n once in a thousand. The model rests on a sample too.
_CHANCE = 2.76


class Gap(NamedTuple):
    """The most that the model and the data differ, in the share at a level or below a value."""

    position: int
    size: float
    n_rows: int
    is_filled: bool = False  # It is small only once the empty cells are allowed for.

    @property
    def excess(self) -> float:
        """Above 1, the gap both matters and is more than chance."""
        return self.size / max(_NOTABLE, _CHANCE / self.n_rows**0.5)


def find_gap(subject: Subject, position: int) -> Gap:
    cells, marginal = np.sort(subject.observed(position)), subject.view.conditional(position)
    by_leaf, found = _shares(marginal.leaves, cells)
    expected = marginal.expect(by_leaf)[0]
    gap = Gap(position, float(abs(expected - found).max()), len(cells))
    if gap.excess <= 1 or len(cells) == len(subject.cells):
        return gap
    # The model speaks of all rows. Those with no value may be unlike the others, so fill them in.
    empty = subject.cells[np.isnan(subject.cells[:, position])]
    some = empty[:: -(-len(empty) // _MOST_FILLED)].copy()
    if not is_possible(subject.model, some).all():
        return gap
    conditional = Conditional(marginal.circuit, Evidence(some), position, marginal.runner)
    filled = conditional.expect(by_leaf).mean(axis=0)
    whole = np.average([found, filled], axis=0, weights=[len(cells), len(empty)])
    after = gap._replace(size=float(abs(expected - whole).max()), is_filled=True)
    return after if after.excess <= 1 else gap


def _shares(leaves: Any, cells: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the share at each level or below some values: in each leaf, and of sorted cells."""
    if isinstance(leaves, LevelLeaves):
        found = np.bincount(cells.astype(np.intp), minlength=leaves.n_levels + 1)
        return np.pad(leaves.probabilities, ((0, 0), (0, 1))), found / len(cells)
    # Just below a value too: that shows rows piled on it, where the model has no point mass.
    cuts = np.unique(np.quantile(cells, np.linspace(0, 1, _N_CUTS), method="nearest"))
    play = leaves.axis.grid.step / 4 or np.maximum(1e-9 * abs(cuts), 1e-300)
    cuts = np.r_[cuts - play, cuts + play]
    by_leaf = np.exp(leaves.log_between(-np.inf, cuts[:, None])).T
    return by_leaf, np.asarray(cells.searchsorted(cuts, "right")) / len(cells)


def agreement(subject: Subject) -> Section:
    modelled = subject.model.schema_.modelled
    present = np.flatnonzero(~np.isnan(subject.cells[:, : len(modelled)]).all(axis=0)).tolist()
    gaps = [find_gap(subject, position) for position in present[:MOST_CHECKED]]
    ranked = sorted(gaps, key=lambda gap: -gap.excess)
    poor = [modelled[gap.position].name for gap in ranked if gap.excess > 1]
    checked = counted(len(gaps), "column") + " checked" * (len(gaps) < len(modelled))
    if poor:
        finding = joined([f"The model differs from the data in {len(poor)} of {checked}: "])
        finding = joined([finding, named(poor), "."])
    else:
        finding = joined([f"No clear difference from the data shows in the {checked}."])
    body = [
        p(
            "Grey is the data and blue is the model. A spike is one value that many rows share. "
            "The gap is the most that the two differ in the share of rows at a level, or below a "
            f"value; it counts if it is over {_NOTABLE:.0%} and more than chance would give."
        ),
        p(
            "A model should match the rows that it was fitted to, so rows that it has not seen are "
            "the harder test. If those differ, the data may have changed."
        ),
    ]
    if len(gaps) > MOST_DRAWN:
        first = f"the first {len(gaps)} of " * (len(present) > len(gaps))
        body.append(
            aside(
                f"Of {first}{len(present):,} columns, the {MOST_DRAWN} that agree least are drawn."
            )
        )
    shown = ranked[:MOST_DRAWN] if poor or len(gaps) > MOST_DRAWN else gaps
    return Section(
        "Fit against the data", finding, [*body, panels([_panel(subject, g) for g in shown])]
    )


def _panel(subject: Subject, gap: Gap) -> Html:
    name = subject.model.schema_.modelled[gap.position].name
    caption = f"Gap {percent(gap.size)}"
    caption += ", allowing for the rows with no value, which are unlike the others" * gap.is_filled
    verdict = tag("b", f"{caption}: the model differs here") if gap.excess > 1 else caption
    draw = partial(columns.draw, subject.view, gap.position)
    return picture(draw, PANEL, f"The model over the data for {name}", verdict)
