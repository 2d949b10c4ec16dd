"""One algorithm's predictions as they lie on disk, each read only when it is scored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from fundusforge.datasets.formats.graphs import read_graph
from fundusforge.datasets.formats.pictures import read_labels, read_probability, size_text
from fundusforge.datasets.formats.pixel_codes import Colour
from fundusforge.datasets.types import PREDICTED_LAYERS, Prediction
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import ARCH, DISC, FOVEA

MASK_PARTS = PREDICTED_LAYERS
# What each kind of layer or table lets us score, besides itself.
_IMPLIED_PARTS = {"disc": ("disc_centre",), "graph": ("widths", "bifurcations")}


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

    def restore(self, layer: np.ndarray, shape: tuple[int, ...], path: Path, *, labels: bool) -> np.ndarray:
        """A layer of the square, in the photograph's frame."""
        if layer.shape[0] != layer.shape[1]:
            raise InputError(f"{path}: is {size_text(layer.shape)}, but this tool's masks are square")
        flags = cv2.INTER_NEAREST if labels else cv2.INTER_LINEAR
        moved = cv2.warpAffine(layer, self.to_photograph(shape, len(layer)), shape[1::-1], flags=flags)
        return moved if labels else keep_binary(moved, layer)


@dataclass(frozen=True)
class LayerFile:
    """A picture file. With ``colours`` it is a label map in those; ``blended`` allows mixtures of them."""

    path: Path
    colours: Mapping[Colour, int] | None = None
    blended: bool = False


@dataclass(frozen=True)
class Filed:
    """One image's prediction.

    ``layers`` are by part: one of MASK_PARTS, or ``lesions/KIND``. ``known`` holds what needs no further
    reading, ``failure`` why the algorithm gave nothing, and ``seconds`` how long it took.
    """

    layers: Mapping[str, LayerFile] = field(default_factory=dict)
    graph: Path | None = None
    known: Prediction = field(default_factory=Prediction)
    crop: Crop | None = None
    failure: str = ""
    seconds: float | None = None

    def load(self, shape: tuple[int, ...]) -> Prediction:
        """The prediction, in the frame of a photograph of ``shape`` if the tool cropped it."""
        layers = {part: self._layer(part, file, shape) for part, file in self.layers.items()}
        parts: dict[str, Any] = {part: layers.pop(part) for part in MASK_PARTS if part in layers}
        if layers:
            parts["lesions"] = {part.removeprefix("lesions/"): layer for part, layer in layers.items()}
        if self.graph is not None:
            parts["graph"] = read_graph(self.graph)[0]
        if self.crop is not None and (landmarks := self.known.landmarks) is not None:
            move = self.crop.to_photograph(shape)
            parts["landmarks"] = replace(landmarks, points=landmarks.points @ move[:, :2] + move[:, 2])
        return replace(self.known, **parts)

    def parts(self) -> set[str]:
        """The tasks that this prediction answers."""
        stored = {*self.layers, *(["graph"] if self.graph else [])}
        return set(_with_implied(stored)) | parts_of(self.known)

    def _layer(self, part: str, file: LayerFile, shape: tuple[int, ...]) -> np.ndarray:
        labels = part == "artery_vein"
        if file.colours is not None:
            layer = read_labels(file.path, file.colours, blended=file.blended)
            layer = layer if labels else layer * np.uint8(255)
        else:
            layer = read_labels(file.path) if labels else read_probability(file.path)
        return layer if self.crop is None else self.crop.restore(layer, shape, file.path, labels=labels)


@dataclass(frozen=True)
class Submission:
    """An algorithm's predictions by ID.

    ``parts`` are the tasks that it takes on, so that an image without one of them is a failure.
    ``spare`` names its files and rows that belong to no ID.
    """

    filed: Mapping[str, Filed]
    parts: frozenset[str]
    spare: tuple[str, ...] = ()


def parts_of(prediction: Prediction) -> set[str]:
    """The tasks that a prediction answers."""
    simple = (*MASK_PARTS, "graph", "widths", "bifurcations", "crossings")
    parts = set(_with_implied({name for name in simple if getattr(prediction, name) is not None}))
    parts |= {f"lesions/{kind}" for kind in prediction.lesions}
    parts |= {f"measurements/{column}" for column in prediction.measurements}
    if (landmarks := prediction.landmarks) is not None:
        seen = landmarks.visible
        given = {"disc_centre": seen[DISC], "fovea": seen[FOVEA], "arch": seen[ARCH].any()}
        parts |= {part for part, known in {**given, "laterality": landmarks.eye}.items() if known}
    return parts


def keep_binary(moved: np.ndarray, original: np.ndarray) -> np.ndarray:
    """An interpolated layer, made a mask again if the original was one."""
    binary = original.dtype == np.uint8 and not cv2.countNonZero(cv2.inRange(original, 1, 254))
    return cv2.compare(moved, 127, cv2.CMP_GT) if binary else moved


def _with_implied(stored: set[str]) -> Iterator[str]:
    yield from stored - {"graph"}
    for name in stored:
        yield from _IMPLIED_PARTS.get(name, ())
