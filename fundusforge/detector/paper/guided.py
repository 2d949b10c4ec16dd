"""The default system: the paper's model, posed and guided by the layout network."""

from dataclasses import replace

import numpy as np

from fundusforge.detector.networks.peaks import Ellipse, anchor, disc_outline, mode, probability_near
from fundusforge.detector.networks.runtime import Layout
from fundusforge.detector.networks.specification import VESSEL
from fundusforge.detector.paper.energy import Terms, Weights, energies, vessel_evidence
from fundusforge.detector.paper.model import DetectorModel
from fundusforge.detector.paper.optimisers import OPTIMISERS
from fundusforge.detector.paper.shape import Pose, pose_through
from fundusforge.geometry.landmarks import ARCH, COUNT, FOVEA, Eye, inside, ray_directions

WEIGHTS = Weights(thickness=0.25, orientation=0.25, sidm=0.25, heat=1.0)
ARCH_SPREAD = 0.12  # of the distance from disc to fovea: how far an arch point may lie from the fitted shape
TOLERANCE_SD = 0.25  # a rough shape will do, since it only says where to look in the heat maps
SURE_PEAK, SURE_PX = 0.6, 24.0  # a heat map with so much so near its peak has no rival peak
RIM_DOUBT_PX = 12  # an arch point guessed so little beyond the rim may well be on it, and is put there


def fit_guided(layout: Layout, model: DetectorModel, optimiser: str) -> tuple[np.ndarray, Eye, float]:
    """The (16, 2) landmarks in the view, the eye, and the disc's radius.

    The disc and the fovea come first. They fix the pose, so the view need not be centred on the macula.
    """
    disc, fovea = disc_outline(layout), anchor(layout, FOVEA)
    pose = pose_through(model.shape.mean, disc.centre, fovea)
    fitted = _fit_shape(layout, model, pose, optimiser)
    points = [
        disc.centre,
        fovea,
        *_disc_edge(layout, disc, fovea, fitted),
        *_arch(layout, disc, fovea, fitted),
    ]
    return np.array(points), pose.eye, disc.radius


def _fit_shape(layout: Layout, model: DetectorModel, pose: Pose, optimiser: str) -> np.ndarray:
    """The shape of least energy, searched from the peaks of the heat maps, unless all of those are sure."""
    peaks = np.array([mode(layout, row) for row in range(COUNT)])
    seen = inside(peaks, layout.view.mask)[:, None]
    start = model.shape.parameters(np.where(seen, pose.to_model(peaks), model.shape.mean))
    rows = np.flatnonzero(seen).tolist()
    if all(probability_near(layout, row, peaks[row], SURE_PX) >= SURE_PEAK for row in rows):
        return np.where(seen, peaks, pose.to_view(model.shape.shape(start)))
    evidence = replace(vessel_evidence(layout.view, layout.probability(VESSEL)), heat=layout.heat)
    (energy,) = energies([Terms(model, evidence, pose)], WEIGHTS)
    return energy.terms.points(OPTIMISERS[optimiser](energy, start, TOLERANCE_SD).parameters)


def _disc_edge(layout: Layout, disc: Ellipse, fovea: np.ndarray, fitted: np.ndarray) -> list[np.ndarray]:
    """Landmarks 3 to 6, on the disc's outline."""
    superior, inferior = (mode(layout, row, fitted[row], 2 * disc.radius) for row in (3, 5))
    return [disc.edge_toward(point) for point in (fovea, superior, 2 * disc.centre - fovea, inferior)]


def _arch(layout: Layout, disc: Ellipse, fovea: np.ndarray, fitted: np.ndarray) -> list[np.ndarray]:
    """Landmarks 7 to 16: each leaves the shape for its own heat map's mode, unless that is out of view."""
    spread_px, points = ARCH_SPREAD * float(np.hypot(*(fovea - disc.centre))), []
    for row, ray in enumerate(ray_directions(disc.centre, fovea), ARCH.start):
        on_ray = fovea + ray * np.hypot(*(fitted[row] - fovea))
        peak = mode(layout, row, on_ray, spread_px)
        seen = _nearest_in_view(layout, peak)
        if np.hypot(*(seen - peak)) <= RIM_DOUBT_PX:
            points.append(seen)
        else:
            points.append(peak if inside(on_ray[None], layout.view.mask)[0] else on_ray)
    return points


def _nearest_in_view(layout: Layout, point: np.ndarray) -> np.ndarray:
    view = layout.view
    return view.from_picture(view.fov.nearest(view.to_picture(point)))
