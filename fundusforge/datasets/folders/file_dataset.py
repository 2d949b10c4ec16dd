"""A dataset whose samples lie in ordinary files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.graphs import read_graph
from fundusforge.datasets.formats.pictures import (
    read_image,
    read_labels,
    read_mask,
    read_probability,
    size_text,
)
from fundusforge.datasets.formats.records import centre_landmarks
from fundusforge.datasets.types import Dataset, Photograph, Sample, Truth
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import Landmarks

# Experts' centres of one disc lie within a tenth of its diameter on HRF; a slip in copying is far more.
_AGREEMENT_DIAMETERS = 0.25


@dataclass(frozen=True)
class Entry:
    """Where one sample lies, and what tables say of it.

    Attributes
    ----------
    masks : field of `Truth` -> file
    lesions : kind -> file, or None where the eye is known to have none
    known : the parts of the truth that need no further reading
    disc_marks : each expert's (x, y, diameter) of the disc, in a macula-centred photograph
    shape : (H, W), if a table gives it
    """

    id: str
    image: Path | None
    masks: Mapping[str, Path] = field(default_factory=dict)
    lesions: Mapping[str, Path | None] = field(default_factory=dict)
    graph: Path | None = None
    known: Truth = field(default_factory=Truth)
    disc_marks: tuple[tuple[float, ...], ...] = ()
    shape: tuple[int, int] | None = None
    um_per_px: float | None = None
    population: str | None = None


@dataclass(frozen=True)
class FileDataset(Dataset):
    """Entries that are read on demand. ``layout`` names the database or layout that they follow."""

    layout: str
    entries: tuple[Entry, ...]

    @cached_property
    def ids(self) -> Sequence[str]:  # type: ignore[override]
        return [entry.id for entry in self.entries]

    @property
    def description(self) -> Mapping[str, object]:
        return {"layout": self.layout}

    @property
    def paths(self) -> Sequence[Path]:
        files = ((e.image, e.graph, *e.masks.values(), *e.lesions.values()) for e in self.entries)
        return [path for own in files for path in own if path]

    def photograph(self, index: int) -> Photograph:
        entry = self.entries[index]
        if entry.image is None:
            raise InputError(f"{entry.id}: the folder holds its truth but not its photograph")
        return Photograph(entry.id, read_image(entry.image), entry.um_per_px)

    def sample(self, index: int) -> Sample:
        entry = self.entries[index]
        image = _blank(entry) if entry.image is None else read_image(entry.image)
        return Sample(entry.id, image, _truth(entry, image), entry.um_per_px, entry.population)


def _blank(entry: Entry) -> np.ndarray:
    """A black picture, in place of the photograph that a folder of truth alone lacks."""
    files = [path for path in (*entry.masks.values(), *entry.lesions.values()) if path]
    if entry.shape is None and not files:
        raise InputError(f"{entry.id}: its size is unknown; add its photograph, or a row in images.csv")
    return np.zeros((*(entry.shape or read_image(files[0]).shape[:2]), 3), np.uint8)


def _truth(entry: Entry, image: np.ndarray) -> Truth:
    shape = image.shape[:2]
    parts: dict[str, Any] = {name: _layer(name, path, shape) for name, path in entry.masks.items()}
    parts["lesions"] = {
        kind: _layer(kind, path, shape) if path else np.zeros(shape, bool)
        for kind, path in entry.lesions.items()
    }
    landmarks = _agreed_disc(entry.disc_marks, image) if entry.disc_marks else entry.known.landmarks
    if entry.graph is not None:
        parts["graph"], arch = read_graph(entry.graph)
        landmarks = landmarks and replace(landmarks, arch=arch)
    return replace(entry.known, landmarks=landmarks, **parts)


def _layer(name: str, path: Path, shape: tuple[int, ...]) -> np.ndarray:
    layer = {"artery_vein": read_labels, "coverage": read_probability}.get(name, read_mask)(path)  # type: ignore[operator]
    if layer.shape != shape:
        raise InputError(f"{path}: is {size_text(layer.shape)}, but its photograph is {size_text(shape)}")
    return layer


def _agreed_disc(marks: tuple[tuple[float, ...], ...], image: np.ndarray) -> Landmarks:
    """The mean of the experts' marks that lie near the brightest one, since the disc is bright."""
    discs = np.array(marks)
    best = max(discs, key=lambda disc: _brightness(image, *disc))
    x, y, diameter = discs[np.hypot(*(discs - best)[:, :2].T) <= _AGREEMENT_DIAMETERS * best[2]].mean(axis=0)
    eye = "left" if x < image.shape[1] / 2 else "right"
    return centre_landmarks((x, y), eye=eye, disc_radius_px=float(diameter / 2))  # type: ignore[arg-type]


def _brightness(image: np.ndarray, x: float, y: float, diameter: float) -> float:
    """The mean over the square inscribed in a disc."""
    half = diameter / 8**0.5
    rows, columns = (slice(max(round(centre - half), 0), max(round(centre + half), 0)) for centre in (y, x))
    square = image[rows, columns]
    return float(square.mean()) if square.size else 0.0
