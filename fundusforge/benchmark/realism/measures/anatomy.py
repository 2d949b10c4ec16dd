"""Measures of the vessel mask: how much there is, how it branches and where it runs."""

from collections.abc import Callable

import cv2
import numpy as np

from fundusforge.benchmark.realism.measures.eyes import CheckedEye
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.morphometry import bifurcations, tortuosity
from fundusforge.geometry.skeleton import neighbour_counts
from fundusforge.geometry.tracing import trace_vessels

JUNCTION_REACH_PX = 3  # junction pixels are grown by this much, and those that then touch count once
BOX_SIDES_PX = (16, 32, 64, 128, 256, 512)

# In diameters of a 45 degree field, from the disc: 4.76 mm to the fovea, over a field of 15.3 mm.
FOVEA_DISTANCE, MACULA_RADIUS, PERIPAPILLARY_RADIUS, TEMPORAL_DISTANCE = 0.31, 0.13, 0.15, 0.44


def network_measures(eye: CheckedEye) -> dict[str, float]:
    """Nine of the 18 measures: area, length, junctions, tips, widths and clearance."""
    neighbours = neighbour_counts(eye.skeleton)
    side = 2 * round(JUNCTION_REACH_PX * eye.unit) + 1
    junctions = cv2.dilate((neighbours > 2).view(np.uint8), np.ones((side, side), np.uint8))
    widths = np.percentile(eye.widths, (50, 90, 99)).tolist()
    clearances = np.percentile(eye.clearance[eye.fov], (50, 95)).tolist()
    return {
        "vessel_share": np.count_nonzero(eye.vessels) / np.count_nonzero(eye.fov),
        "skeleton_px": len(eye.widths),
        "junctions": cv2.connectedComponents(junctions)[0] - 1,
        "tips": int(np.count_nonzero(neighbours == 1)),
        **dict(zip(("width_median_px", "width_p90_px", "width_p99_px"), widths, strict=True)),
        **dict(zip(("clearance_median_px", "clearance_p95_px"), clearances, strict=True)),
    }


def shape_measures(eye: CheckedEye) -> dict[str, float]:
    """Tortuosity, branching angle, fractal dimension and orientation, traced from the mask on both sides."""
    graph = trace_vessels(eye.vessels)
    if not len(graph):
        return {}
    arc_over_chord, curvature = tortuosity(graph, eye.fov)
    return {
        "tortuosity": arc_over_chord,
        "curvature_per_px": curvature,
        "branching_angle_deg": summary(np.median, bifurcations(graph, eye.fov)[:, 2]),
        "fractal_dimension": _fractal_dimension(eye),
        **_orientations(graph, eye),
    }


def summary(statistic: Callable[[np.ndarray], np.floating], values: np.ndarray) -> float:
    """``statistic`` of ``values``; NaN if there are none."""
    return float(statistic(values)) if len(values) else float("nan")


def _fractal_dimension(eye: CheckedEye) -> float:
    """The box-counting dimension of the skeleton."""
    sides = np.multiply(BOX_SIDES_PX, eye.unit)
    rows, columns = eye.centreline
    boxes = [len(np.unique(rows // side * eye.fov.shape[1] + columns // side)) for side in sides]
    return float(-np.polyfit(np.log(sides), np.log(boxes), 1)[0])


def _orientations(graph: VesselGraph, eye: CheckedEye) -> dict[str, float]:
    """By region, the mean angle between a vessel and the line from the disc: 0 radial, 90 circular."""
    from_disc = (graph.points - eye.disc) @ np.array([-eye.nasal_sign, 1j]) / eye.field_px
    within = graph.steps()[1:] > 0
    places, moves = from_disc[1:][within], np.diff(from_disc)[within]
    turns = np.abs(np.angle(moves * places.conj(), deg=True))
    angles = np.minimum(turns, 180 - turns)
    regions = {
        "peripapillary": np.abs(places) < PERIPAPILLARY_RADIUS,
        "nasal": places.real < 0,
        "macula": np.abs(places - FOVEA_DISTANCE) < MACULA_RADIUS,
        "temporal": places.real > TEMPORAL_DISTANCE,
        "arcades": np.ones(len(places), bool),
    }
    first_region = np.argmax(list(regions.values()), axis=0)
    return {
        f"orientation_{name}_deg": summary(np.mean, angles[first_region == number])
        for number, name in enumerate(regions)
    }
