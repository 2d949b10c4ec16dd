"""Reading other tools' own output folders, from a TOML description of their frame and encoding."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from fundusforge.datasets.arguments import StrPath, listed
from fundusforge.datasets.folders.gathering import Gathering
from fundusforge.datasets.folders.pairing import Pairing
from fundusforge.datasets.formats.documents import read_checked_toml
from fundusforge.datasets.formats.pictures import picture_name, read_pixels
from fundusforge.datasets.formats.pixel_codes import Colour, has_colour
from fundusforge.datasets.formats.records import by_name, read_xy, with_point
from fundusforge.datasets.formats.tables import CsvTable, column_name, read_table
from fundusforge.datasets.predictions.on_disk import Crop
from fundusforge.errors import InputError
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN

BUNDLED = Path(__file__).with_name("tool_descriptions")
_CODES = {"background": 0, "inside": 1, "artery": ARTERY, "vein": VEIN, "crossing": CROSSING}
_NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:[eE][-+]?\d+)?")  # not the 64 of np.float64


def _within_folder(path: str) -> str:
    if not path or Path(path).anchor or ".." in Path(path).parts:
        raise ValueError("must be a path inside the tool's output folder")
    return path


Relative = Annotated[str, AfterValidator(_within_folder)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Value(_Strict):
    """A number in a table: a whole cell, or the one that comes ``skip`` numbers ``after`` some text in it."""

    column: str
    after: str | None = None
    skip: int = 0

    def read(self, table: CsvTable) -> list[float]:
        """Each row's number, or NaN. The cell is searched, never evaluated."""
        column = column_name(self.column)
        table.require(column)
        if self.after is None:
            return table.numbers([column])[:, 0].tolist()
        found = (_NUMBER.findall(cell.partition(self.after)[2]) for cell in table.text(column))
        return [float(numbers[self.skip]) if len(numbers) > self.skip else math.nan for numbers in found]


class ToolFrame(_Strict):
    """Where to find each image's `Crop`. ``table`` may list the names that its table can have.

    ``um_per_px`` is the scale that the tool was given, as one column over another.
    """

    shape: Literal["square", "padded_box"]
    table: Relative | list[Relative]
    x: Value
    y: Value
    radius: Value
    side_px: int | None = None
    um_per_px: tuple[str, str] | None = None

    def find(self, root: Path) -> Path | None:
        """The table under ``root``, if it is there."""
        return next((root / name for name in listed(self.table) if (root / name).is_file()), None)

    def read(self, table: CsvTable) -> dict[str, tuple[Crop, float]]:
        """Each name's crop and scale, for the rows that have a circle."""
        x, y, radius = (value.read(table) for value in (self.x, self.y, self.radius))
        scales = table.numbers([column_name(name) for name in self.um_per_px or ("", "")]).tolist()
        crops = (Crop(self.shape, *circle, self.side_px) for circle in zip(x, y, radius, strict=True))
        named = by_name(table, zip(crops, (um / px if px else math.nan for um, px in scales), strict=True))
        return {
            name: (c, scale)
            for name, (c, scale) in named.items()
            if c.radius > 0 and math.isfinite(c.x + c.y)
        }


class Masks(_Strict):
    """Files for one task. Of several descriptions for a task, the first that finds files is used."""

    task: Literal["vessels", "artery_vein", "disc", "cup"]
    files: Relative
    but: str | list[str] | None = None
    unless: Relative | None = None
    shows: Colour | None = None
    coloured: bool | None = None
    colours: dict[Literal["background", "inside", "artery", "vein", "crossing"], list[Colour]] | None = None
    blended: bool = False

    def find(self, root: Path) -> list[Path]:
        """The pictures that match, if the first of them are as ``coloured`` and ``shows`` ask."""
        paths = [path for path in sorted(root.glob(self.files)) if picture_name(path)]
        paths = [path for path in paths if not any(map(path.match, listed(self.but)))]
        if self.unless and any(root.glob(self.unless)):
            return []
        for path in paths if self.coloured is not None or self.shows else ():
            with suppress(InputError):  # an unreadable file is reported with its image
                pixels = read_pixels(path)
                if pixels.any():
                    coloured = has_colour(pixels)
                    shown = not self.shows or (coloured and (pixels[..., :3] == self.shows).all(axis=2).any())
                    return paths if shown and self.coloured in (None, coloured) else []
        return [] if self.coloured else paths

    @property
    def codes(self) -> dict[Colour, int] | None:
        """The label of each colour."""
        return {each: _CODES[name] for name, own in (self.colours or {}).items() for each in own} or None


class ToolPoints(_Strict):
    """A table with one landmark, in the tool's frame. ``x`` and ``y`` list the names its columns may have."""

    task: Literal["disc", "fovea"]
    table: Relative
    x: list[str]
    y: list[str]


class Measurements(_Strict):
    """Tables of measurements. ``columns`` gives the tool's heading for each column that is scored.

    ``of_square`` lists the shares of the tool's whole square. ``missing`` is its number for "no value".
    """

    tables: Relative
    columns: dict[str, str]
    of_square: list[str] = []
    missing: float | None = None

    def read(self, table: CsvTable) -> dict[str, dict[str, float]]:
        """Each name's values. The ratio of calibres is taken afresh: the tool's may be of missing ones."""
        columns = {
            ours: name
            for ours, heading in self.columns.items()
            if (name := column_name(heading)) in table.columns
        }
        values = table.numbers(list(columns.values()))
        values[values == self.missing] = math.nan
        rows = [dict(zip(columns, row, strict=True)) for row in values.tolist()]
        for row in rows if {"crae_um", "crve_um"} <= columns.keys() else ():
            row["avr"] = row["crae_um"] / (row["crve_um"] or math.nan)
        return by_name(table, rows)


