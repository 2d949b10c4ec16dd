"""A sample as named arrays, which is how an HDF5 file holds it. docs/format.md lists the names."""

import json
import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.pictures import check_size
from fundusforge.datasets.formats.records import POINT_COLUMNS
from fundusforge.datasets.hdf5.arrays import DamageError, text
from fundusforge.datasets.types import LAYER_GROUPS, LAYERS, Lesion, Photograph, Sample, Truth, layers_of
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.landmarks import COUNT, Landmarks

Arrays = Mapping[str, np.ndarray]

_ROWS = ("measurements", "grades")  # each is one row, with a named column for each value
PHOTOGRAPH_NAMES = ("image", "um_per_px")
_GRAPH_NAMES = tuple(field.name for field in fields(VesselGraph))
_ARCH_NAMES = ("landmarks/superior_arch", "landmarks/inferior_arch")
_LESION_ROW = np.dtype([("kind", "S32"), ("x", "<f8"), ("y", "<f8"), ("area_px", "<f8"), ("form", "S32")])
_FILE_NAME = re.compile(r"(?!\.)[^/\\\x00-\x1f\x7f\ud800-\udfff]+")
_MAX_NAME_BYTES = 200  # with a suffix, it still fits the 255 of most file systems


def is_file_name(name: str) -> bool:
    """Whether an ID or a lesion kind can name a file without leading out of its folder."""
    return bool(_FILE_NAME.fullmatch(name)) and not Path(name).drive and len(name.encode()) <= _MAX_NAME_BYTES


def to_arrays(sample: Sample) -> dict[str, np.ndarray]:
    """Everything in ``sample`` but its ID. What is unknown is left out."""
    truth = sample.truth
    arrays = {"image": sample.image}
    for name, layer in layers_of(truth).items():
        # HDF5 has no boolean type, and MATLAB reads h5py's stand-in for one as words.
        arrays[name] = np.asarray(layer, bool).view(np.uint8) if LAYERS.get(name, "mask") == "mask" else layer
    arrays |= {name: array for name in POINT_COLUMNS if (array := getattr(truth, name)) is not None}
    if truth.graph is not None:
        arrays |= {f"graph/{name}": getattr(truth.graph, name) for name in _GRAPH_NAMES}
    if truth.landmarks is not None:
        arrays |= _landmark_arrays(truth.landmarks)
    if truth.lesion_records:
        arrays["lesion_records"] = np.array(
            [(one.kind, one.x, one.y, one.area_px, one.form) for one in truth.lesion_records], _LESION_ROW
        )
    for name in _ROWS:
        if row := getattr(truth, name):
            arrays[name] = np.array(tuple(row.values()), [(column, "<f8") for column in row])
    if sample.um_per_px is not None:
        arrays["um_per_px"] = np.array(sample.um_per_px, np.float64)
    if sample.population is not None:
        arrays["population"] = text(sample.population)
    if sample.parameters:
        arrays["parameters"] = text(json.dumps(dict(sample.parameters), default=np.generic.item))
    _check_pictures(arrays)
    return arrays


def _landmark_arrays(landmarks: Landmarks) -> dict[str, np.ndarray]:
    arrays = {
        "landmarks/points": landmarks.points,
        "landmarks/visible": landmarks.visible.astype(np.uint8),
        "landmarks/disc_radius_px": np.array(landmarks.disc_radius_px, np.float64),
    }
    if landmarks.eye is not None:
        arrays["landmarks/eye"] = text(landmarks.eye)
    if landmarks.arch is not None:
        arrays.update(zip(_ARCH_NAMES, landmarks.arch, strict=True))
    return arrays


def to_photograph(sample_id: str, arrays: Arrays) -> Photograph:
    """The picture and its scale, from at least the arrays of PHOTOGRAPH_NAMES."""
    _check_pictures(arrays)
    return Photograph(
        sample_id, arrays["image"], float(arrays["um_per_px"]) if "um_per_px" in arrays else None
    )


