"""The baseline of every landmark table: the mean shape, placed without looking at the retina."""

from functools import cache

import numpy as np

from fundusforge.datasets.formats.archives import load_arrays
from fundusforge.datasets.formats.pictures import StrPath, as_image
from fundusforge.detector.networks.specification import LAYOUT
from fundusforge.detector.paper.shape import UPRIGHT_POSES, edge_radius
from fundusforge.detector.resources import MODEL, MODEL_FORMAT
from fundusforge.geometry.fov import FieldOfView, find_fov
from fundusforge.geometry.landmarks import Eye, Landmarks


def mean_shape(image: np.ndarray | StrPath, eye: Eye) -> Landmarks:
    """The bundled model's mean shape in a photograph's field of view, for an eye of known side.

    Parameters
    ----------
    image
        A path or an array. Only its field of view is read.
    eye
        "left" or "right".

    Returns
    -------
    Landmarks

    Examples
    --------
    >>> shape = fundusforge.mean_shape(fundusforge.phantoms(1, seed=0, camera="200x200")[0].image, "left")
    >>> bool(shape.disc[0] < shape.fovea[0])
    True
    """
    return placed_shape(_bundled_mean(), find_fov(as_image(image)), eye)


def placed_shape(shape: np.ndarray, fov: FieldOfView, eye: Eye) -> Landmarks:
    """A (16, 2) shape of the model's frame, in a field of view."""
    centred = UPRIGHT_POSES[eye].to_view(shape) - (LAYOUT.canvas_px - 1) / 2
    points = fov.centre + centred * fov.unit * fov.diameter_px / LAYOUT.field_px
    return Landmarks(points, fov.contains(*points.T), eye, edge_radius(points / fov.unit))


@cache
def _bundled_mean() -> np.ndarray:
    """Read apart from the rest of the model, so that scoring never waits for the compiler to load."""
    return load_arrays(MODEL, *MODEL_FORMAT)[1]["shape.mean"]
