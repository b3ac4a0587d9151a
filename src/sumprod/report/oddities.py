"""The oddest rows, and what makes each so."""

from typing import Any

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.estimators.display import percent, value_text
from sumprod.markup import Html, joined, tag
from sumprod.queries.conditional import Conditional
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, surprise
from sumprod.report.page import Section, aside, bullets, p, table
from sumprod.report.subject import Subject, is_possible
from sumprod.table.decode import decode_column

_N_ROWS, _N_REASONS = 10, 3
_ODD = 3.0  # standard deviations
_RARE = 0.05


def oddities(subject: Subject) -> Section:
    scores = subject.model._oddness(subject.cells, None)
    ranked = np.argsort(-scores, kind="stable")
    ranked = ranked[np.isfinite(subject.cells[ranked]).any(axis=1)][:_N_ROWS]
    n_odd, is_sample = int((scores > _ODD).sum()), len(scores) < subject.n_rows
    among = f"of the {len(scores):,} rows{' sampled' * is_sample}"
    finding = f"None {among} stands out."
    if n_odd:
        finding = (
            f"{n_odd:,} {among} ({percent(n_odd / len(scores))}) stand{'s' * (n_odd == 1)} out."
        )
        finding += f" The oddest is row {subject.rows[ranked[0]] + 1}."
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
    model, cells = subject.model, subject.cells[rows]
    possible = is_possible(model, cells)
    chances = np.full(cells.shape, np.nan)
    with model._running("Checking cells") as runner:
        chances[possible] = np.exp(-surprise(model.circuit_, cells[possible], runner))
    return [
        _reasons(subject, row, own[: model._coding.n_modelled])
        if has_chance
        else [joined(["The model rules this row out."])]
        for row, own, has_chance in zip(cells, chances, possible, strict=True)
    ]


def _reasons(subject: Subject, cells: FloatArray, chances: FloatArray) -> list[Html]:
    """Name the cells that are unlikely given the rest of the row, then those rare in any row."""
    model, columns = subject.model, subject.model.schema_.modelled
    unlikely = [j for j in np.argsort(chances)[:_N_REASONS].tolist() if chances[j] < _RARE]
    found = [(j, f"; the rest of the row suggests {_expected(model, cells, j)}") for j in unlikely]
    if len(found) < _N_REASONS:
        seen = [j for j in np.flatnonzero(~np.isnan(chances)).tolist() if j not in unlikely]
        rarest = sorted((*_rarity(subject, j, cells[j]), j) for j in seen)
        found += [
            (j, f"; {percent(share)} of the rows {verb}")
            for share, verb, j in rarest[: _N_REASONS - len(found)]
            if share < _RARE / 2
        ]
    return [
        joined([tag("b", columns[j].name), " is ", _text(columns[j], cells[j]), why])
        for j, why in found
    ] or [joined(["No single cell is unlikely."])]


def _text(column: Any, cell: float) -> str:
    if column.levels and cell == len(column.levels):
        return "a value that was not there at the fit"
    return value_text(column, decode_column(column, np.array([cell]))[0])


def _expected(model: Any, cells: FloatArray, position: int) -> str:
    column, others = model.schema_.modelled[position], cells[None].copy()
    others[:, model._coding.positions(position)] = np.nan
    conditional = Conditional(model.circuit_, Evidence(others), position, Runner())
    if column.levels:
        chances = conditional.masses(np.arange(float(len(column.levels))))[0]
        return f"{_text(column, float(chances.argmax()))} ({percent(chances.max())} likely)"
    low, high = (_text(column, end) for end in conditional.quantiles(np.array([0.05, 0.95]))[0])
    return low if low == high else f"{low} to {high}"


def _rarity(subject: Subject, position: int, cell: float) -> tuple[float, str]:
    cells = subject.observed(position)
    if subject.model.schema_.modelled[position].levels:
        return float(np.mean(cells == cell)), "have that"
    is_date = subject.model.schema_.modelled[position].kind == "datetime"
    low, high = ("early", "late") if is_date else ("low", "high")
    below, above = float(np.mean(cells <= cell)), float(np.mean(cells >= cell))
    return min((below, f"are that {low}"), (above, f"are that {high}"))
