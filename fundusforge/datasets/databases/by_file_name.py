"""The public databases that are told by their files' names: CHASE_DB1, STARE and IDRiD."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fundusforge.datasets.folders.file_dataset import Entry
from fundusforge.datasets.folders.reader import IDRID_LESIONS
from fundusforge.datasets.formats.pictures import picture_name
from fundusforge.datasets.formats.records import centre_landmarks, read_landmarks, read_numbers
from fundusforge.datasets.formats.tables import read_table
from fundusforge.datasets.types import Truth
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import Eye

Key = tuple[str, str]  # split and name

IDRID_DISC_RADIUS_PX = 261.0  # the mean of its disc masks; its centres come without a radius
_OBSERVERS = {"1stho": "vessels", "2ndho": "second_observer", "ah": "vessels", "vk": "second_observer"}
CHASE, STARE, IDRID = r"image_\d+[lr]", r"im\d{4}", r"idrid_\d+"  # the names of their photographs


def chase_entries(root: Path, files: Sequence[Path]) -> Iterator[tuple[str, Entry]]:
    """CHASE_DB1's photographs, each with its split. The last letter of a name gives the eye."""
    for (split, name), parts in _gather(root, files, CHASE, "1stho|2ndho").items():
        eye: Eye = "left" if name[-1] in "Ll" else "right"
        yield (
            split,
            Entry(name, parts[""], _observers(parts), known=Truth(landmarks=centre_landmarks(eye=eye))),
        )


def stare_entries(root: Path, files: Sequence[Path]) -> Iterator[tuple[str, Entry]]:
    """STARE's photographs. Hoover's masks are the truth, and Kouznetsova is the second observer."""
    for (split, name), parts in _gather(root, files, STARE, "ah|vk").items():
        yield split, Entry(name, parts[""], _observers(parts))


def idrid_entries(root: Path, files: Sequence[Path]) -> Iterator[tuple[str, Entry]]:
    """IDRiD's photographs, with their masks or their centres. A missing lesion mask means no lesion."""
    # The grading part repeats the photographs of the localisation part.
    files = [path for path in files if "grading" not in str(path.relative_to(root)).casefold()] or files
    gathered = _gather(root, files, IDRID, "ma|he|ex|se|od")
    centres = _idrid_centres(root, files) if gathered else {}
    for (split, name), parts in gathered.items():
        masks = {"disc": parts["od"]} if "od" in parts else {}
        lesions = {kind: parts.get(code) for code, kind in IDRID_LESIONS.items()} if len(parts) > 1 else {}
        points = centres.get((split, name.casefold())) or centres.get(("", name.casefold()))
        yield split, Entry(name, parts[""], masks, lesions, known=_idrid_truth(points) if points else Truth())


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


def _observers(parts: dict[str, Path]) -> dict[str, Path]:
    return {_OBSERVERS[code]: path for code, path in parts.items() if code}


def _idrid_centres(root: Path, files: Sequence[Path]) -> dict[Key, dict[str, np.ndarray]]:
    """The disc's and the fovea's centre, from one table with both or the official table for each."""
    centres: dict[Key, dict[str, np.ndarray]] = defaultdict(dict)
    for path in files:
        if path.suffix.lower() != ".csv" or not re.search("centre|center|markup", path.name, re.IGNORECASE):
            continue
        table, split = read_table(path), _split(root, path)
        if "disc_x" in table.columns or "fovea_x" in table.columns:
            for name, found in read_landmarks(table).items():
                centres[split, name.casefold()] = {"disc": found.disc, "fovea": found.fovea}
            continue
        columns = ("x", "y")
        table.require(*columns)
        landmark = "fovea" if "fovea" in path.name.casefold() else "disc"
        for name, values in read_numbers(table, columns).items():
            centres[split, name.casefold()][landmark] = np.array(list(values.values()))
    return centres


def _idrid_truth(points: dict[str, np.ndarray]) -> Truth:
    disc, fovea = (points.get(name, np.full(2, np.nan)) for name in ("disc", "fovea"))
    eye: Eye | None = "left" if disc[0] < fovea[0] else "right" if disc[0] > fovea[0] else None
    return Truth(landmarks=centre_landmarks(disc, fovea, eye=eye, disc_radius_px=IDRID_DISC_RADIUS_PX))
