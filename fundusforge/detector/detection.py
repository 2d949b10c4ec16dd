"""Finding the eye's side, the disc, the fovea and the arch in one photograph."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from fundusforge.datasets.formats.pictures import StrPath, as_image
from fundusforge.detector.canvas import Canvas
from fundusforge.detector.networks.peaks import probability_near
from fundusforge.detector.networks.runtime import Layout, layout_maps, paper_view
from fundusforge.detector.paper.energy import paper_evidence
from fundusforge.detector.paper.guided import fit_guided
from fundusforge.detector.paper.model import ModelSource, load_model
from fundusforge.detector.paper.optimisers import OPTIMISERS
from fundusforge.detector.paper.shape import edge_radius
from fundusforge.detector.paper.systems import SYSTEMS, fit_system
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.landmarks import DISC, FOVEA, Eye, Landmarks

DEFAULT_SYSTEM = "networks"
LEAST_RETINA_LOGIT = 3.0  # 120 `screening` phantoms all scored over 9, and decoys train toward less than 0
LEAST_SIDE_PX = 64  # below this not even the main vessels show


@dataclass(frozen=True)
class Detection(Landmarks):
    """Landmarks that were found in a picture. One outside the field of view is not ``visible``.

    ``confidence`` is the layout network's probability that the disc and the fovea both lie within one disc
    radius of these points.
    """

    confidence: float = float("nan")


def detect(
    image: np.ndarray | StrPath,
    *,
    system: str | int = DEFAULT_SYSTEM,
    optimiser: str = "simplex",
    model: ModelSource = None,
    networks: str | Path | None = None,
) -> Detection:
    """Find the 16 landmarks of a fundus photograph, in its own pixels.

    Parameters
    ----------
    image
        A path, or an array: RGB, RGBA or grey, of 8 or 16 bits or of floats from 0 to 1.
    system
        "networks", or 1 to 6 for the paper's systems, which need a macula-centred view.
    optimiser
        "simplex", "powell" or "annealing".
    model, networks
        A model from `train`, and a folder of networks, in place of the bundled ones.

    Raises
    ------
    InputError
        If the picture cannot be read, or is no fundus.
    """
    check_choices(system, optimiser)
    _, layout = read_fundus(image, networks)
    return detect_in(layout, str(system), optimiser, model)


def check_choices(system: str | int, optimiser: str) -> None:
    """Raise `InputError` for a system or an optimiser that does not exist."""
    for kind, name, known in (
        ("system", system, [DEFAULT_SYSTEM, *SYSTEMS]),
        ("optimiser", optimiser, OPTIMISERS),
    ):
        if str(name).lower() not in known:
            raise InputError(f"There is no {kind} {name!r}; choose from {', '.join(known)}")


def read_fundus(image: np.ndarray | StrPath, networks: str | Path | None = None) -> tuple[np.ndarray, Layout]:
    """A picture as RGB, and the layout network's maps of it; `InputError` if it is no fundus."""
    pixels, name = as_image(image), f"{image}: " if isinstance(image, str | PathLike) else ""
    if min(pixels.shape[:2]) < LEAST_SIDE_PX:
        raise InputError(f"{name}too small for a fundus photograph: a side is under {LEAST_SIDE_PX} px")
    layout = layout_maps(paper_view(pixels, find_fov(pixels)), networks)
    if layout.retina < LEAST_RETINA_LOGIT:
        raise InputError(f"{name}not a fundus photograph: it shows no retina")
    return pixels, layout


def detect_in(
    layout: Layout, system: str = DEFAULT_SYSTEM, optimiser: str = "simplex", model: ModelSource = None
) -> Detection:
    """`detect`, for a caller that already has the layout."""
    model, system, optimiser = load_model(model), system.lower(), optimiser.lower()
    if system == DEFAULT_SYSTEM:
        points, eye, radius = fit_guided(layout, model, optimiser)
    else:
        points, eye = fit_system(paper_evidence(layout.view, model), model, SYSTEMS[system], optimiser)
        radius = edge_radius(points)
    confidence = np.prod([probability_near(layout, row, points[row], radius) for row in (DISC, FOVEA)])
    return Detection(
        **vars(in_picture(layout.view, points, eye, radius)), confidence=min(1.0, float(confidence))
    )


def in_picture(view: Canvas, points: np.ndarray, eye: Eye, radius_px: float) -> Landmarks:
    """A view's landmarks, in the photograph's pixels."""
    points = view.to_picture(points)
    return Landmarks(points, view.fov.contains(*points.T), eye, radius_px / float(view.scale.mean()))
