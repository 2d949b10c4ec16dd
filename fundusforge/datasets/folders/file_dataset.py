"""A dataset whose samples lie in ordinary files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.graphs import read_graph
from fundusforge.datasets.formats.masks.decoding import Layer
from fundusforge.datasets.formats.masks.files import MaskFile
from fundusforge.datasets.formats.pictures import read_image, read_pixels, read_um_per_px, size_text
from fundusforge.datasets.formats.pixel_codes import picture_shaped
from fundusforge.datasets.formats.records import centre_landmarks
from fundusforge.datasets.types import Dataset, Photograph, Sample, Truth
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import Landmarks

# Experts' centres of one disc lie within a tenth of its diameter on HRF; a slip in copying is far more.
_AGREEMENT_DIAMETERS = 0.25


@dataclass(frozen=True)
class SampleFiles:
    """Where one sample lies, and what tables say of it.

    Attributes
    ----------
    masks : a layer, ``lesions/KIND`` or ``ignored/LAYER`` -> its file, or None where it is known to be empty
    known : the parts of the truth that need no further reading
    disc_marks : each expert's (x, y, diameter) of the disc, in a macula-centred photograph
    shape : (H, W), if a table gives it
    fault : why its truth cannot be read
    """

    id: str
    image: Path | None
    masks: Mapping[str, MaskFile | None] = field(default_factory=dict)
    graph: Path | None = None
    known: Truth = field(default_factory=Truth)
    disc_marks: tuple[tuple[float, ...], ...] = ()
    shape: tuple[int, int] | None = None
    um_per_px: float | None = None
    population: str | None = None
    fault: str = ""

    @property
    def paths(self) -> list[Path]:
        """Its files."""
        return [
            path for path in (self.image, self.graph, *(m and m.path for m in self.masks.values())) if path
        ]


@dataclass(frozen=True)
class FileDataset(Dataset):
    """Entries that are read on demand. ``layout`` names the database or layout that they follow.

    ``tables`` are the files that were read when it was opened, and ``notes`` say what was passed over.
    """

    layout: str
    entries: tuple[SampleFiles, ...]
    tables: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def ids(self) -> Sequence[str]:  # type: ignore[override]
        return [entry.id for entry in self.entries]

    @property
    def description(self) -> Mapping[str, object]:
        return {"layout": self.layout}

    @property
    def paths(self) -> Sequence[Path]:
        return [*self.tables, *(path for entry in self.entries for path in entry.paths)]

    def photograph(self, index: int) -> Photograph:
        entry = self.entries[index]
        if entry.image is None:
            raise InputError(f"{entry.id}: the folder holds its truth but not its photograph")
        return Photograph(entry.id, read_image(entry.image), entry.um_per_px or read_um_per_px(entry.image))

    def sample(self, index: int) -> Sample:
        entry = self.entries[index]
        if entry.fault:
            raise InputError(entry.fault)
        taken = (
            self.photograph(index) if entry.image else Photograph(entry.id, _blank(entry), entry.um_per_px)
        )
        return Sample(entry.id, taken.image, _truth(entry, taken.image), taken.um_per_px, entry.population)


def _blank(entry: SampleFiles) -> np.ndarray:
    """A black picture, in place of the photograph that a folder of truth alone lacks."""
    file, known = next(filter(None, entry.masks.values()), None), entry.known
    if entry.shape is None and file is None and (entry.graph or known.landmarks):
        raise InputError(f"{entry.id}: its size is unknown; add its photograph, or a row in images.csv")
    shape = entry.shape or (
        picture_shaped(read_pixels(file.path), str(file.path), 32).shape[:2] if file else (1, 1)
    )
    return np.zeros((*shape, 3), np.uint8)


def _truth(entry: SampleFiles, image: np.ndarray) -> Truth:
    shape = image.shape[:2]
    parts: dict[str, Any] = {"lesions": {}, "ignored": {}}
    for part, file in entry.masks.items():
        layer = file.read(part) if file else Layer(np.zeros(shape, bool))
        if file and layer.values.shape != shape:
            size = size_text(layer.values.shape)
            raise InputError(f"{file.path}: is {size}, but its photograph is {size_text(shape)}")
        group, _, name = part.rpartition("/")
        (parts[group] if group else parts)[name] = layer.values
        if layer.ignored is not None:
            parts["ignored"][name] = layer.ignored
    landmarks = _agreed_disc(entry.disc_marks, image) if entry.disc_marks else entry.known.landmarks
    if entry.graph is not None:
        parts["graph"], arch = read_graph(entry.graph)
        landmarks = landmarks and replace(landmarks, arch=arch)
    return replace(entry.known, landmarks=landmarks, **parts)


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
