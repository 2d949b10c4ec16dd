"""The public databases that are told by their files' names, in whichever folders those lie."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.folders.file_dataset import SampleFiles
from fundusforge.datasets.folders.reader import true_grades
from fundusforge.datasets.formats.grades import grade_headings, read_grades
from fundusforge.datasets.formats.masks.codes import BACKGROUND, IDRID_LESIONS, Codes, MaskCode
from fundusforge.datasets.formats.masks.files import MaskFile
from fundusforge.datasets.formats.pictures import picture_name, without_picture_suffix
from fundusforge.datasets.formats.records import centre_landmarks, read_landmarks, read_xy
from fundusforge.datasets.formats.tables import read_table
from fundusforge.datasets.types import Truth
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import Eye

Key = tuple[str, str]  # split and name
Found = Iterator[tuple[str, SampleFiles]]  # each entry with its split

# The names of their photographs.
CHASE, STARE, IDRID, DRISHTI = r"image_\d+[lr]", r"im\d{4}", r"idrid_\d+", r"drishtigs_\d+"
IDRID_DISC_RADIUS_PX = 261.0  # the mean of its disc masks; its centres come without a radius
_TWO_OF_FOUR = 159  # the grey between two votes and three
_OBSERVERS = {"1stho": "vessels", "2ndho": "second_observer", "ah": "vessels", "vk": "second_observer"}


def chase_entries(root: Path, files: Sequence[Path], codes: Codes) -> Found:
    """CHASE_DB1's photographs. The last letter of a name gives the eye."""
    for (split, name), parts in _gather(root, files, CHASE, "1stho|2ndho").items():
        eye: Eye = "left" if name[-1] in "Ll" else "right"
        known = Truth(landmarks=centre_landmarks(eye=eye))
        yield split, SampleFiles(name, parts[""], _observers(parts, codes), known=known)


def stare_entries(root: Path, files: Sequence[Path], codes: Codes) -> Found:
    """STARE's photographs. Hoover's masks are the truth, and Kouznetsova is the second observer."""
    for (split, name), parts in _gather(root, files, STARE, "ah|vk").items():
        yield split, SampleFiles(name, parts[""], _observers(parts, codes))


def drishti_entries(root: Path, files: Sequence[Path], codes: Codes) -> Found:
    """Drishti-GS's photographs. The truth is what three of the four experts in its soft maps marked."""
    for (split, name), parts in _gather(root, files, DRISHTI, "odsegsoftmap|cupsegsoftmap").items():
        masks = {}
        for part, code in (("disc", "odsegsoftmap"), ("cup", "cupsegsoftmap")):
            majority = MaskCode(((0, _TWO_OF_FOUR, BACKGROUND), (_TWO_OF_FOUR + 1, 255, part)))
            if code in parts:
                masks[part] = MaskFile(parts[code], replace(codes, usual=majority))
        yield split, SampleFiles(name, parts[""], masks)


def idrid_entries(root: Path, files: Sequence[Path], codes: Codes) -> Found:
    """IDRiD's photographs, with their masks, centres and grades. A missing lesion mask means no lesion."""
    # The grading part repeats the photographs of the localisation part.
    graded = {path for path in files if "grading" in str(path.relative_to(root)).casefold()}
    gathered = _gather(root, sorted(graded), IDRID, "") | _gather(
        root, [path for path in files if path not in graded], IDRID, "ma|he|ex|se|od"
    )
    rows = _idrid_rows(root, files) if gathered else {}
    for split, name in sorted(gathered, key=lambda key: (len(key[1]), key[0] == "test", key[1])):
        parts = {code: MaskFile(path, codes) for code, path in gathered[split, name].items()}
        masks: dict[str, MaskFile | None] = {"disc": parts["od"]} if "od" in parts else {}
        if len(parts) > 1:
            masks |= {f"lesions/{kind}": parts.get(code) for code, kind in IDRID_LESIONS.items()}
        own = rows.get((split, name.casefold())) or rows.get(("", name.casefold()), {})
        if not split and not own:  # a table may name its split, where the folder of photographs does not
            tables = [
                rows[key] for key in (("train", name.casefold()), ("test", name.casefold())) if key in rows
            ]
            own = tables[0] if len(tables) == 1 else {}
        yield split, SampleFiles(name, parts[""].path, masks, known=_idrid_truth(own))


def _split(root: Path, path: Path) -> str:
    words = re.findall(r"(?<![a-z])(train|test)", str(path.relative_to(root)).casefold())
    return words[-1] if words else ""


def _gather(root: Path, files: Sequence[Path], names: str, codes: str) -> dict[Key, dict[str, Path]]:
    """For each photograph, its files by the code that ends their names; its own code is empty."""
    gathered: dict[Key, dict[str, Path]] = defaultdict(dict)
    pattern = re.compile(f"({names})(?:[-_.]({codes}))?", re.IGNORECASE)
    for path in files:
        if match := pattern.fullmatch(picture_name(path) or ""):
            parts = gathered[_split(root, path), match[1].casefold()]
            first = parts.setdefault((match[2] or "").casefold(), path)
            if first not in (path, path.with_suffix("")):  # a .gz may lie beside what it unpacked to
                raise InputError(f"{root}: ambiguous: both {first} and {path} are {match[0]}; keep one")
    return {
        (split, picture_name(parts[""]) or ""): parts for (split, _), parts in gathered.items() if "" in parts
    }


def _observers(parts: dict[str, Path], codes: Codes) -> dict[str, MaskFile]:
    return {_OBSERVERS[code]: MaskFile(path, codes) for code, path in parts.items() if code}


def _idrid_rows(root: Path, files: Sequence[Path]) -> dict[Key, dict[str, Any]]:
    """Each photograph's ``grades``, ``disc`` and ``fovea``, from all the tables that give any."""
    rows: dict[Key, dict[str, Any]] = defaultdict(dict)
    for path in (path for path in files if path.suffix.lower() == ".csv"):
        found: dict[str, dict[str, Any]]
        if re.search("centre|center|markup", path.name, re.IGNORECASE):
            table = read_table(path)
            if "disc_x" in table.columns or "fovea_x" in table.columns:
                found = {n: {"disc": e.disc, "fovea": e.fovea} for n, e in read_landmarks(table).items()}
            else:
                landmark = "fovea" if "fovea" in path.name.casefold() else "disc"
                found = {name: {landmark: point} for name, point in read_xy(table).items()}
        elif graded := true_grades(path):
            table = graded
            found = {
                n: {"grades": g} for n, g in read_grades(table, grade_headings(table), truth=True).items()
            }
        else:
            continue
        table.check()
        for name, values in found.items():
            rows[_split(root, path), without_picture_suffix(name).casefold()] |= values
    return rows


def _idrid_truth(row: dict[str, Any]) -> Truth:
    if not row.keys() & {"disc", "fovea"}:
        return Truth(**row)
    disc, fovea = (row.get(name, np.full(2, np.nan)) for name in ("disc", "fovea"))
    eye: Eye | None = "left" if disc[0] < fovea[0] else "right" if disc[0] > fovea[0] else None
    landmarks = centre_landmarks(disc, fovea, eye=eye, disc_radius_px=IDRID_DISC_RADIUS_PX)
    return Truth(landmarks=landmarks, grades=row.get("grades", {}))
