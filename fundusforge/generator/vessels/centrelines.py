"""From nodes to segments: a cubic spline through the nodes between each fork and the next."""

import numpy as np

from fundusforge.generator.fields.kernels import inlined, kernel
from fundusforge.generator.vessels.trunks import STEP_MM

_TIP_MM, _TIP_SHARE = 0.5, 0.48  # our own choice: a tip narrows over about this length, to this share


@kernel
def splined(
    shown: np.ndarray,
    parents: np.ndarray,
    places: np.ndarray,
    calibres: np.ndarray,
    relief: np.ndarray,
    pieces: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The segments through the nodes that ``shown`` lists, each after its parent if that is listed.

    The vessel to each node has ``pieces`` points, and a width of ``calibres`` times ``relief``; at a fork,
    all three vessels take the fork's relief. Returns the complex points, their widths, and each segment's
    offset among them, its parent, and its first node after the fork.
    """
    size = len(parents)
    children, child, is_root = np.full(size + 1, -1), np.zeros(size, np.int64), np.zeros(size, np.bool_)
    for node in shown:
        children[node], is_root[node] = 0, children[parents[node]] < 0
        if not is_root[node]:
            children[parents[node]] += 1
            child[parents[node]] = node
    points = np.empty(pieces.sum() + size, np.complex64)
    widths, offsets = np.empty(len(points), np.float32), np.zeros(size + 1, np.int32)
    firsts, segment_parents, ending_at = np.empty(size, np.int64), np.empty(size, np.int64), np.full(size, -1)
    segments = count = 0
    for first in shown:
        last = parents[first]
        if is_root[first] or (children[last] == 1 and not is_root[last]):
            continue
        firsts[segments], segment_parents[segments] = first, ending_at[last]
        points[count], widths[count], count = places[last], calibres[first] * relief[last], count + 1
        node, leaving = first, places[first] - places[last]
        while True:
            chord, goes_on = places[node] - places[last], children[node] == 1
            arriving = 0.5 * (places[child[node]] - places[last]) if goes_on else chord
            width, next_width = widths[count - 1], calibres[node] * relief[node]
            for piece in range(1, pieces[node]):
                t = piece / pieces[node]
                bend = t * (1 - t) * ((leaving - chord) * (1 - t) - (arriving - chord) * t)
                points[count], widths[count] = (
                    places[last] + chord * t + bend,
                    width + t * (next_width - width),
                )
                count += 1
            points[count], widths[count], count = places[node], next_width, count + 1
            if not goes_on:
                break
            last, node, leaving = node, child[node], arriving
        if not children[node]:
            _narrow_tip(widths[offsets[segments] : count], STEP_MM / pieces[node])
        ending_at[node], segments = segments, segments + 1
        offsets[segments] = count
    return (
        points[:count],
        widths[:count],
        offsets[: segments + 1],
        segment_parents[:segments],
        firsts[:segments],
    )


@inlined
def _narrow_tip(widths: np.ndarray, spacing_mm: float) -> None:
    """Taper a segment's end. Its start keeps the width that its fork gave it."""
    for back in range(len(widths) - 1):
        nearness = (1 - back / (len(widths) - 1)) / (1 + (back * spacing_mm / _TIP_MM) ** 2)
        widths[-1 - back] *= 1 - (1 - _TIP_SHARE) * nearness
