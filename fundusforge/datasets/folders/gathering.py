"""Gathering what a folder's masks, graphs and tables say of each ID. Truth and predictions share this."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.folders.contents import (
    USUAL_PARTS,
    Contents,
    children,
    passed_over,
    pictures_in,
    some,
)
from fundusforge.datasets.folders.pairing import Pairing
from fundusforge.datasets.formats import records
from fundusforge.datasets.formats.grades import GRADE_COLUMNS, grade_headings, read_grades
from fundusforge.datasets.formats.masks.codes import IDRID_LESIONS, Codes
from fundusforge.datasets.formats.masks.files import MaskFile, evident_parts, surveyed, values_found
from fundusforge.datasets.formats.pictures import picture_name
from fundusforge.datasets.formats.tables import CsvTable, column_name, read_table
from fundusforge.errors import InputError

MEASURED = re.compile("crae|crve|avr|tortuosity|curvature|density|cdr")
# Columns of `detect`, `measure` and `grade` that are no results.
_REMARKS = re.compile(r"image|confidence|um_per_px|scale|status|note|(.*_)?reasons?")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?(\s?([uµμm]m|px|%|°|deg))?|nan", re.I)
_IDRID_PARTS = {"od": "disc", **{code: f"lesions/{kind}" for code, kind in IDRID_LESIONS.items()}}


class Gathering:
    """The files and rows found so far, by ID, and everything that could not be used.

    Attributes
    ----------
    layers, graphs, known : each ID's mask files by part, its graph file, and its values by table
    faults : ID -> part or table -> why that cannot be read
    unpaired : part or table -> the names of its files or rows that mean no ID
    parts : what the folder sets out to give, though some IDs may lack it
    others, notes : the paths that were not read, and sentences about anything else that was not
    """

    def __init__(self, pairing: Pairing, codes: Codes) -> None:
        self.pairing, self.codes = pairing, codes
        self.layers: dict[str, dict[str, MaskFile]] = defaultdict(dict)
        self.graphs: dict[str, Path] = {}
        self.known: dict[str, dict[str, Any]] = defaultdict(dict)
        self.faults: dict[str, dict[str, str]] = defaultdict(dict)
        self.unpaired: dict[str, list[str]] = defaultdict(list)
        self.parts: set[str] = set()
        self.others: list[Path] = []
        self.notes: list[str] = []
        self._unread: dict[Path, list[str]] = {}  # the columns of each table

    def add_layers(self, held: Contents, wanted: Callable[[str], bool]) -> None:
        """Add a folder's graphs, and those of its masks whose part is wanted."""
        for part, folder in held.layers.items():
            if wanted(part):
                self.add_masks(part, self.pictures(folder))
        for folder in held.masks:
            paths, usual = self.pictures(folder), USUAL_PARTS.get(column_name(folder.name))
            usual = usual if self.codes.truth or held.images else None
            groups: dict[str, Sequence[Path]]
            if usual == "fov" and held.layers:
                groups = {usual: paths}
            else:
                groups = self.grouped(paths, lesions=folder.name.casefold().startswith("lesion"))
                groups = groups or ({usual: paths} if usual else {})
            if fresh := {part: own for part, own in groups.items() if part not in self.parts}:
                for part in filter(wanted, fresh):
                    self.add_masks(part, fresh[part])
            elif groups:
                self.others.append(folder)
            elif paths:
                self.unknown_masks(folder, paths)
        if held.graphs:
            files = children(held.graphs)
            self.others += [path for path in files if path.suffix.lower() != ".json"]
            self.graphs = self.paired_files("graph", [p for p in files if p.suffix.lower() == ".json"])
        self.add_other_half()

    def pictures(self, folder: Path) -> list[Path]:
        """The pictures in a folder. The rest is noted."""
        pictures, rest = pictures_in(folder)
        self.others += rest if not folder.name.casefold().startswith("lesion") else []
        return pictures

    def grouped(self, paths: Sequence[Path], *, lesions: bool = False) -> dict[str, Sequence[Path]]:
        """Masks by the parts that they hold, as far as their names, their codes or their looks tell."""
        named = defaultdict(list)
        for path in paths:
            named[_IDRID_PARTS.get((picture_name(path) or "").casefold().rpartition("_")[2])].append(path)
        if None not in named:
            return {part: own for part, own in named.items() if part}
        if lesions:
            return {part: paths for part in self.codes.parts if part.startswith("lesions/")}
        return dict.fromkeys(evident_parts(paths, self.codes), paths)

    def unknown_masks(self, folder: Path, paths: Sequence[Path]) -> None:
        """Note a folder of masks that could show anything. Lesions, or true classes, make that a fault."""
        is_lesions = folder.name.casefold().startswith("lesion")
        values, has_classes = values_found(paths)
        example = "1=disc,2=cup,255=ignore" if has_classes else "255=disc"
        example = "1=microaneurysm,2=haemorrhage" if is_lesions else example
        cause = (
            f"{folder.name}/ was not read, since what its masks show cannot be told{values}. "
            f"Name the folder after what they show, or declare it, as in {self.codes.option} {example}"
        )
        self.notes.append(cause)
        if is_lesions or (has_classes and self.codes.truth):
            key = "lesions" if is_lesions else "masks"
            for image_id in self.paired_files(key, paths):
                self.faults[image_id][key] = f"{folder.parent}: {cause}"

    def add_masks(self, part: str, paths: Sequence[Path], **options: Any) -> None:
        """Add the files of one part. ``options`` are further fields of `MaskFile`."""
        paired = self.paired_files(part, paths)
        codes = self.codes if options.get("colours") else surveyed(list(paired.values()), part, self.codes)
        self.parts.add(part)
        for image_id, path in paired.items():
            self.layers[image_id][part] = MaskFile(path, codes, **options)

    def add_other_half(self) -> None:
        """Where the masks of the disc or of the cup hold both, let them give both."""
        for part, other in (("disc", "cup"), ("cup", "disc")):
            files = [own[part] for own in self.layers.values() if part in own]
            if files and files[0].codes.usual:
                self.borrow(other, part)

    def borrow(self, part: str, source: str) -> None:
        """Read a part that has no files of its own from those of another."""
        if source in self.parts and part not in self.parts:
            self.parts.add(part)
            for own in self.layers.values():
                own |= {part: own[source]} if source in own else {}

    def paired_files(self, key: str, paths: Sequence[Path]) -> dict[str, Path]:
        """The file of each ID. Two files for one ID are its fault."""
        paired, spare, clashes = self.pairing.files(paths)
        self.unpaired[key] += [path.name for path in spare]
        for image_id, cause in clashes.items():
            self.faults[image_id][key] = cause
        return paired

    def add_tables(self, tables: Mapping[str, Path], asked: Collection[str] = ()) -> None:
        """Add tables of the layout. One that cannot be read is a fault of every ID."""
        for name, path in tables.items():
            try:
                self.add_table(name, read_table(path), asked)
            except InputError as error:
                self.notes.append(str(error))
                for image_id in self.pairing.ids:
                    self.faults[image_id][name] = str(error)

    def add_table(self, name: str, table: CsvTable, asked: Collection[str] = ()) -> None:
        """Add what a table says as the layout's table ``name``."""
        # `measure` and `grade` repeat landmarks beside their own results.
        read = [*records.LANDMARK_COLUMNS]
        if name == "landmarks":
            self.add_rows(name, table, records.read_landmarks)
            promises = {"disc_x": "disc_centre", "fovea_x": "fovea"}
            self.parts.update(part for column, part in promises.items() if column in table.columns)
        elif name == "grades":
            if not (headings := grade_headings(table, asked)):
                table.refuse(None, f"has no column of grades; name one {' or '.join(GRADE_LEVELS)}")
            self.add_rows(name, table, lambda own: read_grades(own, headings, truth=self.codes.truth))
            self.parts.update(f"grades/{GRADE_COLUMNS[column]}" for column in headings.values())
            read += headings
        elif name == "measurements":
            columns = [column for column in unread_columns(table, asked) if _is_numeric(table, column)]
            self.add_rows(name, table, lambda own: records.read_numbers(own, columns))
            read += columns
        elif name == "lesions":
            self.add_rows("lesion_records", table, records.read_lesions)
            read += records.LESION_COLUMNS
        else:
            self.add_rows(name, table, lambda own: records.read_points(own, name))
            self.parts.add(name)
            read += records.POINT_COLUMNS[name]
        unread = self._unread.get(table.path, table.columns)
        self._unread[table.path] = [c for c in unread if c not in read and not _REMARKS.fullmatch(c)]

    def all_notes(self, root: Path) -> list[str]:
        """Sentences about every file, folder and column that was not read, with paths from ``root``."""
        columns = [
            f"columns of {path.name} that were not read, since they mean nothing there: {some(own)}"
            for path, own in self._unread.items()
            if own
        ]
        return [*dict.fromkeys([*passed_over(dict.fromkeys(self.others), root), *self.notes, *columns])]

    def add_rows(self, key: str, table: CsvTable, read: Callable[[CsvTable], Mapping[str, Any]]) -> None:
        """Add the values that ``read`` finds in a table. A bad row is a fault of its image alone."""
        for image_id, value in self.paired_rows(key, table, read).items():
            self.known[image_id][key] = value

    def paired_rows(
        self, key: str, table: CsvTable, read: Callable[[CsvTable], Mapping[str, Any]]
    ) -> dict[str, Any]:
        """What ``read`` finds in a table, by ID."""
        table = replace(table, faults=dict(table.faults))
        paired, spare, clashes = self.pairing.rows(read(table), table.path)
        self.unpaired[key] += spare
        for name, cause in table.faults.items():
            if (image_id := self.pairing.find(name, table.path)) is not None:
                clashes[image_id] = cause
            elif not name:
                self.notes.append(cause)
        for image_id, cause in clashes.items():
            self.faults[image_id][key] = cause
        return {image_id: value for image_id, value in paired.items() if image_id not in clashes}


def unread_columns(table: CsvTable, asked: Collection[str] = ()) -> list[str]:
    """The columns that hold neither landmarks, nor grades, nor remarks of our own."""
    known = {*records.LANDMARK_COLUMNS, *grade_headings(table, asked)}
    return [column for column in table.columns if column not in known and not _REMARKS.fullmatch(column)]


def _is_numeric(table: CsvTable, column: str) -> bool:
    cells = list(filter(None, table.text(column)))
    named = MEASURED.search(column) and any(re.search(r"\d", cell) for cell in cells)
    return bool(named or not cells or any(map(_NUMBER.fullmatch, cells)))
