"""CSV files, read as people and spreadsheets save them, and written so that text stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from fundusforge.datasets.arguments import StrPath
from fundusforge.datasets.formats.outputs import new_file
from fundusforge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Row = Mapping[str, object]

ID_COLUMNS = (
    *("image", "image_id", "image_no", "image_name", "imgname", "img_name", "imagename", "id_code"),
    *("id", "name", "file", "filename", "file_name", "img", "image_path", "path"),
)
MAX_TABLE_BYTES, MAX_TABLE_CELLS = 2**30, 2**27
_ALIASES = {"x_coordinate": "x", "y_coordinate": "y"}  # IDRiD's headings
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50  # how far down a header is looked for
_NO_VALUE = frozenset(("", "-", "nan", "na", "n/a", "none", "null", "#n/a", "#div/0!", "#value!", "#num!"))
# Each unit's quantity and size. A column's name ends in its unit; points are in pixels, and ratios have none.
_UNITS = {
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "micron", "microns"), ("length", 1)),
    **dict.fromkeys(("px", "pixel", "pixels", "x", "y", "radius", "diameter"), ("pixels", 1)),
    **dict.fromkeys(("deg", "degrees", "°"), ("angle", 1)),
    **{"mm": ("length", 1000), "%": ("ratio", 0.01)},
}
_WITH_UNIT = re.compile(r"(.*\d)\s*([^\W\d]+|[%°])")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d*)?") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[-+]?[\d.,]*\{mark}\d+([eE][-+]?\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class CsvTable:
    """A CSV file's text, indexed by line. Column names are lower case, with ``_`` between words.

    The column of IDs is called ``image``. ``decimal_mark`` is None if no number in the file shows it.
    ``faults`` gathers why rows cannot be used, by their names: whoever reads a table must look at it last.
    """

    path: Path
    cells: "pd.DataFrame"
    separator: str
    decimal_mark: str | None
    id_heading: str
    faults: dict[str, str]

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self.cells.columns.tolist()

    def require(self, *columns: str) -> None:
        """Refuse a table that lacks one of these columns."""
        if missing := [column for column in columns if column not in self.columns]:
            found = ", ".join(self.columns)
            raise InputError(f"{self.path}: has no column {missing[0]}; its columns are {found}")

    def text(self, column: str) -> list[str]:
        """A column's cells, which are empty if the table lacks it."""
        return self.cells[column].tolist() if column in self.columns else [""] * len(self.cells)

    def numbers(self, columns: Sequence[str]) -> np.ndarray:
        """(rows, columns) values; NaN where a cell is empty or absent."""
        values = np.full((len(self.cells), len(columns)), np.nan)
        for place, column in enumerate(columns):
            for row, cell in enumerate(self.text(column)):
                try:
                    values[row, place] = self._number(cell, column)
                except ValueError as error:
                    self.refuse(row, f"{column} is {cell!r}, which {error}")
        return np.where(np.isfinite(values), values, np.nan)

    def refuse(self, row: int | None, cause: str) -> None:
        """Record why a row cannot be used; or, without a row, refuse the whole table."""
        if row is None:
            raise InputError(f"{self.path}: {cause}")
        self.faults.setdefault(
            self.cells["image"].iat[row], f"{self.path}, line {self.cells.index[row]}: {cause}"
        )

    def check(self) -> None:
        """Refuse the table if any of its rows could not be used."""
        for cause in self.faults.values():
            raise InputError(cause)

    def _number(self, cell: str, column: str) -> float:
        if cell.casefold() in _NO_VALUE:
            return math.nan
        if (match := _WITH_UNIT.fullmatch(cell.casefold())) and match[2] in _UNITS:
            quantity, size = _UNITS[match[2]]
            own = _UNITS.get(column.rpartition("_")[2], ("ratio", 1))
            if "_per_" in column:
                own = ("length" if column == "um_per_px" else "rate", 1)
            if quantity != own[0]:
                raise ValueError("is not in the unit that ends the column's name, such as _um or _px")
            return self._number(match[1], column) * size / own[1]
        text = re.sub(r"(?<=\d)[\s'](?=\d{3}\b)", "", cell).replace("\N{MINUS SIGN}", "-")
        grouping = "." if self.decimal_mark == "," else ","
        if _GROUPED[grouping].fullmatch(text):
            if self.decimal_mark is None and self.separator != ";":  # semicolons go with decimal commas
                raise ValueError("could be a decimal or thousands; write it with a point")
            text = text.replace(grouping, "") if self.decimal_mark else text
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise ValueError("is not a number") from None


