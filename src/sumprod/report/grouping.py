"""The groups that the rows fall into."""

import re
from functools import partial

import numpy as np

from sumprod.estimators.display import percent
from sumprod.estimators.groups import find_groups
from sumprod.markup import joined, tag
from sumprod.plot import rows
from sumprod.report.page import Section, aside, bullets, p, picture, table
from sumprod.report.subject import Subject, is_possible

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 10_000, 300_000, 500
_MOST_LISTED = 12
_TITLE = "Groups"


def grouping(whole: Subject) -> Section:
    most = min(max(_MOST_CELLS // whole.cells.shape[1], _FEWEST_ROWS), _MOST_ROWS)
    subject = whole.thinned(most)
    subject = subject.only(np.flatnonzero(is_possible(subject.model, subject.cells)))
    groups = find_groups(subject.model, subject.table, None, 0)
    sizes, shares = groups.sizes, groups.sizes / groups.sizes.sum()
    if len(sizes) < 2:
        return Section(_TITLE, joined(["The rows do not part into clear groups."]), [])
    finding = f"The rows part most clearly into {len(sizes)} groups"
    listed = [
        [
            label,
            f"{sizes[label]:,} ({percent(shares[label])})",
            bullets(re.split(r"(?<=%\)); ", text)),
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
    if subject.n_rows > min(most, len(whole.rows)):
        body.append(aside(f"The groups are those of {len(subject.rows):,} rows taken at random."))
    return Section(_TITLE, joined([f"{finding}; the largest holds {percent(shares[0])}."]), body)
