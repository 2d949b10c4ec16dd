"""One algorithm's predictions as they lie on disk, each read only when it is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from fundusforge.datasets.formats.grades import GRADE_COLUMNS
from fundusforge.datasets.formats.graphs import read_graph
from fundusforge.datasets.formats.masks.files import MaskFile
from fundusforge.datasets.formats.pictures import size_text
from fundusforge.datasets.predictions.zips import Unpacked
from fundusforge.datasets.types import PREDICTED_LAYERS, Prediction
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import ARCH, DISC, FOVEA

# What each kind of layer or table lets us score, besides itself.
_IMPLIED_PARTS = {
    "disc": ("disc_centre",),
    "graph": ("widths", "bifurcations"),
    "grades/dr_grade": ("grades/referable_dr",),
}
_LANDMARK_PARTS = ("disc_centre", "fovea", "arch", "laterality")


@dataclass(frozen=True)
class Crop:
    """The square that a tool cut round the field of view, whose circle has this centre and radius.

    A ``square`` is centred on the circle. A ``padded_box`` is the circle's bounding box, cut off by the
    photograph's edges and then padded evenly. Points are given in a square of ``side_px``, if that is fixed.
    """

    shape: Literal["square", "padded_box"]
    x: float
    y: float
    radius: float
    side_px: int | None = None

    def to_photograph(self, shape: tuple[int, ...], side_px: int | None = None) -> np.ndarray:
        """The (2, 3) affine map from a square of ``side_px`` to a photograph of ``shape``."""
        centre = np.array([self.x, self.y])
        if self.shape == "square":
            side, corner = 2 * self.radius, centre - self.radius
        else:
            start = np.maximum(np.floor(centre - self.radius), 0)
            size = np.minimum(np.array(shape[1::-1]) - start, 2 * self.radius)
            side, corner = size.max(), start - (size.max() - size) // 2
        scale = side / (side_px or self.side_px or side)
        # A box is resized, which aligns the pixels' edges; a square is warped, which aligns their centres.
        offset = corner if self.shape == "square" else corner + (scale - 1) / 2
        return np.column_stack([scale * np.eye(2), offset])

    def field_share(self, shape: tuple[int, ...]) -> float:
        """The share of the square that the field of view fills, in a photograph of ``shape``."""
        reach = np.sqrt(np.maximum(self.radius**2 - (np.arange(shape[0]) - self.y) ** 2, 0))
        chords = np.ptp(np.clip([self.x - reach, self.x + reach], -0.5, shape[1] - 0.5), axis=0)
        return float(chords.sum() / self.to_photograph(shape, 1)[0, 0] ** 2) or np.nan

    def restore(self, layer: np.ndarray, shape: tuple[int, ...], path: Path, *, labels: bool) -> np.ndarray:
        """A layer of the square, in the photograph's frame."""
        if layer.shape[0] != layer.shape[1]:
            raise InputError(f"{path}: is {size_text(layer.shape)}, but this tool's masks are square")
        flags = cv2.INTER_NEAREST if labels else cv2.INTER_LINEAR
        moved = cv2.warpAffine(layer, self.to_photograph(shape, len(layer)), shape[1::-1], flags=flags)
        return moved if labels else keep_binary(moved, layer)


