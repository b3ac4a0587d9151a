"""The oddest rows, and what makes each so."""

from typing import Any

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.estimators.display import percent, value_text
from sumprod.estimators.suggestions import cell_surprises, suggestions
from sumprod.markup import Html, joined, tag
from sumprod.report.page import Section, aside, bullets, p, table
from sumprod.report.subject import Subject
from sumprod.table.decode import decode_column
from sumprod.table.schema import Column

_N_ROWS, _N_REASONS = 10, 3
_ODD = 3.0  # standard deviations
_RARE = 0.05  # the chance, in both tails together, below which a cell is worth naming


def oddities(subject: Subject) -> Section:
    scores = subject.model._oddness(subject.cells, None)
    ranked = np.argsort(-scores, kind="stable")
    ranked = ranked[np.isfinite(subject.cells[ranked]).any(axis=1)][:_N_ROWS]
    n_odd, is_sample = int((scores > _ODD).sum()), len(scores) < subject.n_rows
    among = f"of the {len(scores):,} rows sampled" if is_sample else f"of the {len(scores):,} rows"
    finding = f"None {among} stands out."
    if n_odd:
        share, verb = percent(n_odd / len(scores)), "stands" if n_odd == 1 else "stand"
        oddest = subject.rows[ranked[0]] + 1
        finding = f"{n_odd:,} {among} ({share}) {verb} out. The oddest is row {oddest}."
    listed = [
        [
            subject.rows[row] + 1,
            f"{scores[row]:.1f}" if scores[row] < 1000 else "over 1,000",
            bullets(reasons),
        ]
        for row, reasons in zip(ranked, _explained(subject, ranked), strict=True)
    ]
    body = [
        p(
            "Oddness is in about standard deviations, and a row stands out above "
            f"{_ODD:g}; a few in a hundred may do so by chance. Odd need not mean wrong. Rows are "
            "numbered from 1, without the header."
        ),
        table(["Row", "Oddness", "Why"], listed),
    ]
    if is_sample:
        command = tag("code", "sumprod score MODEL TABLE --top 10 --explain")
        body.append(aside("Odder rows may lie outside the sample. ", command, " searches all."))
    return Section("The oddest rows", joined([finding]), body)


def _explained(subject: Subject, rows: IntArray) -> list[list[Html]]:
    """Name the cells that are unlikely given the rest of the row, then those rare in any row."""
    model, cells, columns = subject.model, subject.cells[rows], subject.model.schema_.modelled
    chances = np.exp(-cell_surprises(model, cells))
    reasons = _unlikely(model, cells, chances)
    explained = []
    for row, found, own in zip(cells, reasons, chances, strict=True):
        if np.isnan(own).all():
            explained.append([joined(["The model rules this row out."])])
            continue
        if len(found) < _N_REASONS:
            others = [j for j in np.flatnonzero(~np.isnan(own)).tolist() if j not in found]
            rarest = sorted((*_rarity(subject, j, row[j]), j) for j in others)
            found |= {
                j: why for tail, why, j in rarest[: _N_REASONS - len(found)] if tail < _RARE / 2
            }
        lines = [_line(columns[j], row[j], why) for j, why in found.items()]
        explained.append(lines or [joined(["No single cell is unlikely."])])
    return explained


def _unlikely(model: Any, cells: FloatArray, chances: FloatArray) -> list[dict[int, str]]:
    """Return, for each row, what is wrong with its least likely columns."""
    asked = [
        (row, position)
        for row, own in enumerate(chances)
        for position in np.argsort(own)[:_N_REASONS].tolist()
        if own[position] < _RARE
    ]
    rows, positions = np.array(asked, int).reshape(-1, 2).T
    reasons: list[dict[int, str]] = [{} for _ in cells]
    for (row, position), text in zip(
        asked, suggestions(model, cells[rows], positions), strict=True
    ):
        reasons[row][position] = f"the rest of the row suggests {text}"
    return reasons


def _line(column: Column, cell: float, why: str) -> Html:
    if column.levels and cell == len(column.levels):
        text = "a value that was not there at the fit"
    else:
        text = value_text(column, decode_column(column, np.array([cell]))[0])
    return joined([tag("b", column.name), f" is {text}; {why}"])


def _rarity(subject: Subject, position: int, cell: float) -> tuple[float, str]:
    """Return the share of the rows that are as far out as this cell, and words for it."""
    column, cells = subject.model.schema_.modelled[position], subject.observed(position)
    if column.levels:  # Among thousands of levels each is rare, which makes none of them odd.
        shares = np.bincount(cells.astype(np.intp)) / len(cells)
        own = shares[int(cell)]
        return shares[shares <= own].sum(), f"{percent(own)} of the rows have that"
    low, high = ("early", "late") if column.kind == "datetime" else ("low", "high")
    tail, word = min((float(np.mean(cells <= cell)), low), (float(np.mean(cells >= cell)), high))
    return tail, f"{percent(tail)} of the rows are that {word}"
