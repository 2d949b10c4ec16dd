"""From a vessel mask to a graph with sub-pixel centrelines and widths.

Thinning gives the topology. Rays across each vessel then find its two edges, and so its centre and width.
Where vessels merge the edges say nothing, so those stretches are filled in from the clear ones beside them.
Points are complex numbers here, x + iy.
"""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from fundusforge.geometry.graph import ARTERY, UNKNOWN, VEIN, VesselGraph
from fundusforge.geometry.skeleton import Branch, inscribed_radii, thin, vessel_branches

RAY_STEP_PX = 0.5
RAY_SLACK_PX = 2.0  # a ray that runs this far past the inscribed circle has entered another vessel
JUNCTION_RADII = 1.5  # edges within this many inscribed radii of a junction belong to several vessels
BULGE = (1.25, 1.0)  # a width above (factor x the usual one + pixels) is two vessels side by side
USUAL_WIDTH_SPAN = 8  # the usual width is the median over this many widths of length
SMOOTHING_WIDTHS, MIN_SMOOTHING_PX = 1.0, 2.5  # Gaussian sigma along a vessel; removes the pixel stairs
AIM_WIDTHS = 1.5  # a vessel aims at its junction with this much of its clear length
NODE_PULL = 0.03  # weight of the skeleton's junction against the lines of the arms; holds parallel arms
LABEL_REACH_PX = 9  # side of the square within which unlabelled vessel pixels take their neighbours' kind


@dataclass(frozen=True)
class _Course:
    """One branch, measured. ``clear`` marks the points whose two edges are the vessel's own."""

    points: np.ndarray
    widths: np.ndarray
    clear: np.ndarray


def trace_vessels(mask: np.ndarray, artery_vein: np.ndarray | None = None) -> VesselGraph:
    """Trace the centrelines of a vessel mask.

    Parameters
    ----------
    mask : (H, W) bool
    artery_vein : (H, W) uint8, optional
        0, ARTERY, VEIN or CROSSING. Arteries and veins are then traced apart, which separates them
        where they cross or touch. Without it every segment is UNKNOWN.

    Returns
    -------
    VesselGraph
        In pixels, with points about one pixel apart. As in a phantom's graph, a crossing is no node.
        Segments point either way.

    Examples
    --------
    >>> import numpy as np
    >>> mask = np.zeros((40, 100), bool)
    >>> mask[18:23] = True
    >>> round(float(np.median(fundusforge.trace_vessels(mask).widths)))
    5
    """
    lines, widths, nodes, kinds = [], [], [], []
    for kind, part in _split_kinds(np.asarray(mask, dtype=bool), artery_vein).items():
        for branch, line, width in _trace(part):
            lines.append(np.column_stack([line.real, line.imag]))
            widths.append(width)
            nodes.append([kind * part.size + branch.first, kind * part.size + branch.last])
            kinds.append(kind)
    return VesselGraph(
        points=np.concatenate([np.empty((0, 2)), *lines]).astype(np.float32),
        widths=np.concatenate([np.empty(0), *widths]).astype(np.float32),
        offsets=np.cumsum([0, *map(len, lines)]).astype(np.int32),
        nodes=np.unique(nodes, return_inverse=True)[1].reshape(-1, 2).astype(np.int32),
        kinds=np.array(kinds, np.uint8),
    )


def _split_kinds(mask: np.ndarray, artery_vein: np.ndarray | None) -> dict[int, np.ndarray]:
    """The mask of each kind that is present. Arteries and veins share the crossings."""
    if artery_vein is None:
        return {UNKNOWN: mask}
    parts = {kind: mask & (artery_vein & kind > 0) for kind in (ARTERY, VEIN)}
    unlabelled = mask & (artery_vein == 0)
    if unlabelled.any():
        arterial, venous = (
            cv2.boxFilter(part.view(np.uint8), -1, (LABEL_REACH_PX,) * 2, normalize=False)
            for part in parts.values()
        )
        parts[ARTERY] |= unlabelled & (arterial > venous)
        parts[VEIN] |= unlabelled & (venous >= arterial) & (venous > 0)
        parts[UNKNOWN] = unlabelled & (arterial == 0) & (venous == 0)
    return {kind: part for kind, part in parts.items() if part.any()}


def _trace(mask: np.ndarray) -> list[tuple[Branch, np.ndarray, np.ndarray]]:
    """Each branch of a mask, with its centreline and widths."""
    radii = np.minimum(inscribed_radii(mask), min(mask.shape))
    branches = vessel_branches(thin(mask), radii)
    if not branches:
        return []
    degrees = np.bincount([node for branch in branches for node in (branch.first, branch.last)])
    courses = _measure(branches, mask, radii, degrees)
    junctions = _place_junctions(branches, courses, degrees)
    return [
        (branch, *_finish(course, junctions.get(branch.first), junctions.get(branch.last)))
        for branch, course in zip(branches, courses, strict=True)
    ]


def _measure(
    branches: list[Branch], mask: np.ndarray, radii: np.ndarray, degrees: np.ndarray
) -> list[_Course]:
    """Centre each branch between its edges, and tell where that can be trusted."""
    inscribed = [radii[branch.pixels[:, 1], branch.pixels[:, 0]] for branch in branches]
    lines = [
        _smooth(branch.pixels @ np.array([1, 1j]), float(np.median(radius)))
        for branch, radius in zip(branches, inscribed, strict=True)
    ]
    points, limits = np.concatenate(lines), np.concatenate(inscribed) + RAY_SLACK_PX
    normals = 1j * np.exp(1j * np.angle(np.concatenate([np.gradient(line) for line in lines])))
    left, right = (_edge_distances(mask, points, side * normals, limits) for side in (1, -1))
    cuts = np.cumsum([len(line) for line in lines])[:-1]
    centres = np.split(points + normals * np.nan_to_num(left - right) / 2, cuts)
    courses = []
    for branch, centre, width, radius in zip(
        branches, centres, np.split(left + right, cuts), inscribed, strict=True
    ):
        clear = np.isfinite(width) & _away_from_junctions(
            centre, radius, degrees[[branch.first, branch.last]]
        )
        width = np.where(np.isfinite(width), width, 2 * radius - 1)
        courses.append(_Course(centre, width, _without_bulges(width, clear)))
    return courses


