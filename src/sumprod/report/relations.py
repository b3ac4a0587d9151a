"""What depends on what."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumprod.markup import Html, joined, tag
from sumprod.plot import circuits, maps, pairs
from sumprod.report.page import Section, aside, folded, named, p, panels, picture, table
from sumprod.report.subject import Subject

MOST_MAPPED = 100
_N_LISTED, _N_DRAWN = 10, 6
_WEAK = 0.2
_WORDS = {0.97: "one nearly fixes the other", 0.7: "strong", 0.4: "moderate", _WEAK: "weak"}
_TITLE = "What depends on what"


class Link(NamedTuple):
    strength: float
    a: Any
    b: Any


def relations(subject: Subject) -> Section:
    model = subject.model
    names = [column.name for column in model.schema_.modelled]
    if len(names) < 2:
        return Section(_TITLE, joined(["There is only one column."]), [])
    strengths = model.dependence(columns=names[:MOST_MAPPED])
    matrix = strengths.to_numpy()
    found = zip(*np.nonzero(np.triu(matrix, 1) >= _WEAK), strict=True)
    links = [Link(matrix[i, j], names[i], names[j]) for i, j in found]
    links.sort(key=lambda link: -link.strength)
    alone = [names[j] for j in np.flatnonzero((matrix >= _WEAK).sum(axis=1) == 1)]
    among = f" among the first {len(matrix)} columns" if len(names) > len(matrix) else ""
    finding: list[object] = [f"The model found no link of note{among}."]
    if links:
        finding = [f"The strongest link{among} is between ", named(links[0][1:]), "."]
        if alone:
            finding += [
                f" Little or nothing{' there' if among else ''} goes with ",
                named(alone),
                ".",
            ]
    side = maps.side_inches(len(matrix))
    body = [
        p(
            "Dependence runs from 0, where one column says nothing of the other, to 1, where it "
            "fixes it. It reads like a correlation, but also sees curves and categories. It is no "
            "proof of cause: two columns may both follow a third. Dark blocks go together. In a "
            "table of a few hundred rows, a weak link may be chance."
        ),
        picture(partial(maps.draw, strengths), (side + 0.9, side), "The dependence of every pair"),
    ]
    if among:
        body.append(aside(f"Only the first {len(matrix)} of {len(names):,} columns are mapped."))
    body += _strongest(subject, links) if links else []
    return Section(_TITLE, joined(finding), [*body, _structure(model)])


def _strongest(subject: Subject, links: list[Link]) -> list[Html]:
    rows = [[a, b, f"{strength:.2f}", _in_words(strength)] for strength, a, b in links[:_N_LISTED]]
    drawn, uses = list[Html](), Counter[Any]()
    for strength, a, b in links:  # One column must not fill every picture.
        if len(drawn) < _N_DRAWN and uses[a] + uses[b] < 2:
            uses.update((a, b))
            schema = subject.model.schema_
            across_first = sorted((a, b), key=lambda name: len(schema[name].levels))
            draw = partial(pairs.draw, subject.view, list(map(schema.position, across_first)))
            drawn.append(picture(draw, (4.6, 4.0), f"{a} and {b}", f"Dependence {strength:.2f}"))
    return [
        tag("h3", "The strongest links"),
        table(["Column", "Goes with", "Dependence", ""], rows),
        p(
            "Below, dots are rows. The shades are where the model expects 50%, 80% and 95% of the "
            "rows, or of each category's rows."
        ),
        panels(drawn),
    ]


def _in_words(strength: float) -> str:
    return next(word for least, word in _WORDS.items() if round(strength, 2) >= least)


def _structure(model: Any) -> Html:
    root, title = circuits.outline(model, 30)
    size = 10.0, circuits.height_inches(root)
    return folded(
        "Show how the model is built",
        p(
            "Each circle sorts the rows into a number of hidden kinds. Once the kind is known, the "
            "branches to its right are taken as independent, so columns that lie close together "
            "are tied most directly. A line that begins with … has more structure than is drawn."
        ),
        picture(partial(circuits.draw, model, root, title), size, "The model's structure"),
    )
