"""What the things in a folder are, by their names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.datasets.formats.masks.codes import class_name
from fundusforge.datasets.formats.pictures import picture_name
from fundusforge.datasets.formats.records import POINT_COLUMNS
from fundusforge.datasets.formats.tables import column_name
from fundusforge.datasets.types import LAYERS

PREDICTION_TABLES = ("landmarks", "measurements", *POINT_COLUMNS, "grades")
TABLE_SUFFIXES = (".csv", ".tsv")
DISC_TABLE = "optic_disk_centers"  # HRF's

_TABLES = (*PREDICTION_TABLES, "lesions", "images", "run", DISC_TABLE)
_IMAGE_FOLDERS = r"images?|original|photos|photographs"
# Other names for a layer's folder, among them those of HRF, DRIVE and RITE.
_LAYER_FOLDERS = {
    "vessels": r"(blood_)?vessels?(_masks?)?|manual1|1st_manual",
    "artery_vein": r"arter(y|ies)_?veins?|a_?v",
    "disc": r"(optic_)?dis[ck]s?(_masks?)?|od",
    "cup": r"(optic_)?cups?(_masks?)?|oc",
    "fov": r"fov(_masks?)?",
    "second_observer": r"2nd_manual",
}
# Folders of masks whose name leaves open what they show, and what databases mean by two of those names.
_MASK_FOLDERS = r"masks?|labels?|gt|ground_?truths?|annotations?|segmentations?|(optic_)?dis[ck]_cup(_masks)?"
USUAL_PARTS = {"mask": "fov", "ground_truth": "vessels"}
_UNREMARKABLE = re.compile(r"(readme|licen[cs]e|citation|notice).*|thumbs\.db|desktop\.ini|dicomdir|ids\.csv")
_NAMES_SHOWN = 5


@dataclass
class Contents:
    """A folder's things, sorted by what they are.

    Attributes
    ----------
    images, graphs : the folders of photographs and of graphs
    layers : a layer, ``lesions/KIND`` or ``ignored/LAYER`` -> its folder
    masks : folders of masks that could show anything
    tables : a table of the layout -> its file
    pictures, loose_tables, others : all the rest
    """

    folder: Path
    images: Path | None = None
    graphs: Path | None = None
    layers: dict[str, Path] = field(default_factory=dict)
    masks: list[Path] = field(default_factory=list)
    tables: dict[str, Path] = field(default_factory=dict)
    pictures: list[Path] = field(default_factory=list)
    loose_tables: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)

    @property
    def is_layout(self) -> bool:
        """Whether it has the layout's photographs, or its truth alone."""
        return bool(self.images or "images" in self.tables or self.layers.keys() & {*LAYERS})


def contents(folder: Path) -> Contents:
    """Sort what a folder holds. Of two things with one meaning, the second is among the others."""
    held = Contents(folder)
    exact = (*LAYERS, *_TABLES)
    for path in sorted(children(folder), key=lambda path: path.stem not in exact):
        if path.is_dir():
            _add_folder(held, path)
        elif path.suffix.lower() in TABLE_SUFFIXES:
            name = next((name for name in _TABLES if column_name(path.stem) in (name, name[:-1])), None)
            if name is None or held.tables.setdefault(name, path) != path:
                held.loose_tables.append(path)
        else:
            (held.pictures if picture_name(path) else held.others).append(path)
    held.pictures.sort()
    return held


def children(folder: Path) -> list[Path]:
    """What a folder holds, sorted, without what systems hide there."""
    return sorted(path for path in folder.iterdir() if path.name[0] != "." and path.name != "__MACOSX")


def pictures_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The picture files directly inside a folder, and all else that it holds."""
    found: tuple[list[Path], list[Path]] = [], []
    for path in children(folder):
        found[path.is_dir() or not picture_name(path)].append(path)
    return found


def passed_over(paths: Iterable[Path], root: Path) -> list[str]:
    """A note for the files, and one for the folders, that were not read."""
    paths = [path for path in paths if not _UNREMARKABLE.fullmatch(path.name.casefold())]
    folders = [f"{path.relative_to(root)}/" for path in paths if path.is_dir() and children(path)]
    files = [str(path.relative_to(root)) for path in paths if not path.is_dir()]
    advice = " (save a spreadsheet as CSV)" if any(".xls" in name.lower() for name in files) else ""
    notes = {
        "folders that were not read, since their names or places mean nothing here": folders,
        f"files that were not read, since their types or names mean nothing here{advice}": files,
    }
    return [f"{cause}: {some(names)}" for cause, names in notes.items() if names]


def some(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _add_folder(held: Contents, path: Path) -> None:
    name = column_name(path.name)
    if (
        name in ("lesions", "lesion", "ignored") and not (path / "images").is_dir()
    ):  # else a dataset of its own
        group = "ignored" if name == "ignored" else "lesions"
        pictures, rest = pictures_in(path)
        held.masks += [path] if pictures else []
        for each in rest:
            kind = column_name(each.name) if name == "ignored" else class_name(each.name)
            if not each.is_dir() or held.layers.setdefault(f"{group}/{kind}", each) != each:
                held.others.append(each)
    elif re.fullmatch(_IMAGE_FOLDERS, name) and held.images is None:
        held.images = path
    elif name in ("graphs", "graph") and held.graphs is None:
        held.graphs = path
    elif re.fullmatch(_MASK_FOLDERS, name):
        held.masks.append(path)
    elif (part := folder_part(name)) is None or held.layers.setdefault(part, path) != path:
        held.others.append(path)


def folder_part(name: str) -> str | None:
    """The layer, or ``lesions/KIND``, that a folder's name means."""
    name = column_name(name)
    if (kind := class_name(name)) in LESION_KINDS:
        return f"lesions/{kind}"
    return next(
        (part for part in LAYERS if re.fullmatch(_LAYER_FOLDERS.get(part, part), name) or name == part), None
    )