def column_name(text: str) -> str:
    """A heading in the form that `CsvTable` uses: ``Disc X`` becomes ``disc_x``."""
    return re.sub(r"[\W_]+", "_", text.casefold().replace("\N{GREEK SMALL LETTER MU}", "u")).strip("_")


def read_table(path: StrPath) -> CsvTable:
    """Find a CSV file's header, separator and decimal mark."""
    path = Path(path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_TABLE_BYTES:,} bytes for a table")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    line, separator, id_heading, columns = _find_header(path, text)
    if repeated := [name for name in columns if name and columns.count(name) > 1]:
        raise InputError(f"{path}, line {line}: the column {repeated[0]} appears twice")
    grid = _grid(path, text, separator).iloc[line:]
    grid = grid[(grid != "").any(axis=1)]
    cells = grid.iloc[:, : len(columns)].set_axis(columns, axis=1).drop(columns="", errors="ignore")
    cells["image"] = [n[1:] if n.startswith("'") and _FORMULA.match(n) else n for n in cells["image"]]
    table = CsvTable(
        path, cells, separator, _decimal_mark(cells.drop(columns="image").to_numpy().flat), id_heading, {}
    )
    for row in np.flatnonzero((grid.iloc[:, len(columns) :] != "").any(axis=1)).tolist():
        table.refuse(row, "more cells than the header has. With decimal commas, separate cells by semicolons")
    for row in np.flatnonzero(cells["image"] == "").tolist():
        table.refuse(row, "the row names no image")
    return table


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


def _grid(path: Path, text: str, separator: str) -> "pd.DataFrame":
    """The cells of every line, indexed from 1. Short lines are filled up."""
    import pandas as pd

    counts = [line.count(separator) + 1 for line in text.split("\n")]
    if max(counts) * len(counts) > MAX_TABLE_CELLS:
        raise InputError(f"{path}: has more than the limit of {MAX_TABLE_CELLS:,} cells")
    shape = {"names": range(max(counts) + 1), "skip_blank_lines": False, "skipinitialspace": True}
    try:
        grid = pd.read_csv(io.StringIO(text), sep=separator, dtype=object, na_filter=False, **shape)  # type: ignore[call-overload]
    except ValueError as error:
        raise InputError(f"{path}: is not CSV: {error}") from error
    return grid.map(str.strip).set_axis(range(1, len(grid) + 1))


def _find_header(path: Path, text: str) -> tuple[int, str, str, list[str]]:
    """The widest of the first rows that name a column of IDs, or leave the first one bare as pandas does."""
    found, top = [], text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            for line, cells in enumerate(csv.reader(top, delimiter=separator, skipinitialspace=True), 1):
                names = [_ALIASES.get(name, name) for name in map(column_name, cells)]
                named = [names.index(name) for name in ID_COLUMNS if name in names]
                bare = line == 1 and len(names) > 1 and not names[0] and all(names[1:])
                if (named and sum(map(bool, names)) > 1) or bare:
                    place = named[0] if named else 0
                    heading, names[place] = names[place], "image"
                    found.append((bool(named), sum(map(bool, names)), -line, separator, heading, names))
    if not found:
        raise InputError(f"{path}: found no header with an 'image' column. Is it a CSV file, in UTF-8?")
    *_, negated_line, separator, heading, columns = max(found)
    return -negated_line, separator, heading, columns


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first number that can be read in only one way."""
    marked = ((cell, mark) for cell in cells for mark in ".," if mark in cell)
    return next(
        (m for cell, m in marked if _DECIMAL[m].fullmatch(cell) and not _GROUPED[m].fullmatch(cell)), None
    )