@dataclass(frozen=True)
class Filed:
    """One image's prediction.

    Attributes
    ----------
    layers : a layer or ``lesions/KIND`` -> its file
    known : what needs no further reading
    crop : the tool's frame, if that is not the photograph's
    of_square : the measurements that are shares of the crop's whole square, and not of the field of view
    failure, seconds : why the algorithm gave nothing, and how long it took
    faults : a part, or a whole table -> why it cannot be read
    origin : the ZIP file that its files come from
    """

    layers: Mapping[str, MaskFile] = field(default_factory=dict)
    graph: Path | None = None
    known: Prediction = field(default_factory=Prediction)
    crop: Crop | None = None
    of_square: tuple[str, ...] = ()
    failure: str = ""
    seconds: float | None = None
    faults: Mapping[str, str] = field(default_factory=dict)
    origin: Unpacked | None = None

    def load(self, shape: tuple[int, ...]) -> Prediction:
        """The prediction as `read` gives it. Its first fault is an error."""
        prediction, faults = self.read(shape)
        for cause in faults.values():
            raise InputError(cause)
        return prediction

    def read(self, shape: tuple[int, ...]) -> tuple[Prediction, dict[str, str]]:
        """All that can be read, in the frame of a photograph of ``shape``, and the faults of the rest."""
        parts: dict[str, Any] = {"lesions": dict(self.known.lesions)}
        faults = dict(self.faults)
        for part in (*self.layers, *["graph"] * bool(self.graph)):
            group, _, name = part.rpartition("/")
            try:
                (parts[group] if group else parts)[name] = self._part(part, shape)
            except (InputError, OSError) as error:
                faults[part] = str(error)
        if self.crop is not None and (landmarks := self.known.landmarks) is not None:
            move = self.crop.to_photograph(shape)
            parts["landmarks"] = replace(landmarks, points=landmarks.points @ move[:, :2] + move[:, 2])
        if self.crop is not None and self.of_square:
            share, given = self.crop.field_share(shape), self.known.measurements
            parts["measurements"] = {c: v / share if c in self.of_square else v for c, v in given.items()}
        named = self.origin.named if self.origin else str
        return replace(self.known, **parts), {part: named(cause) for part, cause in faults.items()}

    def parts(self) -> set[str]:
        """The tasks that this prediction answers."""
        stored = {*self.layers, *(["graph"] if self.graph else [])}
        stored |= {part for part in self.faults if part in PREDICTED_LAYERS or "/" in part}
        return with_implied(stored) | parts_of(self.known)

    def _part(self, part: str, shape: tuple[int, ...]) -> Any:
        if part == "graph" and self.graph:
            return read_graph(self.graph)[0]
        file = self.layers[part]
        layer = file.read(part).values
        return (
            self.crop.restore(layer, shape, file.path, labels=part == "artery_vein") if self.crop else layer
        )


@dataclass(frozen=True)
class Submission:
    """An algorithm's predictions by ID.

    ``parts`` are the tasks that it takes on, so that an image without one of them is a failure.
    ``spare`` names its files and rows that belong to no ID, and ``notes`` say what else was not read.
    """

    filed: Mapping[str, Filed]
    parts: frozenset[str]
    spare: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def fault_of(faults: Mapping[str, str], part: str) -> str:
    """Why a task's part could not be read, among the faults that `Filed.read` gives; empty if it could."""
    sources = [part, part.partition("/")[0], *(name for name, own in _IMPLIED_PARTS.items() if part in own)]
    sources += ["landmarks"] if part in _LANDMARK_PARTS else []
    return next((faults[source] for source in sources if source in faults), "")


def parts_of(prediction: Prediction) -> set[str]:
    """The tasks that a prediction answers."""
    simple = (*PREDICTED_LAYERS, "graph", "widths", "bifurcations", "crossings")
    parts = {name for name in simple if getattr(prediction, name) is not None}
    parts |= {f"lesions/{kind}" for kind in prediction.lesions}
    parts |= {f"measurements/{column}" for column in prediction.measurements}
    parts = with_implied(
        parts | {f"grades/{GRADE_COLUMNS[c]}" for c in prediction.grades if c in GRADE_COLUMNS}
    )
    if (landmarks := prediction.landmarks) is not None:
        seen = landmarks.visible
        given = {"disc_centre": seen[DISC], "fovea": seen[FOVEA], "arch": seen[ARCH].any()}
        parts |= {part for part, known in {**given, "laterality": landmarks.eye}.items() if known}
    return parts


def keep_binary(moved: np.ndarray, original: np.ndarray) -> np.ndarray:
    """An interpolated layer, made a mask again if the original was one."""
    binary = original.dtype == np.uint8 and not cv2.countNonZero(cv2.inRange(original, 1, 254))
    return cv2.compare(moved, 127, cv2.CMP_GT) if binary else moved


def with_implied(stored: set[str]) -> set[str]:
    """Parts, and the tasks that they let us score besides."""
    return (stored - {"graph"}).union(*(_IMPLIED_PARTS.get(name, ()) for name in stored))