class Tool(_Strict):
    """A tool's output. ``folder`` is the subfolder that holds it all, if the user names the one above."""

    folder: Relative | None = None
    cuts_names_at_dot: bool = False
    frame: ToolFrame | None = None
    masks: list[Masks] = []
    points: list[ToolPoints] = []
    measurements: list[Measurements] = []


def load_tool(name: StrPath) -> Tool:
    """A bundled description by its name, or a user's from a TOML file."""
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}
    path = bundled.get(str(name).casefold(), Path(name))
    if not path.is_file():
        raise InputError(f"Unknown tool {str(name)!r}. Give one of {', '.join(bundled)}, or a TOML file")
    return read_checked_toml(path, Tool)


def add_tool_output(found: Gathering, places: Sequence[Path], tool: Tool) -> dict[str, dict[str, Any]]:
    """Add a tool's output, or a part of it, from the first of some places that has any.

    Returns further fields of `Filed`, by ID.
    """
    globs = [*(masks.files for masks in tool.masks), *(points.table for points in tool.points)]
    given = next((place for place in places if any(any(place.glob(glob)) for glob in globs)), places[-1])
    root = _root(given, tool)
    found.pairing = Pairing(found.pairing.ids, cut_at_dot=tool.cuts_names_at_dot)
    for masks in tool.masks:
        paths = [] if masks.task in found.parts else [p for p in masks.find(root) if p.is_relative_to(given)]
        if paths:
            found.add_masks(masks.task, paths, colours=masks.codes, blended=masks.blended)
    for points in tool.points:
        if (path := root / points.table).is_file() and path.is_relative_to(given):
            table = read_table(path)
            read = partial(read_xy, columns=[_first_present(table, names) for names in (points.x, points.y)])
            for image_id, point in found.paired_rows("landmarks", table, read).items():
                known = found.known[image_id]
                known["landmarks"] = with_point(known.get("landmarks"), points.task, point)
    frames = _frames(found, root, tool.frame) if tool.frame else {}
    of_square = _add_measurements(found, root, given, tool.measurements, frames)
    if not (found.parts or found.known):
        found.notes.append(f"it holds no usable file of this tool, such as {', '.join(dict.fromkeys(globs))}")
    return {
        i: {"crop": frames[i][0], "of_square": of_square}
        for i in (*found.layers, *found.known)
        if i in frames
    }


def _root(given: Path, tool: Tool) -> Path:
    """The folder that the description's paths start from: the given one, one inside it, or one above it."""
    if tool.folder and (given / tool.folder).is_dir():
        return given / tool.folder
    roots = (root for root in (given, *given.parents[:3]) if tool.frame and tool.frame.find(root))
    return next(roots, given if given.is_dir() else given.parent)


def _frames(found: Gathering, root: Path, frame: ToolFrame) -> dict[str, tuple[Crop, float]]:
    """Each ID's crop and scale. Masks and points without a crop are that image's fault."""
    path, cropped = frame.find(root), {*found.layers, *found.known}
    if path is None:
        if cropped:
            names = " or ".join(listed(frame.table))
            raise InputError(f"{root}: has no {names}, which is needed to undo the tool's crop")
        return {}
    frames = found.paired_rows("crop", read_table(path), frame.read)
    del found.unpaired["crop"]
    for image_id in cropped - frames.keys():
        parts = (*found.layers.pop(image_id, ()), *found.known.pop(image_id, ()))
        found.faults[image_id] |= dict.fromkeys(parts, f"{path}: gives no centre and radius for {image_id}")
    return frames


def _add_measurements(
    found: Gathering,
    root: Path,
    given: Path,
    described: Sequence[Measurements],
    frames: dict[str, tuple[Crop, float]],
) -> tuple[str, ...]:
    """Add the tables that lie in ``given``, or that one table. Returns the columns that are of the square."""
    tables = [
        (p, each) for each in described for p in sorted(root.glob(each.tables)) if p.is_relative_to(given)
    ]
    if not tables and described and given.suffix.lower() == ".csv":
        tables = [
            (given, next((each for each in described if given.match(Path(each.tables).name)), described[0]))
        ]
    for path, each in tables:
        for image_id, row in found.paired_rows("measurements", read_table(path), each.read).items():
            scale = frames[image_id][1] if image_id in frames else math.nan
            if image_id not in frames:  # without the circle, the share of the field is not known
                row = {f"{c}_of_square" if c in each.of_square else c: value for c, value in row.items()}
            row |= {
                f"{c[:-3]}_px": value / scale for c, value in row.items() if c.endswith("_um") and scale > 0
            }
            found.known[image_id].setdefault("measurements", {}).update(row)
    return tuple(column for _, each in tables for column in each.of_square)


def _first_present(table: CsvTable, names: Sequence[str]) -> str:
    columns = [column_name(name) for name in names] or ["x"]
    column = next((column for column in columns if column in table.columns), columns[0])
    table.require(column)
    return column
