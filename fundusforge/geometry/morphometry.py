"""Measurements of vessels and disc, defined once for the truth and for `measure`."""

import numpy as np

from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph
from fundusforge.geometry.landmarks import inside

KNUDTSON_FACTORS = {ARTERY: 0.88, VEIN: 0.95}
KNUDTSON_VESSELS = 6
ZONE_B_RADII = (2.0, 3.0)  # from the disc's centre: 0.5 to 1 disc diameter from its edge
ANGLE_REACH_WIDTHS = 3.0  # a branching angle is taken this many parent widths from the node


def knudtson_equivalent(widths: np.ndarray, factor: float) -> float:
    """Knudtson's summary of the six widest of ``widths``; NaN if there are none."""
    remaining = sorted(widths.tolist())[-KNUDTSON_VESSELS:]
    while len(remaining) > 1:
        half = len(remaining) // 2
        paired = [factor * float(np.hypot(remaining[i], remaining[-1 - i])) for i in range(half)]
        remaining = sorted(paired + remaining[half : len(remaining) - half])
    return remaining[0] if remaining else float("nan")


def central_equivalent(graph: VesselGraph, kind: int, disc: np.ndarray, disc_radius: float) -> float:
    """CRAE (``kind`` ARTERY) or CRVE (VEIN), in the graph's unit.

    A vessel counts once, where it enters the zone: a trunk that divides inside the zone is measured before
    it divides. Its width is the mean over that segment's points in the zone.
    """
    radii = np.hypot(*(graph.points - disc).T) / disc_radius
    starts = graph.offsets[:-1]
    entering = (np.minimum.reduceat(radii, starts) < ZONE_B_RADII[0]) & (graph.kinds == kind)
    in_zone = (radii >= ZONE_B_RADII[0]) & (radii <= ZONE_B_RADII[1])
    counts = np.add.reduceat(in_zone.astype(np.int32), starts)
    chosen = entering & (counts > 0)
    widths = np.add.reduceat(graph.widths * in_zone, starts)[chosen] / counts[chosen]
    return knudtson_equivalent(widths, KNUDTSON_FACTORS[kind])


def tortuosity(graph: VesselGraph, fov: np.ndarray) -> tuple[float, float]:
    """Arc over chord, and the mean absolute curvature in radians per pixel.

    Both are length-weighted means over the segments that lie wholly in the field of view.
    """
    starts, ends = graph.offsets[:-1], graph.offsets[1:] - 1
    arcs = np.add.reduceat(graph.steps(), starts)
    chords = np.hypot(*(graph.points[ends] - graph.points[starts]).T)
    chosen = np.logical_and.reduceat(inside(graph.points, fov), starts) & (chords > 0)
    if not chosen.any():
        return float("nan"), float("nan")
    moves = np.diff(graph.points, axis=0).astype(np.float64) @ np.array([1, 1j])
    turns = np.zeros(len(graph.points))
    turns[1:-1] = np.abs(np.angle(moves[1:] * moves[:-1].conj()))
    turns[starts] = turns[ends] = 0
    curvature = np.add.reduceat(turns, starts)[chosen].sum() / arcs[chosen].sum()
    return float(np.average(arcs[chosen] / chords[chosen], weights=arcs[chosen])), float(curvature)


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
    """The cup's height over the disc's, from their masks; NaN without a disc."""
    disc_rows = np.count_nonzero(disc.any(axis=1))
    return np.count_nonzero(cup.any(axis=1)) / disc_rows if disc_rows else float("nan")


def vessel_measurements(
    graph: VesselGraph,
    vessels: np.ndarray,
    fov: np.ndarray,
    disc: np.ndarray,
    disc_radius_px: float,
    um_per_px: float | None,
) -> dict[str, float]:
    """The vessel columns of measurements.csv. Those in microns or mm are left out without a scale.

    ``vessels`` is a mask, or uint8 coverage from 0 to 255.
    """
    area = vessels.sum(where=fov, dtype=np.int64) / (1 if vessels.dtype == bool else 255)
    crae, crve = (central_equivalent(graph, kind, disc, disc_radius_px) for kind in (ARTERY, VEIN))
    arc_over_chord, curvature = tortuosity(graph, fov)
    measured = {
        "crae_px": crae,
        "crve_px": crve,
        "avr": crae / crve,
        "tortuosity": arc_over_chord,
        "vessel_density": float(area / np.count_nonzero(fov)),
    }
    if um_per_px is not None:
        measured["crae_um"], measured["crve_um"] = crae * um_per_px, crve * um_per_px
        measured["curvature_per_mm"] = 1000 * curvature / um_per_px
    return measured
