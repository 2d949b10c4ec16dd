"""Finding what a prediction holds: a folder, a ZIP file, a bare folder of masks or a single CSV file."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fundusforge.datasets.arguments import StrPath
from fundusforge.datasets.diagnoses import GRADE_LEVELS, LESION_KINDS
from fundusforge.datasets.folders.contents import (
    PREDICTION_TABLES,
    children,
    contents,
    folder_part,
)
from fundusforge.datasets.folders.gathering import MEASURED, Gathering, unread_columns
from fundusforge.datasets.folders.pairing import Pairing
from fundusforge.datasets.formats import records
from fundusforge.datasets.formats.grades import grade_headings
from fundusforge.datasets.formats.masks.codes import Codes, Declarations, parse_codes
from fundusforge.datasets.formats.outputs import starts_with
from fundusforge.datasets.formats.pictures import picture_name
from fundusforge.datasets.formats.tables import CsvTable, column_name, read_table
from fundusforge.datasets.predictions.on_disk import Filed, Submission, with_implied
from fundusforge.datasets.predictions.zips import Unpacked
from fundusforge.datasets.sources import HDF5_SUFFIXES
from fundusforge.datasets.types import PREDICTED_LAYERS, Prediction
from fundusforge.errors import InputError

RUN_TABLE = "run.csv"  # each image's time, and why it failed
RUN_JOURNAL = ".run"
_TASK_PARTS = {
    **{part: part for part in PREDICTED_LAYERS},
    **{kind: f"lesions/{kind}" for kind in LESION_KINDS},
}
# Files that only one tool writes. Its masks are cropped, and must not be read as ours.
_TOOL_FILES = {
    "bounds.csv": "vascx",
    "M0/crop_info.csv": "automorph",
    "Results/M0/crop_info.csv": "automorph",
}
_AUTOMORPH_COLUMNS = {"cdr_vertical", "cdr_horizontal", "disc_height"}
_POINT_TASKS = ("disc", "fovea", *records.POINT_COLUMNS)


def read_submission(
    source: StrPath | Mapping[str, Prediction],
    ids: Sequence[str],
    *,
    tasks: Collection[str] = (),
    tool: StrPath | None = None,
    true_masks: Callable[[], Collection[str]] = tuple,
    codes: Declarations = None,
) -> Submission:
    """Pair an algorithm's output with the IDs of a dataset.

    ``tasks`` says what bare files are. Without it that is told from the files, or from ``true_masks``, which
    gives the masks and grades that the truth has. ``tool`` names the tool that wrote them, and ``codes`` says
    what the values of its masks mean. A bad file or row is a fault of its image, and raises nothing here.
    """
    found = _Found(Pairing(ids), parse_codes(codes), tasks, true_masks)
    if isinstance(source, Mapping):
        paired, found.unpaired[""], clashes = found.pairing.rows(source, Path("predictions"))
        for cause in clashes.values():
            raise InputError(cause)
        return found.submission({image_id: Filed(known=known) for image_id, known in paired.items()})
    path = Path(source).absolute()
    if not path.exists():
        raise InputError(f"{source}: no such file or folder")
    if path.suffix.lower() in HDF5_SUFFIXES and path.is_file():
        raise InputError(f"{source}: predictions are a folder or a CSV file, not HDF5; the truth comes first")
    if path.suffix.lower() != ".zip" or path.is_dir():
        return found.read(path, tool)
    origin = Unpacked(path)
    try:
        submission = found.read(origin.folder, tool)
    except InputError as error:
        raise InputError(origin.named(str(error))) from None
    filed = {
        image_id: replace(one, origin=origin, faults={k: origin.named(c) for k, c in one.faults.items()})
        for image_id, one in submission.filed.items()
    }
    return replace(submission, filed=filed, notes=tuple(map(origin.named, submission.notes)))


class _Found(Gathering):
    """What one algorithm's files say."""

    def __init__(
        self,
        pairing: Pairing,
        codes: Codes,
        tasks: Collection[str],
        true_masks: Callable[[], Collection[str]],
    ) -> None:
        super().__init__(pairing, codes)
        self._tasks, self._true_masks = tasks, true_masks
        self._fields: dict[str, dict[str, Any]] = {}  # further fields of Filed

    def read(self, path: Path, tool: StrPath | None) -> Submission:
        root = path if path.is_dir() else path.parent
        if tool is not None:
            self._add_tool_output(path, tool)
        elif path.is_dir():
            self._add_folder(_unwrapped(path)[-1])
        elif picture_name(path):
            self._add_bare_masks([path])
        else:
            self._add_bare_table(read_table(path))
        if "artery_vein" in self.parts and "vessels" not in self.parts:
            true = () if self._tasks else self._true_masks()
            if "vessels" in self._tasks or ("vessels" in true and "artery_vein" not in true):
                self.borrow("vessels", "artery_vein")
        self.notes = self.all_notes(root)
        filed = {
            image_id: Filed(
                self.layers[image_id],
                self.graphs.get(image_id),
                Prediction(**self.known[image_id]),
                faults=self.faults[image_id],
                **self._fields.get(image_id, {}),
            )
            for image_id in dict.fromkeys(
                [*self.layers, *self.graphs, *self.known, *self.faults, *self._fields]
            )
        }
        submission = self.submission(filed)
        for cause in (
            cause for one in filed.values() for cause in one.faults.values() if not submission.parts
        ):
            raise InputError(cause)  # nothing at all can be read
        return submission

    def submission(self, filed: Mapping[str, Filed]) -> Submission:
        parts = frozenset(with_implied(self.parts)).union(*(one.parts() for one in filed.values()))
        spare = dict.fromkeys(name for names in self.unpaired.values() for name in names)
        return Submission(filed, parts, tuple(spare), tuple(self.notes))

    def _add_tool_output(self, path: Path, tool: StrPath) -> None:
        from fundusforge.datasets.predictions.tools import add_tool_output, load_tool

        self._fields = add_tool_output(self, _unwrapped(path), load_tool(tool))

    def _add_folder(self, folder: Path) -> None:
        tools = [tool for name, tool in _TOOL_FILES.items() if (folder / name).is_file()]
        meta = folder / "meta.csv"  # as VascX's notebooks call it
        if tools or (meta.is_file() and starts_with("id,success,bounds")(meta)):
            tool = tools[0] if tools else "vascx"
            raise InputError(
                f"{folder}: looks like the output of {tool}, which is cropped; add --from {tool}"
            )
        held = contents(folder)
        if "run" not in held.tables and (folder / RUN_JOURNAL).is_dir():
            raise InputError(
                f"{folder}: the run that wrote it did not finish; continue it with `run --resume`"
            )
        if (folder / RUN_JOURNAL).is_dir():  # `run` has decoded its masks, so no grey in them is a class
            self.codes = Codes(graded=True)
        loose = held.pictures
        if (
            not (held.layers or loose)
            and len(held.masks) == 1
            and "lesion" not in held.masks[0].name.casefold()
        ):
            loose = self.pictures(held.masks.pop())
        self.add_layers(held, lambda part: part in PREDICTED_LAYERS or part.startswith("lesions/"))
        if loose and not self.parts:
            self._add_bare_masks(loose)
        else:
            self.others += loose
        self.others += held.others
        if "images" not in held.tables:  # else it is an export, whose truth alone needs no remark
            self.others += [path for part, path in held.layers.items() if part not in self.parts]
            self.others += [
                path for name, path in held.tables.items() if name not in (*PREDICTION_TABLES, "run")
            ]
        tables = {name: path for name, path in held.tables.items() if name in PREDICTION_TABLES}
        self.add_tables(tables, self._grades_asked() if "grades" in tables else ())
        if "run" in held.tables:
            self._fields = self.paired_rows("run", read_table(held.tables["run"]), _run_rows)
        alone = len(held.loose_tables) == 1 and not (self.parts or tables or self.graphs)
        for path in held.loose_tables:
            if alone:
                self._add_bare_table(read_table(path))
            elif not self._add_misnamed_table(path):
                self.others.append(path)

    def _add_bare_masks(self, paths: Sequence[Path]) -> None:
        """Masks that are what --task says, or their folder's name, or what alone they can be."""
        asked = [_TASK_PARTS[task] for task in self._tasks if task in _TASK_PARTS]
        named = [part for part in [folder_part(paths[0].parent.name)] if part in _TASK_PARTS.values()]
        parts = asked or (["disc"] if "landmarks" in self._tasks else named)
        paired, _, clashes = self.pairing.files(paths)
        groups: Mapping[str, Sequence[Path]] = {part: paths for part in parts if part}
        if len(parts) != 1 or clashes:
            groups = self.grouped(paths) or (groups if len(parts) == 1 else {})
        if not groups and (paired or clashes):
            possible = {part for part in self._true_masks() if part in _TASK_PARTS.values()}
            if len(possible - {"artery_vein"}) != 1:
                choices = [task for task, part in _TASK_PARTS.items() if part in possible] or list(
                    _TASK_PARTS
                )
                raise InputError(
                    f"{paths[0].parent}: say what its masks are with --task: one of {', '.join(choices)}. "
                    "If each holds several classes, declare those, as in --codes 1=disc,2=cup"
                )
            groups = {min(possible - {"artery_vein"}): paths}
        for part, own in (groups or {"vessels": paths}).items():  # if nothing pairs, the caller says so
            self.add_masks(part, own)
        self.add_other_half()

    def _add_misnamed_table(self, path: Path) -> bool:
        """Add a table among other files, if its columns tell what it is and nothing else has given that."""
        with suppress(InputError):
            table = read_table(path)
            given = {key for own in self.known.values() for key in own}
            point = _point_task(table)
            if point in ("disc", "fovea") and not self.parts & {"disc_centre" if point == "disc" else point}:
                self._add_points(table, point)
                return True
            names = [point] if point in records.POINT_COLUMNS else _evident_tables(table, ())
            if names and given.isdisjoint(names):
                for name in names:
                    self.add_table(name, table)
                return True
        return False

    def _add_bare_table(self, table: CsvTable) -> None:
        if set(table.columns) >= _AUTOMORPH_COLUMNS:
            return self._add_tool_output(table.path, "automorph")
        if {"x", "y"} <= set(table.columns):
            named = _point_task(table)
            kinds = [named] if named else [task for task in self._tasks if task in _POINT_TASKS]
            if len(kinds) != 1:
                table.refuse(None, f"say what its points are with --task: one of {', '.join(_POINT_TASKS)}")
            return self._add_points(table, kinds[0])
        asked = [task for task in self._tasks if task in GRADE_LEVELS]
        if not _evident_tables(table, asked):
            asked = self._grades_asked()
        names = _evident_tables(table, asked) or [
            "landmarks" if "landmarks" in self._tasks else "measurements"
        ]
        if names == ["landmarks"] and unread_columns(table):
            names.append("measurements")
        for name in names:
            self.add_table(name, table, asked)
        return None

    def _add_points(self, table: CsvTable, kind: str) -> None:
        if kind in records.POINT_COLUMNS:
            return self.add_table(kind, table)
        self.parts.add("disc_centre" if kind == "disc" else "fovea")
        for image_id, point in self.paired_rows("landmarks", table, records.read_xy).items():
            known = self.known[image_id]
            known["landmarks"] = records.with_point(known.get("landmarks"), kind, point)
        return None

    def _grades_asked(self) -> list[str]:
        """The grades that a column such as ``label`` could hold."""
        asked = [task for task in self._tasks if task in GRADE_LEVELS]
        if asked:
            return asked
        true = {part.removeprefix("grades/") for part in self._true_masks()}
        return [
            grade
            for grade in GRADE_LEVELS
            if grade in true - ({"referable_dr"} if "dr_grade" in true else set())
        ]


