"""How well a classifier or a regression predicts its target."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.estimators.display import percent, range_text
from sumprod.estimators.labels import match_labels
from sumprod.estimators.predictors import without_targets
from sumprod.estimators.targets import read_targets
from sumprod.markup import counted, joined, tag
from sumprod.plot import regressions
from sumprod.report.page import PANEL, Section, aside, named, p, panels, picture, table
from sumprod.report.subject import Subject
from sumprod.table.schema import listing, name_key

_MOST_ROWS, _MOST_CLASSES, _MOST_TARGETS, _MOST_INPUTS = 5000, 30, 4, 60
_N_MISSES, _N_DRAWN, _N_PROBES = 10, 6, 9
_FLATTERED = (
    " If the model was fitted to these rows, this flatters it: for a fair test, report on others."
)


def predictions(whole: Subject) -> list[Section]:
    subject, model = whole.thinned(_MOST_ROWS), whole.model
    own = {name_key(name): name for name in getattr(subject.table, "columns", ())}
    if absent := [name for name in model.target_names_ if name_key(name) not in own]:
        raise SumprodError(
            f"A report on a {type(model).__name__} compares its predictions with the truth, but "
            f"the table has no column {listing(absent)}. Add it, or use predict."
        )
    truth = subject.table[[own[name_key(name)] for name in model.target_names_]]
    notes = []
    if len(subject.rows) < subject.n_rows:
        notes.append(aside(f"The figures are for {len(subject.rows):,} rows taken at random."))
    if truth.shape[1] > _MOST_TARGETS:
        notes.append(aside(f"Only the first {_MOST_TARGETS} of {truth.shape[1]} targets are here."))
    first, *rest = (_classes if hasattr(model, "classes_") else _numbers)(subject, truth)
    return [Section(first.title, joined([first.finding, _FLATTERED]), [*notes, *first.body]), *rest]


def _require_some(n_known: int, name: Any) -> None:
    if not n_known:
        raise SumprodError(f"No row has a value of {name!r} to compare with. Use predict.")


def _classes(subject: Subject, truth: pd.DataFrame) -> list[Section]:
    model, (name,) = subject.model, subject.model.target_names_
    labels, others = match_labels(truth.iloc[:, 0], len(truth), model.classes_, model._marker)
    known, classes = labels >= 0, [*model.classes_.tolist(), *others]
    _require_some(known.sum(), name)
    chances = model.predict_proba(without_targets(model, subject.table))[known]
    labels, best, sure = labels[known], chances.argmax(axis=1), chances.max(axis=1)
    sizes, is_right = np.bincount(labels), best == labels
    score = (
        f" is right in {percent(is_right.mean())} of {counted(len(labels), 'row')}. Always saying "
        f"the commonest class would be right in {percent(sizes.max() / len(labels))}."
    )
    by_class = _by_class(classes, labels, best)
    body = [
        p(f"On average the model is {percent(sure.mean())} sure of its answer."),
        table(["Class", "Rows", "Right", "Most often taken for"], by_class),
    ]
    if np.count_nonzero(sizes) > len(by_class):
        body.append(aside(f"Only the {_MOST_CLASSES} commonest classes are listed."))
    misses = [
        [subject.rows[known][at] + 1, classes[labels[at]], classes[best[at]], percent(sure[at])]
        for at in sorted(np.flatnonzero(~is_right), key=lambda at: -sure[at])[:_N_MISSES]
    ]
    if misses:
        header = ["Row, from 1", "Recorded", "Predicted", "How sure"]
        body += [tag("h3", "The surest mistakes"), table(header, misses)]
    return [Section("Predictions", joined(["The prediction of ", named([name]), score]), body)]


def _by_class(classes: list[Any], labels: IntArray, best: IntArray) -> list[list[object]]:
    """Return a row of the table for each of the commonest classes."""
    sizes, rows = np.bincount(labels), []
    for label in np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_CLASSES)]:
        said = best[labels == label]
        wrong = np.bincount(said[said != label], minlength=1)
        confused = f"{classes[wrong.argmax()]} ({wrong.max():,})" if wrong.any() else ""
        rows.append([classes[label], f"{len(said):,}", percent(np.mean(said == label)), confused])
    return rows


def _numbers(subject: Subject, truth: pd.DataFrame) -> list[Section]:
    model, rows = subject.model, without_targets(subject.model, subject.table)
    values = read_targets(truth, len(truth), model.target_names_).values
    mean, std = (own.reshape(values.shape) for own in model.predict(rows, return_std=True))
    ends = model.predict_quantiles(rows, [0.05, 0.95]).reshape(*values.shape, 2)
    sections = []
    for at, name in enumerate(model.target_names_[:_MOST_TARGETS]):
        known = np.flatnonzero(~np.isnan(values[:, at]))
        _require_some(len(known), name)
        y, (low, high) = values[known, at], ends[known, at].T
        errors = abs(y - mean[known, at])
        score = (
            f" is off by {errors.mean():.3g} on average, against "
            f"{abs(y - np.median(y)).mean():.3g} for always saying the median. Its 90% ranges hold "
            f"{percent(np.mean((low <= y) & (y <= high)))} of {counted(len(y), 'value')}."
        )
        misses = [
            [subject.rows[known[row]] + 1, f"{y[row]:.10g}", range_text(low[row], high[row])]
            for row in np.argsort(-errors / std[known, at])[:_N_MISSES]
        ]
        body = [
            *_effects(subject, at, values[:, at]),
            tag("h3", "The largest misses, for the model's own uncertainty"),
            table(["Row, from 1", "Recorded", "Predicted 90% range"], misses),
        ]
        finding = joined(["The prediction of ", named([name]), score])
        sections.append(Section(f"Predictions of {name}", finding, body))
    return sections


def _effects(subject: Subject, target: int, values: FloatArray) -> list[Any]:
    """Draw the inputs along which the prediction for a typical row moves most."""
    model, cells, columns = subject.model, subject.cells, subject.model.schema_.modelled
    probe = regressions.Probe(model, target, regressions.typical_row(model, cells), cells, values)
    positions = np.flatnonzero(~np.isnan(probe.row)).tolist()

    def reach(position: int) -> float:
        *_, rows = probe.along(position, _N_PROBES)
        return float(np.ptp(probe.means(rows)))

    drawn = [
        picture(
            partial(regressions.draw, probe, position, 0.9),
            PANEL,
            f"The prediction along {columns[position].name}",
        )
        for position in sorted(positions[:_MOST_INPUTS], key=reach, reverse=True)[:_N_DRAWN]
    ]
    among = f", of the first {_MOST_INPUTS}," if len(positions) > _MOST_INPUTS else ""
    text = (
        f"The inputs{among} that move the prediction most come first. In each picture the others "
        "are held at typical values. Rows differ in those too, so dots scatter beyond the band."
    )
    return [tag("h3", "What moves the prediction"), p(text), panels(drawn)]
