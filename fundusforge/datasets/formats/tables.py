"""CSV files, read as people and spreadsheets save them, and written so that text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from fundusforge.datasets.formats.outputs import new_file
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.errors import InputError

Row = Mapping[str, object]

ID_COLUMNS = ("image", "image_id", "image_no", "image_name", "id", "name", "file", "filename", "file_name")
MAX_TABLE_BYTES = 2**30
_ALIASES = {"x_coordinate": "x", "y_coordinate": "y"}  # IDRiD's headings
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50  # how far down a header is looked for
_NO_VALUE = frozenset(("", "-", "nan", "na", "n/a", "none", "null", "#n/a", "#div/0!", "#value!", "#num!"))
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d*)?") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[-+]?[\d.,]*\{mark}\d+([eE][-+]?\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class Record:
    """One row of a table: its line in the file, and its cells by column."""

    line: int
    cells: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """A CSV file whose rows are read on demand. Column names are lower case, with ``_`` between words.

    The column of IDs is called ``image``. ``decimal_mark`` is None if no number in the file shows it.
    """

    path: Path
    columns: tuple[str, ...]
    separator: str
    header_line: int
    decimal_mark: str | None

    def __iter__(self) -> Iterator[Record]:
        for line, cells in _rows(self.path, self.separator):
            if line <= self.header_line or not any(cells):
                continue
            if any(cells[len(self.columns) :]):
                raise InputError(
                    f"{self.path}, line {line}: more cells than the header has. "
                    "With decimal commas, separate the cells by semicolons"
                )
            yield Record(line, dict(zip(self.columns, cells, strict=False)))

    def require(self, *columns: str) -> None:
        """Refuse a table that lacks one of these columns."""
        if missing := [column for column in columns if column not in self.columns]:
            found = ", ".join(filter(None, self.columns))
            raise InputError(f"{self.path}: has no column {missing[0]}; its columns are {found}")

    def name(self, record: Record) -> str:
        """The row's ID or file name."""
        text = record.cells.get("image", "")
        if not text:
            raise InputError(f"{self.path}, line {record.line}: the row names no image")
        return text[1:] if text.startswith("'") and _FORMULA.match(text) else text

    def number(self, record: Record, column: str) -> float:
        """A cell's value; NaN if it is empty or absent."""
        cell = record.cells.get(column, "")
        if cell.casefold() in _NO_VALUE:
            return math.nan
        where = f"{self.path}, line {record.line}: {column} is {cell!r}"
        text = re.sub(r"(?<=\d)[\s'](?=\d{3}\b)", "", cell).replace("\N{MINUS SIGN}", "-")
        grouping = "." if self.decimal_mark == "," else ","
        if _GROUPED[grouping].fullmatch(text):
            if self.decimal_mark is None and self.separator != ";":  # semicolons go with decimal commas
                raise InputError(f"{where}, which could be a decimal or thousands; write it with a point")
            text = text.replace(grouping, "") if self.decimal_mark else text
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            raise InputError(f"{where}, which is not a number") from None
        return value if math.isfinite(value) else math.nan


def column_name(text: str) -> str:
    """A heading in the form that `Table` uses: ``Disc X`` becomes ``disc_x``."""
    return re.sub(r"[\W_]+", "_", text.casefold().replace("\N{GREEK SMALL LETTER MU}", "u")).strip("_")


def read_table(path: StrPath) -> Table:
    """Find a CSV file's header, separator and decimal mark."""
    path = Path(path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_TABLE_BYTES:,} bytes for a table")
    line, separator, columns = _find_header(path)
    if repeated := [name for name in columns if name and columns.count(name) > 1]:
        raise InputError(f"{path}, line {line}: the column {repeated[0]} appears twice")
    return Table(path, columns, separator, line, _decimal_mark(path, separator, line, columns.index("image")))


def write_table(
    path: StrPath, rows: Iterable[Row], columns: Sequence[str] | None = None, *, overwrite: bool = False
) -> None:
    """Write rows as CSV. Without ``columns`` they are gathered from all the rows, in order of appearance."""
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(column for row in rows for column in row))
    with table_writer(path, columns, overwrite=overwrite) as writer:
        writer.write(rows)


@dataclass(frozen=True)
class TableWriter:
    """Adds rows to an open CSV file. None and NaN become empty cells; floats keep every digit."""

    file: TextIO
    columns: Sequence[str]

    def write(self, rows: Iterable[Row]) -> None:
        """Add rows, each a mapping from column to value."""
        csv.writer(self.file).writerows([_cell(row.get(column)) for column in self.columns] for row in rows)


@contextmanager
def table_writer(path: StrPath, columns: Sequence[str], *, overwrite: bool = False) -> Iterator[TableWriter]:
    """Open a CSV file for rows that come a few at a time. It takes its name only once complete."""
    with (
        new_file(Path(path), overwrite=overwrite) as partial,
        partial.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = TableWriter(file, columns)
        writer.write([{column: column for column in columns}])
        yield writer


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value  # a spreadsheet would run it
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value))
    return value


def _rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield reader.line_num, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: is not CSV: {error}") from error


def _find_header(path: Path) -> tuple[int, str, tuple[str, ...]]:
    """The widest of the first rows that name a column of IDs, or leave the first one bare as pandas does."""
    found = []
    for separator in _SEPARATORS:
        for line, cells in islice(_rows(path, separator), _TITLE_ROWS):
            names = [_ALIASES.get(name, name) for name in map(column_name, cells)]
            named = [names.index(name) for name in ID_COLUMNS if name in names]
            bare = line == 1 and len(names) > 1 and not names[0] and all(names[1:])
            if (named and sum(map(bool, names)) > 1) or bare:
                names[named[0] if named else 0] = "image"
                found.append((bool(named), sum(map(bool, names)), -line, separator, tuple(names)))
    if not found:
        raise InputError(f"{path}: found no header with an 'image' column. Is it a CSV file, in UTF-8?")
    *_, negated_line, separator, columns = max(found)
    return -negated_line, separator, columns


def _decimal_mark(path: Path, separator: str, header_line: int, id_column: int) -> str | None:
    """The mark of the first number that can be read in only one way."""
    for line, cells in _rows(path, separator):
        for column, cell in enumerate(cells if line > header_line else ()):
            for mark in ".,":
                grouped = _GROUPED[mark].fullmatch(cell)
                if column != id_column and _DECIMAL[mark].fullmatch(cell) and not grouped:
                    return mark
    return None
