"""How the columns were read."""

import numpy as np

from sumprod.estimators.display import percent, value_text
from sumprod.markup import counted, joined, tag
from sumprod.report.page import Section, aside, folded, named, p, table
from sumprod.report.subject import Subject
from sumprod.table.decode import decode_column
from sumprod.table.schema import Column, details

_MOST_OPEN, _MOST_LISTED = 25, 500
_KINDS = {
    "binary": "one of two values",
    "category": "category",
    "ordinal": "ordered category",
    "integer": "whole number",
    "real": "number",
    "datetime": "date or time",
    "ignore": "set aside",
}


def reading(subject: Subject) -> Section:
    schema = subject.model.schema_
    unused = [column.name for column in schema.columns if column.kind == "ignore"]
    n_gaps = np.isnan(subject.cells[:, : len(schema.modelled)]).sum()
    gaps = n_gaps / len(subject.cells) / len(schema.modelled)
    finding = [
        f"The model uses {counted(len(schema.modelled), 'column')}, in which ",
        f"{percent(gaps)} of the cells are empty." if n_gaps else "no cell is empty.",
    ]
    if unused:
        finding += [" It sets aside ", named(unused), "."]
    header = ["Column", "Read as", "Empty", "Values"]
    rows = [_row(subject, column) for column in schema.columns[:_MOST_LISTED]]
    body = [
        p(
            "Check this first, as all else follows from it. To read a column another way, fit "
            "again with ",
            tag("code", "--type"),
            " (in Python, ",
            tag("code", "column_types"),
            ").",
        ),
        table(header, rows[:_MOST_OPEN]),
    ]
    if rest := rows[_MOST_OPEN:]:
        body.append(folded(f"Show {counted(len(rest), 'more column')}", table(header, rest)))
    if len(schema.columns) > len(rows):
        command = tag("code", "sumprod info")
        body.append(aside(f"Only the first {len(rows)} columns are here. ", command, " has all."))
    return Section("How the columns were read", joined(finding), body)


def _row(subject: Subject, column: Column) -> list[object]:
    """Nothing is read from a column that was set aside: it may name people."""
    head = [named([column.name]), _KINDS[column.kind]]
    if column.kind == "ignore":
        return [*head, "", column.note]
    cells, facts = subject.observed(subject.model.schema_.position(column.name)), [details(column)]
    if len(cells) and not column.levels:
        ends = decode_column(column, np.array([cells.min(), cells.max()]))
        span = " to ".join(value_text(column, end) for end in ends)
        notes = facts[0].replace("point mass at", "many rows at").split("; ")
        facts = list(dict.fromkeys([span, *notes]))
    elif n_unseen := int((cells == len(column.levels)).sum()):
        facts.append(f"{counted(n_unseen, 'row')} with a value that was not there at the fit")
    gaps = 1 - len(cells) / len(subject.cells)
    return [*head, percent(gaps) if gaps else "", "; ".join(filter(None, facts))]
