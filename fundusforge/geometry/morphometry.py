"""Measurements of vessels and disc, defined once for the truth and for `measure`."""

import cv2
import numpy as np

from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph
from fundusforge.geometry.landmarks import inside

KNUDTSON_FACTORS = {ARTERY: 0.88, VEIN: 0.95}
KNUDTSON_VESSELS = 6
ZONE_B_RADII = (2.0, 3.0)  # from the disc's centre: 0.5 to 1 disc diameter from its edge
ANGLE_REACH_WIDTHS = 3.0  # a branching angle is taken this many parent widths from the node
FRACTAL_BOXES = (128, 64, 32, 16, 8)  # boxes across the field of view, each count half of the one before
KIND_NAMES = {ARTERY: "artery", VEIN: "vein"}


def knudtson_equivalent(widths: np.ndarray, factor: float) -> float:
    """Knudtson's summary of the six widest of ``widths``; NaN if there are none."""
    remaining = sorted(widths.tolist())[-KNUDTSON_VESSELS:]
    while len(remaining) > 1:
        half = len(remaining) // 2
        paired = [factor * float(np.hypot(remaining[i], remaining[-1 - i])) for i in range(half)]
        remaining = sorted(paired + remaining[half : len(remaining) - half])
    return remaining[0] if remaining else float("nan")


def central_equivalent(graph: VesselGraph, kind: int, disc: np.ndarray, disc_radius: float) -> float:
    """CRAE (``kind`` ARTERY) or CRVE (VEIN), in the graph's unit."""
    return knudtson_equivalent(zone_widths(graph, disc, disc_radius)[kind], KNUDTSON_FACTORS[kind])


def ring_equivalent(graph: VesselGraph, kind: int, disc: np.ndarray, radii: np.ndarray) -> float:
    """The median, over circles about the disc, of the equivalent of the vessels that cross each.

    Unlike `central_equivalent`, it is little moved when tracing breaks a vessel or loses it for a stretch.
    """
    distances, segments = np.hypot(*(graph.points - disc).T), graph.point_segments()
    pieces = np.flatnonzero((np.diff(segments) == 0) & (graph.kinds[segments[1:]] == kind))
    equivalents = []
    for radius in radii:
        crossing = pieces[(distances[pieces] < radius) != (distances[pieces + 1] < radius)]
        if len(once := crossing[np.unique(segments[crossing], return_index=True)[1]]):
            equivalents.append(knudtson_equivalent(graph.widths[once], KNUDTSON_FACTORS[kind]))
    return float(np.median(equivalents)) if equivalents else float("nan")


def zone_widths(graph: VesselGraph, disc: np.ndarray, disc_radius: float) -> dict[int, np.ndarray]:
    """The widths of the arteries and of the veins that enter zone B."""
    segments, widths, _ = zone_segments(graph, disc, disc_radius)
    return {kind: widths[graph.kinds[segments] == kind] for kind in KIND_NAMES}


