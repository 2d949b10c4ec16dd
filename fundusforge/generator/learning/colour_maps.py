"""Each eye's correspondence map and macula, and the modes in which the maps differ."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import COARSEST, Window
from fundusforge.generator.learning.inpainting import inpaint
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.profile import COLOUR_FLOOR
from fundusforge.generator.retina.background import macular_shapes
from fundusforge.geometry.smoothing import extended

_LEVEL = 2  # inpainting works on this lattice
_LEAST_SHARE = 0.25  # of background in a node, for its colour to count as known
_MACULA_REACH_MM = 2.8
_SMOOTHING_NODES = 1.3  # on the coarsest lattice; finer structure is left to the mottle
_USUAL_MACULA = np.array([[-0.1, -0.25, -0.15], [-0.2, -0.2, -0.1]])  # about HRF's, for a fovea out of view


def colour_map(eye: Registered) -> tuple[np.ndarray, np.ndarray]:
    """The (3, rows, columns) log colour with disc, vessels and macula taken out, and the macula's (2, 3)."""
    window = Window().at_level(_LEVEL)
    colours, share = eye.resampled(eye.background, window)
    colours = inpaint(colours, share > _LEAST_SHARE, eye.resampled(eye.fov, window)[1] > 0.9)
    known = np.isfinite(colours[..., 0])
    logs = np.log(np.nan_to_num(colours) + COLOUR_FLOOR)

    x, y = np.broadcast_arrays(*window.coordinates())
    x = x - eye.fovea_mm
    shapes = np.stack(macular_shapes(x**2 + y**2), axis=-1)
    macula = _USUAL_MACULA
    if eye.location.fovea_seen:
        near = known & (np.hypot(x, y) < _MACULA_REACH_MM)
        design = np.column_stack([shapes[near], np.ones(near.sum()), x[near], y[near], (x**2 - y**2)[near]])
        macula = np.linalg.lstsq(design, logs[near])[0][: shapes.shape[-1]]
    weights = known.astype(np.float32)
    total = (logs - shapes @ macula).astype(np.float32) * weights[..., None]
    for _ in range(COARSEST - _LEVEL):
        total, weights = cv2.pyrDown(total), cv2.pyrDown(weights)
    smooth = extended(total / (weights[..., None] + 1e-12), weights, _SMOOTHING_NODES)
    return smooth.transpose(2, 0, 1), macula


def colour_modes(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of (N, 3, rows, columns) maps, their N - 1 principal modes, and the (N, N - 1) loadings."""
    mean = maps.mean(axis=0)
    loadings, sizes, modes = np.linalg.svd((maps - mean).reshape(len(maps), -1), full_matrices=False)
    return mean, (sizes[:, None] * modes)[:-1].reshape(-1, *mean.shape), loadings[:, :-1]