def to_sample(sample_id: str, arrays: Arrays) -> Sample:
    """The inverse of `to_arrays`. Shapes and indices are checked, since compiled code trusts them."""
    photograph = to_photograph(sample_id, arrays)
    labels: dict[str, Any] = {
        name: _as_mask(arrays[name]) if kind == "mask" else arrays[name]
        for name, kind in LAYERS.items()
        if name in arrays
    }
    for name in POINT_COLUMNS.keys() & arrays.keys():
        labels[name] = _shaped(arrays, name, (-1, len(POINT_COLUMNS[name])))
    if "graph/points" in arrays:
        labels["graph"] = _graph(arrays)
    if "landmarks/points" in arrays:
        labels["landmarks"] = _landmarks(arrays)
    for name in arrays.keys() & _ROWS:
        labels[name] = {column: float(arrays[name][column]) for column in arrays[name].dtype.names or ()}
    rows = arrays["lesion_records"].tolist() if "lesion_records" in arrays else ()
    records = tuple(Lesion(kind.decode(), x, y, area, form.decode()) for kind, x, y, area, form in rows)
    for group in LAYER_GROUPS:
        labels[group] = {name: _as_mask(mask) for name, mask in _members(arrays, group).items()}
    truth = Truth(lesion_records=records, **labels)
    parameters = dict(json.loads(_text(arrays, "parameters") or "{}"))
    population = _text(arrays, "population")
    return Sample(sample_id, photograph.image, truth, photograph.um_per_px, population, parameters)


def is_tabular(name: str) -> bool:
    """Whether an array is one of the small ones that a table of the truth shows."""
    return name in (*_ROWS, "um_per_px", "population", "parameters") or name.startswith("landmarks/")


def _as_mask(stored: np.ndarray) -> np.ndarray:
    return stored.view(bool) if stored.max() <= 1 else stored.astype(bool)


def _text(arrays: Arrays, name: str) -> str | None:
    return arrays[name].item().decode() if name in arrays else None


def _members(arrays: Arrays, group: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(f"{group}/"): arrays[name] for name in arrays if name.startswith(f"{group}/")}


def _shaped(arrays: Arrays, name: str, shape: tuple[int, ...], kinds: str = "fiu") -> np.ndarray:
    """An array of numbers with this shape, where a first length of -1 stands for any."""
    array = arrays[name]
    expected = (*array.shape[:1], *shape[1:]) if shape[0] == -1 else shape
    if array.shape != expected or array.ndim != len(shape) or array.dtype.kind not in kinds:
        raise DamageError(f"{name} holds {array.dtype} of shape {array.shape}, where {shape} is expected")
    return array


def _check_pictures(arrays: Arrays) -> None:
    image = arrays["image"]
    members = [member for group in LAYER_GROUPS for member in _members(arrays, group).items()]
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise DamageError(f"image holds {image.dtype} of shape {image.shape}, not 8-bit RGB")
    check_size(image.shape, "image")
    if not all(is_file_name(name) for name, _ in members):
        raise DamageError("a lesion kind cannot serve as a folder's name")
    for name, label in (*((name, arrays.get(name)) for name in LAYERS), *members):
        if label is not None and (label.shape != image.shape[:2] or label.dtype != np.uint8):
            raise DamageError(
                f"{name} holds {label.dtype} of shape {label.shape}; the image is {image.shape}"
            )


def _graph(arrays: Arrays) -> VesselGraph:
    points, kinds = _shaped(arrays, "graph/points", (-1, 2)), _shaped(arrays, "graph/kinds", (-1,), "iu")
    widths = _shaped(arrays, "graph/widths", (len(points),))
    offsets = _shaped(arrays, "graph/offsets", (len(kinds) + 1,), "i")
    nodes = _shaped(arrays, "graph/nodes", (len(kinds), 2), "i")
    ordered = offsets[0] == 0 and offsets[-1] == len(points) and (offsets[1:] > offsets[:-1]).all()
    if not ordered or not ((nodes >= 0) & (nodes < max(len(points), nodes.size))).all():
        raise DamageError("the graph's offsets or nodes are out of range")
    return VesselGraph(points, widths, offsets, nodes, kinds)


def _landmarks(arrays: Arrays) -> Landmarks:
    eye: Any = _text(arrays, "landmarks/eye")
    if eye not in (None, "left", "right"):
        raise DamageError("landmarks/eye is neither left nor right")
    arch = [_shaped(arrays, name, (-1, 2)) for name in _ARCH_NAMES if name in arrays]
    return Landmarks(
        _shaped(arrays, "landmarks/points", (COUNT, 2)),
        _shaped(arrays, "landmarks/visible", (COUNT,)).astype(bool),
        eye,
        float(arrays["landmarks/disc_radius_px"]),
        (arch[0], arch[1]) if arch else None,
    )
