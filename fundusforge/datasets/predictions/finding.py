"""Finding what a prediction folder, a bare folder of masks or a single CSV file holds."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.datasets.folders.pairing import Pairing, children, pictures_in
from fundusforge.datasets.folders.reader import (
    MASK_FOLDERS,
    PREDICTION_TABLES,
    by_id,
    lesion_folders,
    read_part,
    tables_in,
)
from fundusforge.datasets.formats import records
from fundusforge.datasets.formats.pictures import StrPath, is_coloured, picture_name, read_mask
from fundusforge.datasets.formats.tables import Table, read_table
from fundusforge.datasets.predictions.on_disk import MASK_PARTS, Filed, LayerFile, Submission
from fundusforge.datasets.sources import HDF5_SUFFIXES
from fundusforge.datasets.types import Prediction
from fundusforge.errors import InputError

RUN_TABLE = "run.csv"  # each image's time, and why it failed
RUN_JOURNAL = ".run"
_LOOKED_AT = 5  # files of a bare folder, to tell what they are
# A vessel tree is a sparse shape that spans much of the picture; no disc or lesion does.
_TREE_SPAN, _TREE_FILL = 0.25, 0.4


def read_submission(
    source: StrPath | Mapping[str, Prediction],
    ids: Sequence[str],
    *,
    tasks: Collection[str] = (),
    tool: StrPath | None = None,
    true_masks: Callable[[], Collection[str]] = tuple,
) -> Submission:
    """Pair an algorithm's output with the IDs of a dataset.

    ``tasks`` says what bare files are. Without it that is told from the files, or from ``true_masks``, which
    gives the kinds of mask that the truth has. ``tool`` names the tool that wrote them.
    """
    found = _Found(Pairing(ids), tasks, true_masks)
    if isinstance(source, Mapping):
        paired = found.paired(source, Path("predictions"))
        return found.submission({image_id: Filed(known=known) for image_id, known in paired.items()})
    path = Path(source).absolute()
    if not path.exists():
        raise InputError(f"{source}: no such file or folder")
    if path.suffix.lower() in HDF5_SUFFIXES and path.is_file():
        raise InputError(f"{source}: predictions are a folder or a CSV file, not HDF5; the truth comes first")
    if tool is not None:
        from fundusforge.datasets.predictions.tools import load_tool, read_tool_output

        filed, found.spare = read_tool_output(path, ids, load_tool(tool))
        return found.submission(filed)
    if path.is_dir():
        found.add_folder(path)
    elif picture_name(path):
        found.add_bare_masks([path])
    else:
        found.add_bare_table(read_table(path))
    return found.submission(found.filed())


class _Found:
    """The files and rows found so far, by ID."""

    def __init__(self, pairing: Pairing, tasks: Collection[str], true_masks: Callable[[], Collection[str]]):
        self._pairing, self._tasks, self._true_masks = pairing, tasks, true_masks
        self._layers: dict[str, dict[str, LayerFile]] = defaultdict(dict)
        self._known: dict[str, dict[str, Any]] = defaultdict(dict)
        self._others: dict[str, dict[str, Any]] = defaultdict(dict)  # further fields of Filed
        self._promised: set[str] = set()
        self.spare: list[str] = []

    def filed(self) -> dict[str, Filed]:
        return {
            name: Filed(self._layers[name], known=Prediction(**self._known[name]), **self._others[name])
            for name in dict.fromkeys([*self._layers, *self._known, *self._others])
        }

    def submission(self, filed: Mapping[str, Filed]) -> Submission:
        parts = frozenset(self._promised).union(*(one.parts() for one in filed.values()))
        return Submission(filed, parts, tuple(dict.fromkeys(self.spare)))

    def paired(self, named: Mapping[str, Any], source: Path) -> dict[str, Any]:
        self.spare += [name for name in named if self._pairing.find(name, source) is None]
        return by_id(named, self._pairing, source)

    def add_folder(self, folder: Path) -> None:
        held = children(folder)
        if "bounds.csv" in held and "vessels" in held:
            raise InputError(f"{folder}: looks like VascX's output, which is cropped; add --from vascx")
        folders = {part: held[name] for part in MASK_PARTS for name in MASK_FOLDERS[part] if name in held}
        folders |= {f"lesions/{kind}": path for kind, path in lesion_folders(held).items()}
        for part, path in folders.items():
            self._add_masks(part, pictures_in(path))
        if "graphs" in held:
            for image_id, path in self._pairing.files(sorted(held["graphs"].glob("*.json")))[0].items():
                self._others[image_id]["graph"] = path
        tables = tables_in(held, PREDICTION_TABLES)
        for name, table in tables.items():
            self._add_table(name, table)
        if RUN_TABLE in held:
            self._add_run(read_table(held[RUN_TABLE]))
        elif (folder / RUN_JOURNAL).is_dir():
            raise InputError(
                f"{folder}: the run that wrote it did not finish; continue it with `run --resume`"
            )
        loose_tables = [path for name, path in held.items() if name.endswith(".csv") and name != RUN_TABLE]
        if not folders and (loose := pictures_in(folder)):
            self.add_bare_masks(loose)
        elif not (folders or tables or "graphs" in held) and len(loose_tables) == 1:
            self.add_bare_table(read_table(loose_tables[0]))

    def add_bare_masks(self, paths: Sequence[Path]) -> None:
        self._add_masks(self._mask_part(paths), paths)

    def add_bare_table(self, table: Table) -> None:
        columns = set(table.columns)
        if {"x", "y"} <= columns:
            self._add_points(table)
        elif columns & {"disc_x", "fovea_x", "p7_x"} or columns == {"image", "eye"}:
            self._add_table("landmarks", table)
            if columns - set(records.LANDMARK_COLUMNS):
                self._add_table("measurements", table)
        else:
            self._add_table("landmarks" if "landmarks" in self._tasks else "measurements", table)

    def _add_masks(self, part: str, paths: Sequence[Path]) -> None:
        paired, spare = self._pairing.files(paths)
        self.spare += [path.name for path in spare]
        self._promised.add(part)
        for image_id, path in paired.items():
            self._layers[image_id][part] = LayerFile(path)

    def _add_table(self, name: str, table: Table) -> None:
        self._add_known(name, read_part(name, table), table)
        if name == "landmarks":
            promises = {"disc_x": "disc_centre", "fovea_x": "fovea"}
            self._promised.update(part for column, part in promises.items() if column in table.columns)

    def _add_known(self, name: str, named: Mapping[str, Any], table: Table) -> None:
        for image_id, value in self.paired(named, table.path).items():
            self._known[image_id][name] = value

    def _add_points(self, table: Table) -> None:
        """A table of x and y, which could be any of several things."""
        named = [kind for kind in records.POINT_COLUMNS if kind == table.path.stem.casefold()]
        named = named or (["widths"] if "width_px" in table.columns else [])
        choices = ("disc", "fovea", *records.POINT_COLUMNS)
        kinds = named or [task for task in self._tasks if task in choices]
        if len(kinds) != 1:
            raise InputError(
                f"{table.path}: say what its points are with --task: one of {', '.join(choices)}"
            )
        if kinds[0] in records.POINT_COLUMNS:
            return self._add_table(kinds[0], table)
        landmarks = {}
        for name, point in records.read_numbers(table, ("x", "y")).items():
            disc, fovea = ((point["x"], point["y"]) if kinds[0] == kind else None for kind in choices[:2])
            landmarks[name] = records.centre_landmarks(disc, fovea)
        self._promised.add("disc_centre" if kinds[0] == "disc" else "fovea")
        return self._add_known("landmarks", landmarks, table)

    def _add_run(self, table: Table) -> None:
        rows = zip(table.numbers(["seconds"])[:, 0].tolist(), table.text("failure"), strict=True)
        for image_id, (seconds, failure) in self.paired(records.by_name(table, rows), table.path).items():
            self._others[image_id] |= {
                "seconds": None if math.isnan(seconds) else seconds,
                "failure": failure,
            }

    def _mask_part(self, paths: Sequence[Path]) -> str:
        """What a bare folder's masks are: by --task, by the folder's name, or by what alone they can be."""
        parts = {**{part: part for part in MASK_PARTS}, **{kind: f"lesions/{kind}" for kind in LESION_KINDS}}
        asked = [task for task in self._tasks if task in parts]
        if not asked and "landmarks" in self._tasks:
            asked = ["disc"]
        if not asked and paths[0].parent.name.casefold() in parts:
            asked = [paths[0].parent.name.casefold()]
        if len(asked) == 1:
            return parts[asked[0]]
        looked_at = list(self._pairing.files(paths)[0].values())[:_LOOKED_AT]
        if not looked_at:
            return "vessels"  # nothing pairs, which the caller reports
        if evident := next(filter(None, map(_evident_part, looked_at)), None):
            return evident
        possible = set(self._true_masks())
        if len(possible - {"artery_vein"}) == 1:
            return min(possible - {"artery_vein"})
        choices = [task for task, part in parts.items() if part in possible] or list(parts)
        raise InputError(
            f"{paths[0].parent}: say what its masks are with --task: one of {', '.join(choices)}"
        )


def _evident_part(path: Path) -> str | None:
    """``vessels`` if a picture shows a vessel tree, and ``artery_vein`` if that is in several colours."""
    try:
        mask = read_mask(path)
    except InputError:
        return "artery_vein" if is_coloured(path) else None
    mask = ~mask if 2 * np.count_nonzero(mask) > mask.size else mask
    _, _, width, height, area = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:].T
    spans = np.maximum(width, height) >= _TREE_SPAN * min(mask.shape)
    return "vessels" if (spans & (area < _TREE_FILL * width * height)).any() else None
