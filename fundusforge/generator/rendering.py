"""A scene seen through a camera: the photograph, and every label."""

from dataclasses import replace
from typing import Any

import numpy as np

from fundusforge.datasets.grading import apply_rules
from fundusforge.datasets.types import Truth
from fundusforge.generator.disc.painting import paint_disc, sink_disc
from fundusforge.generator.imaging.camera import photograph
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.painting import LesionPainter
from fundusforge.generator.retina.background import paint_background
from fundusforge.generator.scene import Scene
from fundusforge.generator.vessels.crossings import find_crossings
from fundusforge.generator.vessels.look.painting import paint_vessels
from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.landmarks import Landmarks, inside, place_landmarks

_OUTLINE_ANGLES = np.linspace(0, 2 * np.pi, 361)


def render(scene: Scene, view: View) -> tuple[np.ndarray, Truth]:
    """The (H, W, 3) uint8 photograph and all its truth."""
    return expose(*paint_eye(scene, view), scene, view)


def paint(scene: Scene, view: View, graph: VesselGraph) -> tuple[np.ndarray, dict[str, Any]]:
    """The (3, H, W) canvas, and the parts of the truth that painting yields."""
    canvas = paint_background(scene, view)
    disc, cup = paint_disc(canvas, scene, view)
    lesions = LesionPainter(scene, view)
    lesions.paint_behind(canvas, disc)
    labels = paint_vessels(canvas, scene, view, graph)
    sink_disc(canvas, scene, view, labels.coverage)
    lesions.paint_in_front(canvas)
    return canvas, vars(labels) | lesions.labels() | {"disc": disc, "cup": cup}


def paint_eye(scene: Scene, view: View) -> tuple[np.ndarray, Truth]:
    """The canvas before the camera's optics and sensor, and all the truth but the grades."""
    graph = in_pixels(scene.vasculature.graph, view)
    canvas, painted = paint(scene, view, graph)
    fov = view.aperture >= 128
    painted["disc"] &= fov
    painted["cup"] &= fov
    landmarks = _landmarks(scene, view, fov)
    measurements = morphometry.vessel_measurements(
        graph, painted["coverage"], fov, landmarks.disc, landmarks.disc_radius_px, 1000 * view.mm_per_px
    )
    shown = graph.select(_leading_into_view(graph, scene.vasculature.parents, view))
    return canvas, Truth(
        fov=fov,
        vessels=painted["artery_vein"] > 0,
        **painted,
        graph=shown,
        bifurcations=morphometry.bifurcations(shown, fov),
        crossings=_crossings(shown, fov),
        landmarks=landmarks,
        measurements=measurements | {"vertical_cdr": _vertical_cup_ratio(scene, view)},
    )


def expose(canvas: np.ndarray, truth: Truth, scene: Scene, view: View) -> tuple[np.ndarray, Truth]:
    """The photograph of a canvas, which is used up, and the truth with its grades."""
    image = photograph(canvas, scene.drawn, scene.streams, view)
    # The rules need not search the masks of kinds that have no record.
    present = {kind: truth.lesions[kind] for kind in {lesion.kind for lesion in truth.lesion_records}}
    grades = apply_rules(image, replace(truth, lesions=present), 1000 * view.mm_per_px)
    return image, replace(truth, grades={column: grade.level for column, grade in grades.items()})


def in_pixels(graph: VesselGraph, view: View) -> VesselGraph:
    """A graph in mm, as the view sees it."""
    points = view.to_pixels(graph.points).astype(np.float32)
    return replace(graph, points=points, widths=graph.widths / np.float32(view.mm_per_px))


def _leading_into_view(graph: VesselGraph, parents: np.ndarray, view: View) -> np.ndarray:
    """(S,) the segments that touch the picture, and those that connect them to their root."""
    x, y = graph.points.T
    beyond = np.maximum(np.maximum(-x, x - view.shape[1]), np.maximum(-y, y - view.shape[0]))
    needed = (np.logical_or.reduceat(beyond < graph.widths, graph.offsets[:-1]) | (parents < 0)).tolist()
    for segment, parent in reversed(list(enumerate(parents.tolist()))):
        if needed[segment] and parent >= 0:
            needed[parent] = True
    return np.array(needed)


def _crossings(graph: VesselGraph, fov: np.ndarray) -> np.ndarray:
    places, before = find_crossings(graph)
    kinds = graph.kinds[graph.point_segments()[before]]
    return places[(kinds[:, 0] != kinds[:, 1]) & inside(places, fov)]


def _landmarks(scene: Scene, view: View, fov: np.ndarray) -> Landmarks:
    graph = scene.vasculature.graph
    upper, lower = (
        np.concatenate([graph.points[graph.span(segment)][1:] for segment in vein]).astype(np.float64)
        for vein in scene.vasculature.main_veins
    )
    outline = scene.disc.outline(_OUTLINE_ANGLES)
    points = view.to_pixels(
        place_landmarks(np.zeros(2), np.array([scene.fovea_mm, 0]), outline, (upper, lower))
    )
    return Landmarks(
        points,
        inside(points, fov),
        "left" if scene.drawn.values["eye.side"] == "left" else "right",
        scene.disc.radius_mm / view.mm_per_px,
        (view.to_pixels(upper), view.to_pixels(lower)),
    )


def _vertical_cup_ratio(scene: Scene, view: View) -> float:
    outlines = scene.disc.cup_outline(_OUTLINE_ANGLES), scene.disc.outline(_OUTLINE_ANGLES)
    cup, disc = (np.ptp(view.to_pixels(outline)[:, 1]) for outline in outlines)
    return float(cup / disc)
