"""The tables of the folder layout: landmarks, measurements, and lists of points."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fundusforge.datasets.formats.tables import CsvTable, Row
from fundusforge.datasets.types import Lesion
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import COUNT, DISC, FOVEA, Eye, Landmarks

Value = TypeVar("Value")

POINT_NAMES = ("disc", "fovea", *(f"p{number}" for number in range(3, COUNT + 1)))
_XY_COLUMNS = tuple(f"{name}_{axis}" for name in POINT_NAMES for axis in "xy")
LANDMARK_COLUMNS = ("image", "eye", *_XY_COLUMNS[:2], "disc_radius", *_XY_COLUMNS[2:])
POINT_COLUMNS = {
    "widths": ("x", "y", "width_px"),
    "bifurcations": ("x", "y", "angle_deg"),
    "crossings": ("x", "y"),
}
LESION_COLUMNS = ("image", "kind", "x", "y", "area_px", "form")
_EYES: dict[str, Eye | None] = {
    **dict.fromkeys(("left", "l", "os"), "left"),
    **dict.fromkeys(("right", "r", "od"), "right"),
    **dict.fromkeys(("", "-", "nan", "na", "n/a", "none", "unknown")),
}


def centre_landmarks(
    disc: Sequence[float] | np.ndarray | None = None,
    fovea: Sequence[float] | np.ndarray | None = None,
    *,
    eye: Eye | None = None,
    disc_radius_px: float = math.nan,
) -> Landmarks:
    """Landmarks of which at most the disc's centre and the fovea are known, each as (x, y)."""
    points = np.full((COUNT, 2), np.nan)
    for row, point in ((DISC, disc), (FOVEA, fovea)):
        if point is not None:
            points[row] = point
    return Landmarks(points, np.isfinite(points).all(axis=1), eye, disc_radius_px)


def with_point(landmarks: Landmarks | None, name: str, point: Sequence[float]) -> Landmarks:
    """Landmarks with one more of POINT_NAMES, as (x, y)."""
    landmarks = landmarks or centre_landmarks()
    points = landmarks.points.copy()
    points[POINT_NAMES.index(name)] = point
    return replace(landmarks, points=points, visible=np.isfinite(points).all(axis=1))


def landmark_row(image_id: str, landmarks: Landmarks | None) -> Row:
    """One row of landmarks.csv. None, and a point out of view, give empty cells."""
    if landmarks is None:
        return {"image": image_id}
    shown = np.where(landmarks.visible[:, None], landmarks.points, np.nan)
    cells = dict(zip(_XY_COLUMNS, shown.ravel().tolist(), strict=True))
    return {"image": image_id, "eye": landmarks.eye, "disc_radius": landmarks.disc_radius_px, **cells}


def by_name(table: CsvTable, values: Iterable[Value]) -> dict[str, Value]:
    """Each row's value under the row's name. A name with two different rows is refused."""
    names, lines = table.text("image"), table.cells.index
    for row in np.flatnonzero(table.cells["image"].duplicated() & ~table.cells.duplicated()).tolist():
        first = lines[names.index(names[row])]
        table.refuse(row, f"ambiguous: lines {first} and {lines[row]} both give {names[row]}")
    return dict(zip(names, values, strict=True))


def read_landmarks(table: CsvTable) -> dict[str, Landmarks]:
    """The landmarks of each name in the table. Absent columns are unknown points."""
    for name in POINT_NAMES:
        if {f"{name}_x", f"{name}_y"} & set(table.columns):
            table.require(f"{name}_x", f"{name}_y")
    if not {"eye", *_XY_COLUMNS} & set(table.columns):
        table.require("disc_x")
    eyes, columns = [eye.casefold() for eye in table.text("eye")], LANDMARK_COLUMNS[2:]
    for row in [row for row, eye in enumerate(eyes) if eye not in _EYES]:
        table.refuse(row, f"eye is {eyes[row]!r}; expected left or right")
        eyes[row] = ""
    rows = (
        dict(zip(columns, row, strict=True), eye=eye)
        for row, eye in zip(table.numbers(columns), eyes, strict=True)
    )
    return by_name(table, (landmarks_from(row, str(table.path)) for row in rows))


def read_numbers(table: CsvTable, columns: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each name's values in those of ``columns`` that the table has."""
    present = [column for column in columns if column in table.columns]
    return by_name(table, (dict(zip(present, row, strict=True)) for row in table.numbers(present).tolist()))


def read_xy(table: CsvTable, columns: Sequence[str] = ("x", "y")) -> dict[str, list[float]]:
    """Each name's one point."""
    table.require(*columns)
    return by_name(table, table.numbers(columns).tolist())


def read_points(table: CsvTable, kind: str) -> dict[str, np.ndarray]:
    """Each name's rows as an array with the POINT_COLUMNS of ``kind``. A row with no x says "none here"."""
    columns = POINT_COLUMNS[kind]
    table.require(*(column for column in columns if column != "angle_deg"))
    values = table.numbers(columns)
    placed = np.isfinite(values[:, :2]).all(axis=1)
    groups = table.cells.groupby("image", sort=False).indices
    return {str(name): values[rows][placed[rows]] for name, rows in groups.items()}


def point_rows(image_id: str, points: np.ndarray, kind: str) -> list[Row]:
    """The rows that `read_points` reads back."""
    rows = [dict(zip(POINT_COLUMNS[kind], point, strict=False)) for point in points.tolist()]
    return [{"image": image_id, **row} for row in rows or [{}]]


def read_lesions(table: CsvTable) -> dict[str, tuple[Lesion, ...]]:
    """The lesion records of each name."""
    table.require(*LESION_COLUMNS[:-1])
    found = defaultdict(list)
    names, kinds, forms = map(table.text, ("image", "kind", "form"))
    for row, (x, y, area) in enumerate(table.numbers(("x", "y", "area_px")).tolist()):
        found[names[row]].append(Lesion(kinds[row], x, y, area, forms[row]))
    return {name: tuple(lesions) for name, lesions in found.items()}


def landmarks_from(cells: Mapping[str, Any], where: str) -> Landmarks:
    """Landmarks from values under some of LANDMARK_COLUMNS. ``where`` is what an error calls them."""
    eye = str(cells.get("eye", "")).casefold()
    if eye not in _EYES:
        raise InputError(f"{where}: eye is {cells['eye']!r}; expected left or right")
    points = np.array([cells.get(column, math.nan) for column in _XY_COLUMNS], float).reshape(COUNT, 2)
    visible = np.isfinite(points).all(axis=1)
    points[~visible] = np.nan
    return Landmarks(points, visible, _EYES[eye], float(cells.get("disc_radius", math.nan)))
