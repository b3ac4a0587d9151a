"""From a model and a table to the report's file."""

import errno
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import sumprod
from sumprod.errors import SumprodError, SumprodWarning
from sumprod.estimators.predictors import is_supervised
from sumprod.files import replacing
from sumprod.markup import counted
from sumprod.plot.canvas import library
from sumprod.plot.views import fitted
from sumprod.report.agreement import agreement
from sumprod.report.effort import effort
from sumprod.report.grouping import grouping
from sumprod.report.oddities import oddities
from sumprod.report.page import Section, page
from sumprod.report.predictions import predictions
from sumprod.report.reading import reading
from sumprod.report.relations import relations
from sumprod.report.subject import Subject, read_subject
from sumprod.table.stream import is_path
from sumprod.table.write import refuse_overwriting


def write_report(model: Any, table: Any, path: str | os.PathLike[str]) -> None:
    """Write one self-contained HTML page on what a fitted model finds in a table, or in a file.

    A large table is sampled, and of a wide one only some columns are drawn; the page says so.
    If writing fails, a file that was at `path` stays as it was.
    """
    model, output = fitted(model), Path(path).expanduser()
    source = Path(getattr(table, "path", table)).expanduser() if is_path(table) else None
    _check_output(output, source)
    library()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SumprodWarning)
        subject = read_subject(model, table)
        sections = _sections(subject)
    distinct = {str(own.message): own.category for own in caught}
    for message, category in distinct.items():
        warnings.warn(message, category, stacklevel=2)
    notes = [f"Note: {text}" for text, kind in distinct.items() if kind is SumprodWarning]
    title = f"What the model found in {source.name if source else 'the table'}"
    text = page(title, _facts(subject), sections, notes)
    with replacing(output) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _check_output(output: Path, source: Path | None) -> None:
    """Insisting on .html keeps a slip from overwriting a model or a table."""
    is_device = output.exists() and not (output.is_file() or output.is_dir())
    if output.is_dir() or not (is_device or output.suffix.lower() in (".html", ".htm")):
        raise SumprodError(
            f"Cannot write a report to {str(output)!r}. Name a file ending in .html."
        )
    if not output.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(output.parent))
    if source is not None and source.exists():
        refuse_overwriting(output, source)


def _sections(subject: Subject) -> list[Section]:
    if np.isnan(subject.cells[:, : subject.model._coding.n_modelled]).all():
        raise SumprodError("Every cell of the model's columns is empty. Check the table.")
    if is_supervised(subject.model):
        return [reading(subject), *predictions(subject)]
    parts = reading, agreement, relations, grouping, oddities
    return [*(part(subject) for part in parts), effort(subject.model)]


def _facts(subject: Subject) -> str:
    rows, model = counted(subject.n_rows, "row"), subject.model
    if len(subject.rows) < subject.n_rows:
        rows += f", of which this page uses {len(subject.rows):,} taken at random"
    return f"{rows} · {type(model).__name__} · sumprod {sumprod.__version__}"