def zone_segments(
    graph: VesselGraph, disc: np.ndarray, disc_radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The segments that enter zone B, their widths, and (P,) which of the graph's points lie in the zone.

    A vessel counts once, where it enters the zone: a trunk that divides inside the zone is measured before
    it divides. Its width is the mean over that segment's points in the zone.
    """
    x, y = graph.points.T
    radii = np.sqrt((x - float(disc[0])) ** 2 + (y - float(disc[1])) ** 2) / disc_radius
    starts = graph.offsets[:-1]
    entering = np.minimum.reduceat(radii, starts) < ZONE_B_RADII[0]
    in_zone = (radii >= ZONE_B_RADII[0]) & (radii <= ZONE_B_RADII[1])
    counts = np.add.reduceat(in_zone.astype(np.int32), starts)
    chosen = entering & (counts > 0)
    widths = np.add.reduceat(graph.widths * in_zone, starts)[chosen] / counts[chosen]
    return np.flatnonzero(chosen), widths, in_zone


def zone_in_view(fov: np.ndarray, disc: np.ndarray, disc_radius_px: float) -> float:
    """The share of zone B's area that lies in the mask ``fov``; 0 if the disc is unknown."""
    radii = disc_radius_px * np.sqrt(np.linspace(ZONE_B_RADII[0] ** 2, ZONE_B_RADII[1] ** 2, 17)[1::2])
    places = np.outer(radii, np.exp(1j * np.linspace(0, 2 * np.pi, 180, endpoint=False))).ravel()
    return float(inside(disc + np.column_stack([places.real, places.imag]), fov).mean())


def tortuosity(graph: VesselGraph, fov: np.ndarray) -> tuple[float, float]:
    """Arc over chord, and the mean absolute curvature in radians per pixel.

    Both are length-weighted means over the segments that lie wholly in the field of view.
    """
    return _tortuosity(_bends(graph, graph.steps(), inside(graph.points, fov)))


def _bends(graph: VesselGraph, steps: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(3, S) each segment's length, that times its arc over chord, and its turning; 0 unless wholly seen."""
    starts, ends = graph.offsets[:-1], graph.offsets[1:] - 1
    arcs = np.add.reduceat(steps, starts)
    chords = np.hypot(*(graph.points[ends] - graph.points[starts]).T)
    chosen = np.logical_and.reduceat(seen, starts) & (chords > 0)
    x, y = np.diff(graph.points, axis=0).T
    turns = np.zeros(len(graph.points))
    turns[1:-1] = np.abs(np.arctan2(x[:-1] * y[1:] - y[:-1] * x[1:], x[:-1] * x[1:] + y[:-1] * y[1:]))
    turns[starts] = turns[ends] = 0
    return np.array([arcs, arcs**2 / np.where(chosen, chords, 1), np.add.reduceat(turns, starts)]) * chosen


def _tortuosity(bends: np.ndarray) -> tuple[float, float]:
    length, ratios, turning = bends.sum(axis=1).tolist()
    return (ratios / length, turning / length) if length else (float("nan"), float("nan"))


def fractal_dimension(points: np.ndarray, diameter_px: float) -> float:
    """The box-counting dimension of (N, 2) centreline points in a field this wide; NaN without any.

    The boxes are set shares of the field, so that the number of pixels does not matter.
    """
    if not len(points):
        return float("nan")
    x, y = (
        ((values - values.min()) * (FRACTAL_BOXES[0] / diameter_px)).astype(np.intp) for values in points.T
    )
    group = FRACTAL_BOXES[0] // FRACTAL_BOXES[-1]
    boxes = np.zeros([(values.max() // group + 1) * group for values in (y, x)], bool)
    boxes[y, x] = True
    counts = []
    for _ in FRACTAL_BOXES:
        counts.append(np.count_nonzero(boxes))
        rows = boxes[:-1:2] | boxes[1::2]
        boxes = rows[:, :-1:2] | rows[:, 1::2]
    sizes = np.log(FRACTAL_BOXES) - np.log(FRACTAL_BOXES).mean()
    return float(sizes @ np.log(counts) / (sizes @ sizes))


def bifurcations(graph: VesselGraph, fov: np.ndarray) -> np.ndarray:
    """(N, 3) x, y and branching angle in degrees of the nodes in view where three segments meet.

    The widest of the three at the node is the parent. The angle lies between the other two, three parent
    widths along them, or at the end of a shorter one.
    """
    nodes = graph.nodes.ravel()
    terminals = np.column_stack([graph.offsets[:-1], graph.offsets[1:] - 1]).ravel()
    meeting = np.flatnonzero(np.bincount(nodes)[nodes] == 3)
    if not len(meeting):
        return np.empty((0, 3))
    ends = meeting[np.lexsort((-graph.widths[terminals[meeting]], nodes[meeting]))].reshape(-1, 3)
    parents, daughters = terminals[ends[:, 0]], ends[:, 1:]
    # A unit gap between segments keeps the running length strictly increasing.
    along = np.cumsum(graph.steps()) + graph.point_segments()
    near, far = along[terminals[daughters]], along[terminals[daughters ^ 1]]
    reach = np.minimum(ANGLE_REACH_WIDTHS * graph.widths[parents, None], np.abs(far - near))
    positions = graph.points.astype(np.float64) @ np.array([1, 1j])
    arms = np.interp(near + np.sign(far - near) * reach, along, positions) - positions[parents, None]
    angles = np.abs(np.angle(arms[:, 0] * arms[:, 1].conj(), deg=True))
    return np.column_stack([graph.points[parents], angles])[inside(graph.points[parents], fov)]


def vertical_ratio(cup: np.ndarray, disc: np.ndarray) -> float:
    """The cup's tallest column over the disc's, as in the REFUGE challenge; NaN without a disc."""
    cup_px, disc_px = (int(np.count_nonzero(mask[mask.any(axis=1)], axis=0).max()) for mask in (cup, disc))
    return cup_px / disc_px if disc_px else float("nan")


def vessel_measurements(
    graph: VesselGraph,
    vessels: np.ndarray,
    fov: np.ndarray,
    disc: np.ndarray,
    disc_radius_px: float,
    um_per_px: float | None,
) -> dict[str, float]:
    """The vessel columns of measurements.csv. Those in microns or mm are left out without a scale.

    ``vessels`` is a mask, or uint8 coverage from 0 to 255. Arteries and veins share its density in
    proportion to their lengths times their widths.
    """
    density = cv2.mean(vessels.view(np.uint8), fov.view(np.uint8))[0] / (1 if vessels.dtype == bool else 255)
    widths = zone_widths(graph, disc, disc_radius_px)
    crae, crve = (knudtson_equivalent(widths[kind], factor) for kind, factor in KNUDTSON_FACTORS.items())
    steps, seen = graph.steps(), inside(graph.points, fov)
    bends, areas = (
        _bends(graph, steps, seen),
        np.add.reduceat(steps * graph.widths * seen, graph.offsets[:-1]),
    )
    arc_over_chord, curvature = _tortuosity(bends)
    measured = {
        "crae_px": crae,
        "crve_px": crve,
        "avr": crae / crve,
        "tortuosity": arc_over_chord,
        "vessel_density": density,
        "fractal_dimension": fractal_dimension(
            graph.points[seen], np.sqrt(4 / np.pi * np.count_nonzero(fov))
        ),
    }
    for kind, name in KIND_NAMES.items():
        measured[f"{name}_tortuosity"] = _tortuosity(bends[:, graph.kinds == kind])[0]
        measured[f"{name}_density"] = density * float(areas[graph.kinds == kind].sum() / (areas.sum() or 1))
    if um_per_px is not None:
        measured["crae_um"], measured["crve_um"] = crae * um_per_px, crve * um_per_px
        measured["curvature_per_mm"] = 1000 * curvature / um_per_px
    return measured
