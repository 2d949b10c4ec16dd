"""Everything that the paper's detector learns, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.archives import load_arrays, save_arrays
from fundusforge.detector.classical.classifier import HIDDEN_UNITS, PixelClassifier
from fundusforge.detector.classical.features import FEATURES
from fundusforge.detector.paper.appearance import Appearance
from fundusforge.detector.paper.atlas import SIDE, Atlas
from fundusforge.detector.paper.shape import MODES, ShapeModel
from fundusforge.detector.resources import MODEL, MODEL_FORMAT
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import COUNT

_PARTS = {"classifier": PixelClassifier, "shape": ShapeModel, "atlas": Atlas, "appearance": Appearance}


@dataclass(frozen=True)
class DetectorModel:
    """The four learned parts. ``record`` says what they were learned from, as JSON values."""

    classifier: PixelClassifier
    shape: ShapeModel
    atlas: Atlas
    appearance: Appearance
    record: Mapping[str, Any]

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model as arrays and JSON, which run no code on loading."""
        arrays = {
            f"{part}.{name}": array for part in _PARTS for name, array in vars(getattr(self, part)).items()
        }
        save_arrays(path, *MODEL_FORMAT, self.record, arrays, overwrite=overwrite)


ModelSource = DetectorModel | str | Path | None


def load_model(source: ModelSource = None) -> DetectorModel:
    """The model in a file that `train` wrote; without one, the bundled model.

    Parameters
    ----------
    source
        A path, a model that is already loaded, or None.

    Returns
    -------
    DetectorModel

    Examples
    --------
    >>> fundusforge.load_model().shape.mean.shape
    (16, 2)
    """
    if isinstance(source, DetectorModel):
        return source
    if source is None:
        return _bundled()
    record, arrays = load_arrays(source, *MODEL_FORMAT)
    if not _is_sound(arrays):
        raise InputError(f"{source} is a damaged detector model: its arrays do not fit together")
    parts = {
        part: kind(*(np.ascontiguousarray(arrays[f"{part}.{field.name}"]) for field in fields(kind)))
        for part, kind in _PARTS.items()
    }
    return DetectorModel(**parts, record=record)


@cache
def _bundled() -> DetectorModel:
    return load_model(MODEL)


def _is_sound(arrays: Mapping[str, np.ndarray]) -> bool:
    """Whether the compiled kernels, which check no index, can trust these arrays."""
    pixels, (first, second) = np.size(arrays.get("appearance.distances", ())), HIDDEN_UNITS
    expected = {
        "classifier.first": (first, FEATURES + 1),
        "classifier.second": (second, first + 1),
        "classifier.third": (1, second + 1),
        "shape.mean": (COUNT, 2),
        "shape.modes": (MODES, COUNT, 2),
        "atlas.thickness": (SIDE, SIDE),
        "atlas.orientation": (SIDE, SIDE),
        "appearance.samples": (FEATURES, pixels),
        "appearance.distances": (pixels,),
        "appearance.offsets": (COUNT + 1,),
        "appearance.means": (COUNT, FEATURES),
        "appearance.spreads": (COUNT, FEATURES),
    }
    if {name: array.shape for name, array in arrays.items()} != expected:
        return False
    numeric = all(array.dtype.kind in "iuf" and np.isfinite(array).all() for array in arrays.values())
    whole = (
        arrays["appearance.offsets"].dtype.kind == "i" and arrays["appearance.distances"].dtype == np.uint8
    )
    return numeric and whole and bool((np.diff([0, *arrays["appearance.offsets"], pixels]) >= 0).all())
