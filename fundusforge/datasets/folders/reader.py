"""Reading photographs and truth from the folder layout, which most public databases follow too."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.folders.contents import DISC_TABLE, PREDICTION_TABLES, Contents, some
from fundusforge.datasets.folders.file_dataset import FileDataset, SampleFiles
from fundusforge.datasets.folders.gathering import Gathering
from fundusforge.datasets.folders.pairing import Pairing
from fundusforge.datasets.formats.grades import grade_headings
from fundusforge.datasets.formats.masks.codes import Codes
from fundusforge.datasets.formats.pictures import picture_name, without_picture_suffix
from fundusforge.datasets.formats.records import by_name
from fundusforge.datasets.formats.tables import CsvTable, read_table
from fundusforge.datasets.types import Truth
from fundusforge.errors import InputError

_NO_TRUTH = re.compile("submission|predict", re.IGNORECASE)  # in the name of a table


def read_folder(held: Contents, codes: Codes) -> FileDataset:
    """One entry for each photograph in a folder, or for each name in its truth if it has no photographs.

    Truth that cannot be read is a fault of its entries, so that their photographs can still be used.
    """
    listing = Gathering(Pairing([]), codes)
    images = _images(held, listing)
    found = Gathering(Pairing(list(images)), codes)
    found.others = held.others + listing.others + (held.pictures if held.images else [])
    found.add_layers(held, lambda _: True)
    found.borrow("vessels", "artery_vein")
    # A table beside plain photographs is more likely the output of `detect` than their truth.
    is_layout = bool(held.is_layout or found.parts)
    tables = {
        n: path for n, path in held.tables.items() if is_layout and n in (*PREDICTION_TABLES, "lesions")
    }
    found.add_tables(tables)
    facts = _facts(held, found)
    read = {*tables.values(), *(held.tables.get(name) for name in ("images", DISC_TABLE, "run"))}
    for path in [path for path in (*held.tables.values(), *held.loose_tables) if path not in read]:
        if "grades" in tables or not _add_grades(path, found):
            found.others.append(path)
    _refuse_misnamed(held.folder, found)
    entries = tuple(
        SampleFiles(
            image_id,
            image,
            found.layers[image_id],
            found.graphs.get(image_id),
            Truth(**found.known[image_id]),
            fault=next(iter(found.faults[image_id].values()), ""),
            **facts.get(image_id, {}),
        )
        for image_id, image in images.items()
    )
    notes = found.all_notes(held.folder)
    if spare := list(dict.fromkeys(name for names in found.unpaired.values() for name in names)):
        notes.append(f"truth that pairs with no photograph, and is left out: {some(spare)}")
    files = (*held.tables.values(), *held.loose_tables)
    return FileDataset("folder", entries, files, tuple(f"{held.folder}: {note}" for note in notes))


def true_grades(path: Path) -> CsvTable | None:
    """The table in a file, if it holds grades and is not plainly an algorithm's."""
    with suppress(InputError):
        table = read_table(path)
        columns = set(grade_headings(table).values())
        if columns and columns <= GRADE_LEVELS.keys() and not _NO_TRUTH.search(path.name):
            return table
    return None


def _add_grades(path: Path, found: Gathering) -> bool:
    """Add a table of any name if it holds grades. Two tables must agree."""
    if (table := true_grades(path)) is None:
        return False
    before = {image_id: own.get("grades", {}) for image_id, own in found.known.items()}
    found.add_table("grades", table)
    for image_id, earlier in before.items():
        later = found.known[image_id].get("grades", {})
        found.known[image_id]["grades"] = earlier | later
        if later | earlier != earlier | later:
            found.faults[image_id]["grades"] = (
                f"{path}: grades {image_id} otherwise than another table beside it"
            )
    return True


def _images(held: Contents, listing: Gathering) -> dict[str, Path | None]:
    """Each ID with its photograph. A folder of truth alone takes its IDs from a table or from its masks."""
    paths = listing.pictures(held.images) if held.images else held.pictures
    if not paths and not held.images:
        if "images" in held.tables:
            return dict.fromkeys(filter(None, read_table(held.tables["images"]).text("image")))
        if held.layers:
            return dict.fromkeys(_named(listing.pictures(next(iter(held.layers.values())))))
        tables = filter(None, map(true_grades, (*held.tables.values(), *held.loose_tables)))
        return {
            without_picture_suffix(name): None for table in tables for name in table.text("image") if name
        }
    return dict(_named(paths))


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        name = picture_name(path) or ""
        if (first := named.setdefault(name, path)) not in (
            path,
            path.with_suffix(""),
        ):  # a .gz, and what it held
            raise InputError(f"{first} and {path} would both have the ID {name}")
    return named


def _facts(held: Contents, found: Gathering) -> dict[str, dict[str, Any]]:
    """ID -> fields of `SampleFiles`, from images.csv and HRF's table of discs."""
    facts: dict[str, dict[str, Any]] = {}
    for name, read in (("images", _sizes), (DISC_TABLE, _disc_marks)):
        if name in held.tables:
            for image_id, fields in found.paired_rows(name, read_table(held.tables[name]), read).items():
                facts.setdefault(image_id, {}).update(fields)
    return facts


def _sizes(table: CsvTable) -> dict[str, dict[str, Any]]:
    numbers = table.numbers(("height_px", "width_px", "um_per_px")).tolist()
    rows = (
        {
            "shape": (int(height), int(width)) if height > 0 and width > 0 else None,
            "um_per_px": scale if scale > 0 else None,
            "population": population or None,
        }
        for (height, width, scale), population in zip(numbers, table.text("population"), strict=True)
    )
    return by_name(table, rows)


def _disc_marks(table: CsvTable) -> dict[str, dict[str, Any]]:
    table.require("a_x", "a_y", "a_diameter")
    discs = table.numbers([f"{who}_{c}" for who in "ab" for c in ("x", "y", "diameter")]).reshape(-1, 2, 3)
    marks = (tuple(tuple(mark) for mark in both if math.isfinite(sum(mark))) for both in discs.tolist())
    return by_name(table, ({"disc_marks": own} for own in marks))


def _refuse_misnamed(folder: Path, found: Gathering) -> None:
    """Truth without a photograph is a fault of the photographs that lack it, if it looks like theirs."""
    for key, spare in found.unpaired.items():
        if not spare or key in ("images", DISC_TABLE):
            continue
        given = {i for i in found.pairing.ids if key in found.layers[i] or key in found.known[i]}
        given |= found.graphs.keys() if key == "graph" else set()
        numbers, beginnings = (
            set(map(_numbers, spare)) - {()},
            {word for name in spare for word in _words(name)},
        )
        for image_id in set(found.pairing.ids) - given:
            alike = _numbers(image_id) in numbers or image_id.casefold() in beginnings
            if alike or (not given and key != "lesion_records" and not key.startswith("lesions/")):
                found.faults[image_id].setdefault(
                    key,
                    f"{folder}: {image_id} has no true {key}, while {some(spare)} cannot be paired with any "
                    "photograph. Give truth the name of its photograph, or remove it",
                )


def _numbers(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", without_picture_suffix(name))))


def _words(name: str) -> set[str]:
    """A name's beginnings and endings, as far as each mark between its words."""
    name = without_picture_suffix(name).casefold()
    return {
        part for mark in re.finditer(r"[\W_]", name) for part in (name[: mark.start()], name[mark.end() :])
    }
