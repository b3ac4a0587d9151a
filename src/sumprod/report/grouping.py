"""The groups that the rows fall into."""

import re
from functools import partial

import numpy as np

from sumprod.estimators.display import percent
from sumprod.estimators.groups import find_groups
from sumprod.estimators.suggestions import is_possible
from sumprod.markup import joined, tag
from sumprod.plot import rows
from sumprod.report.page import Section, aside, bullets, p, picture, table
from sumprod.report.subject import Subject

_MOST_LISTED = 12
_BETWEEN_TRAITS = re.compile(r"(?<=%\)); ")
_TITLE = "Groups"


def grouping(whole: Subject) -> Section:
    subject = whole.only(np.flatnonzero(is_possible(whole.model, whole.cells)))
    if not len(subject.rows):
        return Section(_TITLE, joined(["The model rules out every row."]), [])
    groups = find_groups(subject.model, subject.table, None, 0)
    sizes, shares = groups.sizes, groups.sizes / groups.sizes.sum()
    if len(sizes) < 2:
        return Section(_TITLE, joined(["The rows do not part into clear groups."]), [])
    finding = (
        f"The rows part most clearly into {len(sizes)} groups; "
        f"the largest holds {percent(shares[0])}."
    )
    listed = [
        [
            label,
            f"{sizes[label]:,} ({percent(shares[label])})",
            bullets(_BETWEEN_TRAITS.split(text)),
        ]
        for label, text in enumerate(groups.descriptions[:_MOST_LISTED])
    ]
    draw = partial(rows.draw, subject.view, groups.labels, [None, None])
    body = [
        p(
            "Rows are in one group if the model explains them alike. In brackets is the share of "
            "the group's rows that meet a condition, against the share of all other rows. ",
            tag("code", "sumprod cluster"),
            " gives each row's group, and can find more groups or fewer.",
        ),
        table(["Group", "Rows", "What sets it apart"], listed),
        picture(draw, (6.6, 4.6), "The rows, coloured by group"),
    ]
    if len(sizes) > _MOST_LISTED:
        body.append(aside(f"Only the {_MOST_LISTED} largest groups are listed."))
    if len(whole.rows) < whole.n_rows:
        body.append(aside("These are the groups of a sample. Another sample may part another way."))
    return Section(_TITLE, joined([finding]), body)
