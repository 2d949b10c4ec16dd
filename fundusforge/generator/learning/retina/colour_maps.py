"""Each eye's correspondence map and macula, and the modes in which the maps differ."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import COARSEST, Window, refined
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.profile import COLOUR_FLOOR, MACULA_SIGMAS_MM, MOTTLE_LEVEL
from fundusforge.generator.retina.fibres import fibre_glow
from fundusforge.generator.retina.macula import macular_shape, shown_by_macula
from fundusforge.generator.tissue import usual_tissue
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.smoothing import extended, masked_blur

_LEAST_SHARE = 0.25  # of background in a node, for its colour to count as known
_MACULA_REACH_MM = 2.8
_GLOW_FROM_FOVEA_MM, _BROAD_NODES, _GLOWS = 1.8, 18, (0.3, 2.5)
_SMOOTHING_NODES = 1.6  # on the coarsest lattice; finer structure is left to the tiles
_USUAL_MACULA = np.array([[-0.1, -0.25, -0.15], [-0.2, -0.2, -0.1]])  # about HRF's, for a fovea out of view
_DEEPEST_MACULA = (-0.7, 0.1)  # of each part's logarithm; beyond this lies disease


@dataclass(frozen=True)
class ColourMap:
    """An eye's log colour in parts: the (3, rows, columns) map, the macula's (2, 3), glow and mottle.

    ``mottle`` is (rows, columns, 3) on the whole lattice at MOTTLE_LEVEL, and holds where it is ``known``.
    """

    smooth: np.ndarray
    macula: np.ndarray
    glow: float
    mottle: np.ndarray
    known: np.ndarray


def colour_map(eye: Registered, graph: VesselGraph) -> ColourMap:
    """Take out disc, vessels, glow and macula, and split what is left. ``graph`` is in the scene's mm."""
    window = Window().at_level(MOTTLE_LEVEL)
    colours, share = eye.resampled(eye.background, window)
    logs, known = np.log(colours + COLOUR_FLOOR), share > _LEAST_SHARE

    x, y = np.broadcast_arrays(*window.coordinates())
    x = x - eye.fovea_mm
    bundles = refined(fibre_glow(graph, eye.disc_radius_mm, usual_tissue()), COARSEST - MOTTLE_LEVEL)
    glow = _share_of(bundles[1], logs[..., 1], known & (np.hypot(x, y) > _GLOW_FROM_FOVEA_MM))
    logs -= glow * bundles.transpose(1, 2, 0)
    shapes = np.stack([macular_shape(usual_tissue(), part, x, y) for part in MACULA_SIGMAS_MM], axis=-1)
    macula = _USUAL_MACULA
    if eye.location.fovea_seen and known[np.hypot(x, y) < 0.5].mean() > 0.5:
        near = known & (np.hypot(x, y) < _MACULA_REACH_MM)
        design = np.column_stack([shapes[near], np.ones(near.sum()), x[near], y[near], (x**2 - y**2)[near]])
        macula = np.linalg.lstsq(design, logs[near])[0][: shapes.shape[-1]].clip(*_DEEPEST_MACULA)
    logs, weights = (logs - shapes @ macula).astype(np.float32), known.astype(np.float32)
    total = logs * weights[..., None]
    for _ in range(COARSEST - MOTTLE_LEVEL):
        total, weights = cv2.pyrDown(total), cv2.pyrDown(weights)
    smooth = extended(total / (weights[..., None] + 1e-12), weights, _SMOOTHING_NODES).transpose(2, 0, 1)
    mottle = logs - refined(np.ascontiguousarray(smooth), COARSEST - MOTTLE_LEVEL).transpose(1, 2, 0)
    # What is left of the macula's own shape would be quilted into other places.
    mottle *= shown_by_macula(usual_tissue(), eye.fovea_mm, window)[..., None] ** 2
    return ColourMap(smooth, macula, glow, mottle, known)


def _share_of(layer: np.ndarray, values: np.ndarray, known: np.ndarray) -> float:
    """How many times a layer the values hold, leaving aside what is as broad as the light's unevenness."""
    own, found = ((each - masked_blur(each, known, _BROAD_NODES))[known] for each in (layer, values))
    return float(np.clip(own @ found / (own @ own + 1e-9), *_GLOWS))


def colour_modes(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of (N, 3, rows, columns) maps, their N - 1 principal modes, and the (N, N - 1) loadings."""
    mean = maps.mean(axis=0)
    loadings, sizes, modes = np.linalg.svd((maps - mean).reshape(len(maps), -1), full_matrices=False)
    return mean, (sizes[:, None] * modes)[:-1].reshape(-1, *mean.shape), loadings[:, :-1]
