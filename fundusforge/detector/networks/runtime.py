"""Running the networks with ONNX Runtime."""

import math
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundusforge.detector.canvas import Canvas, standard_view
from fundusforge.detector.networks.specification import (
    COARSEST_STRIDE,
    LAYOUT,
    NETWORKS,
    VESSEL,
    VOTE_STRIDE,
    VOTE_UNIT_PX,
    Specification,
)
from fundusforge.detector.resources import BUNDLED
from fundusforge.errors import InputError
from fundusforge.geometry.fov import FieldOfView
from fundusforge.parallel import threads

LEAST_GREEN = 0.3  # of the red level: the reddest cast that the networks were trained on


@dataclass(frozen=True)
class Maps:
    """A network's masks, on the view that it saw."""

    view: Canvas
    logits: np.ndarray

    def probability(self, plane: int) -> np.ndarray:
        """(h, w) float32 for one plane of the specification. ARTERY and VEIN take a vessel as given."""
        return 0.5 + 0.5 * np.tanh(self.logits[plane - VESSEL] / 2)

    def mask(self, plane: int) -> np.ndarray:
        """(h, w) bool: where the `probability` is over a half."""
        return self.logits[plane - VESSEL] > 0


@dataclass(frozen=True)
class Layout(Maps):
    """What the layout network says of a whole eye.

    Attributes
    ----------
    heat : (16, h / 4, w / 4) float32
        The log probability of each landmark's lying in each cell.
    votes : (2, 2), vote_spreads : (2,)
        Where the picture as a whole puts the disc and the fovea, inside it or not, and how surely, in pixels.
    retina : float
        The logit of the picture's being a fundus.
    """

    heat: np.ndarray
    votes: np.ndarray
    vote_spreads: np.ndarray
    retina: float


def field_view(image: np.ndarray, fov: FieldOfView, diameter_px: float) -> Canvas:
    """The view with a field of this diameter, on the least canvas that holds it and that a network takes."""
    reach = np.maximum(fov.centre - fov.box[:2], fov.box[2:] - fov.centre) / fov.unit / fov.diameter_px
    width, height = (
        COARSEST_STRIDE * max(2, math.ceil((min(2 * half, 1) * diameter_px + 8) / COARSEST_STRIDE))
        for half in reach
    )
    return standard_view(image, fov, diameter_px, (width, height))


def mask_maps(specification: Specification, view: Canvas, networks: str | Path | None = None) -> Maps:
    """The masks of a view, by the network of the folder ``networks`` or the bundled one."""
    return Maps(view, _run(specification, view, networks)[0])


def layout_maps(view: Canvas, networks: str | Path | None = None) -> Layout:
    """The layout of a `paper_view`, by ``layout.onnx`` of the folder ``networks`` or the bundled one."""
    masks, heat, votes = _run(LAYOUT, view, networks)
    heat -= heat.max(axis=(1, 2), keepdims=True)
    heat -= np.log(np.exp(heat).sum(axis=(1, 2), keepdims=True))
    field = cv2.resize(view.mask.astype(np.float32), votes.shape[:0:-1], interpolation=cv2.INTER_AREA) + 1e-6
    centres = (np.indices(field.shape)[::-1] + 0.5) * VOTE_STRIDE - 0.5
    ballots = votes[:-1].reshape(2, 3, *field.shape)
    precisions = np.exp(-2 * np.clip(ballots[:, 2], -4, 4))
    weights = (precisions * field)[:, None]
    positions = ((centres + VOTE_UNIT_PX * ballots[:, :2]) * weights).sum(axis=(2, 3)) / weights.sum(
        axis=(2, 3)
    )
    spreads = VOTE_UNIT_PX / np.sqrt((precisions * field).sum(axis=(1, 2)) / field.sum())
    return Layout(view, masks, heat, positions, spreads, float(np.average(votes[-1], weights=field)))


def paper_view(image: np.ndarray, fov: FieldOfView) -> Canvas:
    """The view with the paper's 540 px field, on which all the landmark work is done."""
    return standard_view(image, fov, LAYOUT.field_px, (LAYOUT.canvas_px, LAYOUT.canvas_px))


def _run(specification: Specification, view: Canvas, networks: str | Path | None) -> list[np.ndarray]:
    field = view.mask * np.uint8(255)
    red, green, *_ = cv2.mean(view.image, field)
    lift = max(1, LEAST_GREEN * red / max(green, 1))
    gains = np.array([1, lift, lift, 1], np.float32).reshape(1, 4, 1, 1) / 255
    picture = np.stack([*cv2.split(view.image), field]) * gains
    return [output[0] for output in load_network(specification, networks).run(None, {"picture": picture})]


def check_networks(networks: str | Path | None) -> None:
    """Raise `InputError` for a folder with no network or an unusable one, before any photograph is read."""
    for specification in NETWORKS.values() if networks is not None else ():
        load_network(specification, networks)


def load_network(specification: Specification, networks: str | Path | None) -> Any:
    """The runtime's session for a folder's network, or for the bundled one if the folder has only others.

    It is loaded once, until its file changes.
    """
    paths = {name: Path(networks or BUNDLED) / f"{name}.onnx" for name in NETWORKS}
    path = paths[specification.name]
    if not any(each.is_file() for each in paths.values()):
        raise InputError(f"{path} is missing; `fundusforge train --network {specification.name}` writes it")
    path = path if path.is_file() else BUNDLED / path.name
    return _session(path.resolve(), specification.name, path.stat().st_mtime_ns, threads())


def import_runtime() -> Any:
    """ONNX Runtime with its telemetry off. Unless told before it loads, it reports its use to Microsoft."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For Windows' own tracing, and if the caller loaded it first.
    return onnxruntime


@lru_cache(maxsize=8)
def _session(path: Path, name: str, _modified: int, thread_count: int) -> Any:
    onnxruntime = import_runtime()
    failures = onnxruntime.capi.onnxruntime_pybind11_state
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except (
        failures.Fail,
        failures.InvalidArgument,
        failures.InvalidGraph,
        failures.InvalidProtobuf,
    ) as error:
        raise InputError(f"{path} is not an ONNX network, or is damaged: {error}") from error
    if session.get_modelmeta().custom_metadata_map.get("network") != name:
        raise InputError(f"{path} is not a Fundusforge {name} network")
    return session
