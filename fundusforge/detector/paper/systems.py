"""The paper's six systems: search the shape space, step in the image space, and try the mirror image."""

from typing import NamedTuple

import numpy as np

from fundusforge.detector.paper.centrelines import Centrelines
from fundusforge.detector.paper.energy import PROBES, Energy, Evidence, Terms, Weights, energies
from fundusforge.detector.paper.model import DetectorModel
from fundusforge.detector.paper.optimisers import OPTIMISERS, Minimum, lowest, search
from fundusforge.detector.paper.shape import UPRIGHT_POSES
from fundusforge.geometry.landmarks import ARCH, FOVEA, Eye

RAY_HALF_WIDTH_PX = 3.0  # centreline pixels so near to a ray lie on it
RAY_REACH = 0.4  # of its distance from the fovea, a landmark may move in or out


class System(NamedTuple):
    weights: Weights
    image_step: bool


_GLOBAL, _LOCAL, _BOTH = Weights(1, 1, 1, 0), Weights(0, 0, 0, 1), Weights(1, 1, 1, 1)
SYSTEMS = {  # the paper's Table 1
    "1": System(_BOTH, True),
    "2": System(_BOTH, False),
    "3": System(_GLOBAL, True),
    "4": System(_GLOBAL, False),
    "5": System(_LOCAL, True),
    "6": System(_LOCAL, False),
}


def fit_system(
    evidence: Evidence, model: DetectorModel, system: System, optimiser: str
) -> tuple[np.ndarray, Eye]:
    """The (16, 2) landmarks in the view, and the eye: the better of the plain and the mirrored fit."""
    rivals = [Terms(model, evidence, pose) for pose in UPRIGHT_POSES.values()]
    fits = []
    for energy in energies(rivals, system.weights):
        best = search(energy, optimiser, PROBES)
        if system.image_step:
            best = lowest(best, _after_image_step(energy, best, optimiser))
        fits.append((best, energy.terms))
    best, terms = min(fits, key=lambda fit: fit[0].energy)
    return terms.points(best.parameters), terms.pose.eye


def _after_image_step(energy: Energy, first: Minimum, optimiser: str) -> Minimum:
    terms = energy.terms
    moved = step_along_rays(terms.points(first.parameters), terms.evidence.centrelines)
    return OPTIMISERS[optimiser](energy, terms.model.shape.parameters(terms.pose.to_model(moved)))


def step_along_rays(points: np.ndarray, centrelines: Centrelines) -> np.ndarray:
    """Move each arch landmark along its ray from the fovea, to the greatest thickness times contrast."""
    fovea, moved = complex(*points[FOVEA]), points.copy()
    pixels = centrelines.points @ np.array([1, 1j]) - fovea
    strengths = centrelines.thicknesses * centrelines.contrasts
    for row in range(ARCH.start, ARCH.stop):
        ray = complex(*points[row]) - fovea
        along = pixels / ray  # 1 at the landmark; the imaginary part lies across the ray
        on_ray = (np.abs(along.imag * abs(ray)) <= RAY_HALF_WIDTH_PX) & (np.abs(along.real - 1) <= RAY_REACH)
        if on_ray.any():
            place = fovea + ray * along.real[on_ray][np.argmax(strengths[on_ray])]
            moved[row] = place.real, place.imag
    return moved