def _unwrapped(path: Path) -> list[Path]:
    """A path, and the folders inside it while each holds just the next, as in many archives."""
    chain = [path]
    while path.is_dir() and not (path / RUN_JOURNAL).exists():
        held = contents(path)
        folders = [each for each in held.others if each.is_dir()]
        known = held.layers or held.masks or held.graphs or held.tables or held.pictures or held.loose_tables
        if known or len(folders) != 1 or not children(folders[0]):
            break
        chain.append(path := folders[0])
    return chain


def _point_task(table: CsvTable) -> str | None:
    """What a table of x and y holds, if its name or its columns tell."""
    if not {"x", "y"} <= set(table.columns):
        return None
    words = {word.removesuffix("s") for word in column_name(table.path.stem).split("_")}
    named = [task for task in _POINT_TASKS if task.removesuffix("s") in words]
    return named[0] if len(named) == 1 else "widths" if "width_px" in table.columns else None


def _evident_tables(table: CsvTable, asked: Collection[str]) -> list[str]:
    """The tables of the layout whose columns a table has."""
    columns = set(table.columns)
    evident = {
        "landmarks": columns & {"disc_x", "fovea_x", "p7_x"} or columns == {"image", "eye"},
        "measurements": any(map(MEASURED.search, columns)),
        "grades": grade_headings(table, asked),
    }
    return [name for name, found in evident.items() if found]


def _run_rows(table: CsvTable) -> dict[str, dict[str, Any]]:
    rows = zip(table.numbers(["seconds"])[:, 0].tolist(), table.text("failure"), strict=True)
    return records.by_name(table, ({"seconds": None if math.isnan(s) else s, "failure": f} for s, f in rows))
