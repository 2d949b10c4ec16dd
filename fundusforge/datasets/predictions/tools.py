"""Reading other tools' own output folders, from a TOML description of their frame and encoding."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from fundusforge.datasets.folders.pairing import Pairing
from fundusforge.datasets.folders.reader import by_id
from fundusforge.datasets.formats.documents import read_checked_toml
from fundusforge.datasets.formats.pictures import StrPath, is_coloured, picture_name
from fundusforge.datasets.formats.pixel_codes import Colour
from fundusforge.datasets.formats.records import by_name, centre_landmarks
from fundusforge.datasets.formats.tables import Table, column_name, read_table
from fundusforge.datasets.predictions.on_disk import Crop, Filed, LayerFile
from fundusforge.datasets.types import Prediction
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

    def read(self, table: Table) -> list[float]:
        """Each row's number, or NaN. The cell is searched, never evaluated."""
        column = column_name(self.column)
        table.require(column)
        if self.after is None:
            return table.numbers([column])[:, 0].tolist()
        found = (_NUMBER.findall(cell.partition(self.after)[2]) for cell in table.text(column))
        return [float(numbers[self.skip]) if len(numbers) > self.skip else math.nan for numbers in found]


class Frame(_Strict):
    """Where to find each image's `Crop`."""

    shape: Literal["square", "padded_box"]
    table: Relative
    x: Value
    y: Value
    radius: Value
    side_px: int | None = None


class Masks(_Strict):
    """Files for one task. Of several descriptions for a task, the first that finds files is used."""

    task: Literal["vessels", "artery_vein", "disc", "cup"]
    files: Relative
    but: str | None = None
    coloured: bool | None = None
    colours: dict[Literal["background", "inside", "artery", "vein", "crossing"], list[Colour]] | None = None
    blended: bool = False

    def find(self, root: Path) -> list[Path]:
        """The pictures that match. With ``coloured``, the folder's pictures must be of that sort."""
        paths = [path for path in sorted(root.glob(self.files)) if picture_name(path)]
        paths = [path for path in paths if not (self.but and path.match(self.but))]
        return paths if self.coloured is None or any(map(is_coloured, paths[:3])) == self.coloured else []

    def layer(self, path: Path) -> LayerFile:
        """How to decode one of the files."""
        named = (self.colours or {}).items()
        codes = {colour: _CODES[name] for name, colours in named for colour in colours}
        return LayerFile(path, codes or None, self.blended)


class Points(_Strict):
    """A table with one landmark, in the tool's frame. ``x`` and ``y`` list the names its columns may have."""

    task: Literal["disc", "fovea"]
    table: Relative
    x: list[str]
    y: list[str]


class Tool(_Strict):
    """A tool's output. ``folder`` is the subfolder that holds it all, if the user names the one above."""

    folder: Relative | None = None
    cuts_names_at_dot: bool = False
    frame: Frame | None = None
    masks: list[Masks] = []
    points: list[Points] = []


def load_tool(name: StrPath) -> Tool:
    """A bundled description by its name, or a user's from a TOML file."""
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}
    path = bundled.get(str(name).casefold(), Path(name))
    if not path.is_file():
        raise InputError(f"Unknown tool {str(name)!r}. Give one of {', '.join(bundled)}, or a TOML file")
    return read_checked_toml(path, Tool)


def read_tool_output(root: Path, ids: Sequence[str], tool: Tool) -> tuple[dict[str, Filed], list[str]]:
    """The prediction for each ID that the tool answered, and the names of files that belong to no ID."""
    if tool.folder and (root / tool.folder).is_dir():
        root = root / tool.folder
    pairing = Pairing(ids, cut_at_dot=tool.cuts_names_at_dot)
    layers: dict[str, dict[str, LayerFile]] = defaultdict(dict)
    spare, found_tasks = [], set()
    for masks in tool.masks:
        if masks.task not in found_tasks and (paths := masks.find(root)):
            found_tasks.add(masks.task)
            paired, others = pairing.files(paths)
            spare += [path.name for path in others]
            for image_id, path in paired.items():
                layers[image_id][masks.task] = masks.layer(path)
    points = _points(root, tool.points, pairing)
    crops = _crops(root, tool.frame, pairing) if tool.frame else {}
    filed = {}
    for image_id in dict.fromkeys([*layers, *points]):
        if tool.frame and image_id not in crops:
            raise InputError(f"{root / tool.frame.table}: gives no centre and radius for {image_id}")
        centres = points.get(image_id)
        landmarks = centre_landmarks(centres.get("disc"), centres.get("fovea")) if centres else None
        filed[image_id] = Filed(layers[image_id], None, Prediction(landmarks=landmarks), crops.get(image_id))
    return filed, spare


def _crops(root: Path, frame: Frame, pairing: Pairing) -> dict[str, Crop]:
    if not (root / frame.table).is_file():
        raise InputError(f"{root}: has no {frame.table}, which is needed to undo the tool's crop")
    table, crops = read_table(root / frame.table), {}
    circles = zip(*(value.read(table) for value in (frame.x, frame.y, frame.radius)), strict=True)
    for image_id, (x, y, radius) in by_id(by_name(table, circles), pairing, table.path).items():
        if radius > 0 and math.isfinite(x + y):
            crops[image_id] = Crop(frame.shape, x, y, radius, frame.side_px)
    return crops


def _points(root: Path, tables: Sequence[Points], pairing: Pairing) -> Mapping[str, dict[str, list[float]]]:
    found: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for points in tables:
        if not (root / points.table).is_file():
            continue
        table = read_table(root / points.table)
        columns = [_first_present(table, names) for names in (points.x, points.y)]
        for image_id, point in by_id(
            by_name(table, table.numbers(columns).tolist()), pairing, table.path
        ).items():
            if math.isfinite(sum(point)):
                found[image_id][points.task] = point
    return found


def _first_present(table: Table, names: Sequence[str]) -> str:
    columns = [column_name(name) for name in names] or ["x"]
    column = next((column for column in columns if column in table.columns), columns[0])
    table.require(column)
    return column
