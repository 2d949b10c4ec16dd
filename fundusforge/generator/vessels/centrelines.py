"""From nodes to segments: a cubic spline through the nodes between each fork and the next."""

import numpy as np
from numba import njit

from fundusforge.generator.vessels.trunks import STEP_MM

_MOST_PIECES = 4
_TIP_MM, _TIP_SHARE = 0.5, 0.48  # a tip narrows over about this length, to this share


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def splined(
    parents: np.ndarray,
    kept: np.ndarray,
    places: np.ndarray,
    calibres: np.ndarray,
    relief: np.ndarray,
    pieces: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The segments of the ``kept`` nodes, with ``pieces`` points on the way to each node.

    Returns their complex points, their widths, the offsets of each segment's points, each segment's parent
    and its first node after the fork. A segment comes after its parent.
    """
    size = len(parents)
    children, child = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for node in range(size):
        if kept[node] and parents[node] >= 0:
            children[parents[node]] += 1
            child[parents[node]] = node
    points = np.empty((_MOST_PIECES + 1) * size, np.complex64)
    widths = np.empty(len(points), np.float32)
    offsets, firsts = np.zeros(size + 1, np.int32), np.empty(size, np.int64)
    segment_parents, ending_at = np.empty(size, np.int64), np.full(size, -1)
    segments = count = 0
    for first in range(size):
        last = parents[first]
        if not kept[first] or last < 0 or (children[last] == 1 and parents[last] >= 0):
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
            span = count - 1 - offsets[segments]
            for back in range(span):
                nearness = (1 - back / span) / (1 + (back * STEP_MM / pieces[node] / _TIP_MM) ** 2)
                widths[count - 1 - back] *= 1 - (1 - _TIP_SHARE) * nearness
        ending_at[node], segments = segments, segments + 1
        offsets[segments] = count
    return (
        points[:count],
        widths[:count],
        offsets[: segments + 1],
        segment_parents[:segments],
        firsts[:segments],
    )
