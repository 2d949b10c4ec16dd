"""Reading truth from the folder layout. HRF, DRIVE and FIVES follow it too, under other folder names."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.datasets.folders.file_dataset import Entry
from fundusforge.datasets.folders.pairing import Pairing, children, pictures_in
from fundusforge.datasets.formats import records
from fundusforge.datasets.formats.pictures import picture_name
from fundusforge.datasets.formats.tables import Table, column_name, read_table
from fundusforge.datasets.types import LAYERS, Truth
from fundusforge.errors import InputError

Value = TypeVar("Value")

IMAGE_FOLDERS = ("images", "original")
MASK_FOLDERS = {name: (name,) for name in LAYERS} | {
    "vessels": ("vessels", "manual1", "1st_manual", "ground truth"),
    "second_observer": ("second_observer", "2nd_manual"),
    "fov": ("fov", "mask"),
}
PREDICTION_TABLES = ("landmarks", "measurements", *records.POINT_COLUMNS)
_REMARKS = ("confidence", "um_per_px", "scale", "status", "note")  # of `detect` and `measure`: no results
_DISC_TABLE = "optic_disk_centers.csv"
IDRID_LESIONS = {"ma": "microaneurysm", "he": "haemorrhage", "ex": "hard_exudate", "se": "soft_exudate"}


def is_layout(folder: Path) -> bool:
    """Whether a folder has the layout's photographs, or its truth alone."""
    held = children(folder)
    return any(name in held for name in (*IMAGE_FOLDERS, "images.csv", "vessels", "artery_vein", "disc"))


def layout_entries(folder: Path) -> list[Entry]:
    """One entry for each photograph in a folder of the layout."""
    held = children(folder)
    masks = {
        name: held[alias] for name, aliases in MASK_FOLDERS.items() for alias in aliases if alias in held
    }
    images = _images(held, masks)
    pairing = Pairing(list(images))
    layers = {name: pairing.files(pictures_in(path))[0] for name, path in masks.items()}
    lesions = {kind: pairing.files(pictures_in(path))[0] for kind, path in lesion_folders(held).items()}
    graphs = pairing.files(sorted(held["graphs"].glob("*.json")))[0] if "graphs" in held else {}
    tables = tables_in(held, (*PREDICTION_TABLES, "lesions"))
    known = {
        "lesion_records" if name == "lesions" else name: by_id(read_part(name, table), pairing, table.path)
        for name, table in tables.items()
    }
    facts = _facts(held, pairing)
    return [
        Entry(
            image_id,
            image,
            _of(image_id, layers),
            _of(image_id, lesions),
            graphs.get(image_id),
            Truth(**_of(image_id, known)),
            **_of(image_id, facts),
        )
        for image_id, image in images.items()
    ]


def read_part(name: str, table: Table) -> Mapping[str, Any]:
    """What the table ``name`` of the layout says of each image that it names."""
    if name == "landmarks":
        return records.read_landmarks(table)
    if name == "measurements":
        return records.read_numbers(table, _numeric_columns(table))
    return records.read_lesions(table) if name == "lesions" else records.read_points(table, name)


def tables_in(held: Mapping[str, Path], names: Sequence[str]) -> dict[str, Table]:
    """Those of the named tables that a folder holds."""
    return {name: read_table(held[f"{name}.csv"]) for name in names if f"{name}.csv" in held}


def lesion_folders(held: Mapping[str, Path]) -> dict[str, Path]:
    """The folder of each kind of lesion, among what a folder holds."""
    kinds = children(held["lesions"]) if "lesions" in held and held["lesions"].is_dir() else {}
    return {_lesion_kind(kind): path for kind, path in kinds.items() if path.is_dir()}


def by_id(named: Mapping[str, Value], pairing: Pairing, source: Path) -> dict[str, Value]:
    """A table's values under the IDs that its names mean. Names that mean none are left out."""
    names: dict[str, str] = {}
    for name in named:
        image_id = pairing.find(name, source)
        if image_id is not None and names.setdefault(image_id, name) != name:
            raise InputError(
                f"{source}: ambiguous pairing: {names[image_id]} and {name} both mean {image_id}"
            )
    return {image_id: named[name] for image_id, name in names.items()}


def _lesion_kind(folder_name: str) -> str:
    """Our name for a kind, which may be given in the plural, in American spelling or by IDRiD's code."""
    name = column_name(folder_name)
    singular = name.removesuffix("s").replace("hemorrhage", "haemorrhage")
    return singular if singular in LESION_KINDS else IDRID_LESIONS.get(name, name)


def _numeric_columns(table: Table) -> list[str]:
    """The columns with a number in them; the others hold remarks."""
    number = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?|nan|", re.IGNORECASE)
    cells = {column: list(filter(None, table.text(column))) for column in table.columns}
    numeric = [column for column, own in cells.items() if not own or any(map(number.fullmatch, own))]
    return [column for column in numeric if column not in {*records.LANDMARK_COLUMNS, *_REMARKS}]


def _images(held: Mapping[str, Path], masks: Mapping[str, Path]) -> dict[str, Path | None]:
    """Each ID with its photograph. A folder of truth alone takes its IDs from images.csv or its masks."""
    folder = next((held[name] for name in IMAGE_FOLDERS if name in held), None)
    if folder is None and "images.csv" in held:
        return dict.fromkeys(read_table(held["images.csv"]).text("image"))
    paths = pictures_in(folder or next(iter(masks.values())))
    paired = Pairing([picture_name(path) or "" for path in paths]).files(paths)[0]
    return {image_id: path if folder else None for image_id, path in paired.items()}


def _facts(held: Mapping[str, Path], pairing: Pairing) -> dict[str, dict[str, Any]]:
    """Field of `Entry` -> ID -> value, from images.csv and HRF's table of discs."""
    facts: dict[str, dict[str, Any]] = {"shape": {}, "um_per_px": {}, "population": {}, "disc_marks": {}}
    if "images.csv" in held:
        table = read_table(held["images.csv"])
        rows = zip(
            table.numbers(("height_px", "width_px", "um_per_px")).tolist(),
            table.text("population"),
            strict=True,
        )
        for image_id, ((height, width, scale), population) in by_id(
            records.by_name(table, rows), pairing, table.path
        ).items():
            facts["shape"][image_id] = (int(height), int(width)) if height > 0 and width > 0 else None
            facts["um_per_px"][image_id] = scale if scale > 0 else None
            facts["population"][image_id] = population or None
    if _DISC_TABLE in held:
        table = read_table(held[_DISC_TABLE])
        table.require("a_x", "a_y", "a_diameter")
        discs = table.numbers([f"{who}_{c}" for who in "ab" for c in ("x", "y", "diameter")]).reshape(
            -1, 2, 3
        )
        for image_id, marks in by_id(records.by_name(table, discs), pairing, table.path).items():
            facts["disc_marks"][image_id] = tuple(mark for mark in marks if math.isfinite(sum(mark)))
    return facts


def _of(image_id: str, parts: Mapping[str, Mapping[str, Value]]) -> dict[str, Any]:
    return {name: values[image_id] for name, values in parts.items() if image_id in values}
