"""Finding the eye's side, the disc, the fovea and the arch in one photograph."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fundusforge.detector.canvas import Canvas
from fundusforge.detector.networks.confidence import confidence
from fundusforge.detector.networks.runtime import Layout
from fundusforge.detector.paper.energy import paper_evidence
from fundusforge.detector.paper.guided import fit_guided
from fundusforge.detector.paper.model import ModelSource, load_model
from fundusforge.detector.paper.optimisers import OPTIMISERS
from fundusforge.detector.paper.shape import edge_radius
from fundusforge.detector.paper.systems import SYSTEMS, fit_system
from fundusforge.detector.reading import Picture, read_fundus
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import Eye, Landmarks

DEFAULT_SYSTEM = "networks"


@dataclass(frozen=True)
class Detection(Landmarks):
    """Landmarks that were found in a picture. One outside the field of view is not ``visible``.

    Attributes
    ----------
    confidence : float
        The probability that the disc and the fovea, if in view, lie within one disc radius of these points.

    Examples
    --------
    >>> found = fundusforge.detect(fundusforge.phantoms(1, seed=0, camera="400x400")[0])
    >>> found.points.shape, found.confidence > 0.5
    ((16, 2), True)
    """

    confidence: float = float("nan")


def detect(
    image: Picture,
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
        A path, a `Sample`, or an array: RGB, RGBA or grey, of 8 or 16 bits or of floats from 0 to 1.
    system
        "networks", or 1 to 6 for the paper's systems, which need a macula-centred view.
    optimiser
        "simplex", "powell" or "annealing".
    model, networks
        A model from `train`, and a folder of networks, in place of the bundled ones.

    Returns
    -------
    Detection
        With the ``eye``, ``disc``, ``fovea``, ``disc_radius_px``, all the ``points`` and a ``confidence``.

    Raises
    ------
    InputError
        If the picture cannot be read, is no fundus, is a montage, or has too wide a field.

    Examples
    --------
    >>> eye = fundusforge.phantoms(1, seed=0, camera="400x400", overrides={"eye.side": "left"})[0]
    >>> fundusforge.detect(eye).eye
    'left'
    """
    check_choices(system, optimiser)
    layout = read_fundus(image, networks).layout
    found = detect_in(layout, str(system), optimiser, model)
    return Detection(**vars(found), confidence=confidence(layout, found, networks))


def check_choices(system: str | int, optimiser: str) -> None:
    """Raise `InputError` for a system or an optimiser that does not exist."""
    for kind, name, known in (
        ("system", system, [DEFAULT_SYSTEM, *SYSTEMS]),
        ("optimiser", optimiser, OPTIMISERS),
    ):
        if str(name).lower() not in known:
            raise InputError(f"There is no {kind} {name!r}; choose from {', '.join(known)}")


def detect_in(
    layout: Layout, system: str = DEFAULT_SYSTEM, optimiser: str = "simplex", model: ModelSource = None
) -> Landmarks:
    """`detect` without the confidence, for a caller that already has the layout."""
    model, system, optimiser = load_model(model), system.lower(), optimiser.lower()
    if system == DEFAULT_SYSTEM:
        points, eye, radius = fit_guided(layout, model, optimiser)
    else:
        points, eye = fit_system(paper_evidence(layout.view, model), model, SYSTEMS[system], optimiser)
        radius = edge_radius(points)
    return in_picture(layout.view, points, eye, radius)


def in_picture(view: Canvas, points: np.ndarray, eye: Eye, radius_px: float) -> Landmarks:
    """A view's landmarks, in the photograph's pixels."""
    points = view.to_picture(points)
    return Landmarks(points, view.fov.contains(*points.T), eye, radius_px / view.zoom)