def _edge_distances(mask: np.ndarray, points: np.ndarray, ways: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How far along each unit vector the interpolated mask falls to a half; NaN past ``limits``."""

    def level(at: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(mask.view(np.uint8), [at.imag, at.real], np.float32, 1, "nearest")

    distances = np.full(len(points), np.nan)
    before = level(points)
    running = np.flatnonzero(before > 0.5)
    before, reach = before[running], 0.0
    while len(running):
        reach += RAY_STEP_PX
        now = level(points[running] + reach * ways[running])
        out = now <= 0.5
        distances[running[out]] = reach - RAY_STEP_PX * (0.5 - now[out]) / (before[out] - now[out])
        going = ~out & (reach < limits[running])
        running, before = running[going], now[going]
    return distances


def _away_from_junctions(points: np.ndarray, radii: np.ndarray, end_degrees: np.ndarray) -> np.ndarray:
    away = np.ones(len(points), bool)
    for end, degree in zip((0, -1), end_degrees, strict=True):
        if degree > 1:
            away &= np.abs(points - points[end]) > JUNCTION_RADII * radii[end]
    return away


def _without_bulges(widths: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """``clear``, less the stretches where another vessel runs along this one, or across it."""
    if not clear.any():
        return clear
    own = widths[clear]
    span = min(int(USUAL_WIDTH_SPAN * (np.median(own) + 1)), len(own)) | 1
    clear = clear.copy()
    clear[clear] = own <= BULGE[0] * ndimage.median_filter(own, span, mode="mirror") + BULGE[1]
    return clear


def _place_junctions(
    branches: list[Branch], courses: list[_Course], degrees: np.ndarray
) -> dict[int, complex]:
    """Thinning puts a junction in the fork. Move it back to where the lines of its arms meet."""
    arms: dict[int, list[tuple[complex, complex]]] = defaultdict(list)
    starts, room = {}, defaultdict(list)
    for branch, course in zip(branches, courses, strict=True):
        for node, order in ((branch.first, slice(None)), (branch.last, slice(None, None, -1))):
            if degrees[node] > 1:
                starts[node] = complex(*branch.pixels[order][0])
                room[node].append(min(len(branch.pixels) / 2, course.widths[order][0]))
                arms[node] += _aim(course.points[order][course.clear[order]], float(np.median(course.widths)))
    return {node: start + _meeting(arms[node], start, min(room[node])) for node, start in starts.items()}


def _aim(clear_points: np.ndarray, width: float) -> list[tuple[complex, complex]]:
    """A point and the unit direction of the start of an arm; nothing if too little of it is clear."""
    near = clear_points[: int(AIM_WIDTHS * width + 2 * MIN_SMOOTHING_PX)]
    half = len(near) // 2
    if half < MIN_SMOOTHING_PX:
        return []
    return [(near.mean(), np.exp(1j * np.angle(near[half:].mean() - near[:half].mean())))]


def _meeting(lines: list[tuple[complex, complex]], start: complex, room: float) -> complex:
    """The shift from ``start``, of at most ``room``, to the least-squares meeting point of ``lines``."""
    matrix, target = NODE_PULL * np.eye(2), np.zeros(2)
    for point, direction in lines:
        normal = np.array([-direction.imag, direction.real])
        matrix += np.outer(normal, normal)
        target += normal * ((point - start) / direction).imag
    shift = complex(*np.linalg.solve(matrix, target))
    return shift if abs(shift) <= room else shift * room / abs(shift)


def _finish(course: _Course, first: complex | None, last: complex | None) -> tuple[np.ndarray, np.ndarray]:
    """An evenly spaced, smooth line through the clear points and the junctions, and its widths."""
    known = course.clear.copy()
    if not known.any():
        known[np.argsort(course.widths)[len(known) // 4]] = True
    ends = [course.points[0] if first is None else first, course.points[-1] if last is None else last]
    knots = np.concatenate([ends[:1], course.points[known], ends[1:]])
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(knots)))])
    even = np.linspace(0, along[-1], max(round(along[-1]), 1) + 1)
    usual = float(np.median(course.widths[known]))
    sigma = max(SMOOTHING_WIDTHS * usual / 2, MIN_SMOOTHING_PX)
    widths = ndimage.gaussian_filter1d(course.widths[known], sigma, mode="mirror")
    return _smooth(np.interp(even, along, knots), usual), np.interp(even, along[1:-1], widths)


def _smooth(line: np.ndarray, breadth: float) -> np.ndarray:
    """Smooth a line, keeping its ends. A second pass over the residue keeps bends from shrinking."""
    sigma = max(SMOOTHING_WIDTHS * breadth, MIN_SMOOTHING_PX)
    margin = int(6 * sigma)
    padded = np.pad(line, margin, mode="reflect", reflect_type="odd")
    kernel = cv2.getGaussianKernel(margin | 1, sigma).ravel()
    once = np.convolve(padded, kernel, "same")
    smooth = (once + np.convolve(padded - once, kernel, "same"))[margin:-margin]
    smooth[[0, -1]] = line[[0, -1]]
    return smooth
