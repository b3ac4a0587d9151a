"""One or more text files as one table, whose column types are decided over all of their rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import batching
from sumprod.table.delimited import TextFile
from sumprod.table.folder import require_same_names
from sumprod.table.grid import name_columns
from sumprod.table.options import Options
from sumprod.table.scan import IrregularError
from sumprod.table.schema import Name
from sumprod.table.typed import typed_table
from sumprod.table.witnesses import Witnesses


class TextFiles:
    """`survey` reads every row once; `chunks` then reads each part below the witnesses."""

    names: list[Name]

    def __init__(self, paths: Sequence[Path], labels: Sequence[str], options: Options) -> None:
        self._paths, self._labels, self._options = paths, labels, options
        self._files: list[TextFile] = []
        self._positions: dict[int, dict[Name, int]] = {}

    def _open(self, part: int) -> TextFile:
        if part == len(self._files):
            options = self._options
            if part and self._files[0].layout.header:  # A short file may not show that it has one.
                options = options._replace(header=True)
            is_part = len(self._paths) > 1
            self._files.append(TextFile(self._paths[part], self._labels[part], options, is_part))
        return self._files[part]

    def _named(self, part: int, columns: Sequence[np.ndarray]) -> dict[Name, np.ndarray]:
        file = self._files[part]
        self._positions[part] = positions = name_columns(file.name, file.layout, columns)
        require_same_names(self._paths[0], self._positions[0], self._paths[part], positions)
        return {name: columns[position] for name, position in positions.items()}

    def _typed(self, raw: Mapping[Name, np.ndarray]) -> pd.DataFrame:
        return typed_table(raw, self._options, self._separators, self._decimal)

    def _settle(self) -> None:
        decimals = {file.decimal for file in self._files} - {None}
        self._decimal = decimals.pop() if len(decimals) == 1 else None
        self._separators = {file.separator for file in self._files}
        self.names = list(self._positions[0])
        for file in self._files:
            file.report()

    def whole(self) -> pd.DataFrame:
        """Return a single file's table, in one pass."""
        (columns,) = self._open(0).first_pass(list, None)
        raw = self._named(0, columns)
        self._settle()
        return self._typed(raw)

    def survey(self) -> int:
        """Find the witnesses and every fault, and return the number of rows."""
        n_rows, mixed = self._survey_once()
        while mixed:
            for part, file in enumerate(self._files):
                file.keep_text([self._positions[part][name] for name in mixed])
            n_rows, mixed = self._survey_once()
        self._settle()
        self._empty = self._below_witnesses({n: c[:0] for n, c in self._witnesses.items()})
        return n_rows

    def _survey_once(self) -> tuple[int, set[Name]]:
        """Return the number of rows, and the columns that were converted in some files only."""
        found: dict[Name, Witnesses] = {}
        n_rows, mixed = 0, set()
        for part in range(len(self._paths)):
            n_own, columns = self._open(part).first_pass(self._gather, batching.CHUNK_CELLS)
            for name, cells in self._named(part, columns).items():
                if not n_rows:  # Files without rows have no say.
                    found[name] = Witnesses(self._options.missing, cells.dtype)
                if found[name].dtype == cells.dtype:
                    found[name].add(cells)
                elif n_own:
                    mixed.add(name)
            n_rows += n_own
        self._witnesses = {name: found[name].cells for name in self._positions[0]}
        return n_rows, mixed

    def _gather(self, chunks: Iterable[list[np.ndarray]]) -> tuple[int, list[np.ndarray]]:
        found: list[Witnesses] = []
        n_rows = 0
        for columns in chunks:
            found = found or [Witnesses(self._options.missing, cells.dtype) for cells in columns]
            for own, cells in zip(found, columns, strict=True):
                own.add(cells)
            n_rows += len(columns[0])
        return n_rows, [own.cells for own in found]

    def _below_witnesses(self, raw: Mapping[Name, np.ndarray]) -> pd.DataFrame:
        height, columns = max(map(len, self._witnesses.values())), {}
        for name, above in self._witnesses.items():
            # Repeating the last witness levels the columns, and adds no trait.
            rows = np.minimum(np.arange(height), len(above) - 1)
            columns[name] = np.concatenate([above[rows], raw[name]])
        return self._typed(columns).iloc[height:]

    def chunks(self, n_cells: int) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield each file's number and its rows, about `n_cells` at a time."""
        yield 0, self._empty
        for part, file in enumerate(self._files):
            try:
                for columns in filter(lambda columns: len(columns[0]), file.chunks(n_cells)):
                    raw = {name: columns[i] for name, i in self._positions[part].items()}
                    chunk = self._below_witnesses(raw)
                    if not chunk.dtypes.equals(self._empty.dtypes):
                        raise IrregularError
                    yield part, chunk
            except IrregularError:
                raise SumprodError(
                    f"{file.name} changed while it was read, or spells its dates in too many "
                    "ways. Open it again, or write dates as YYYY-MM-DD."
                ) from None
