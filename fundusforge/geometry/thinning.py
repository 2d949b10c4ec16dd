"""The compiled loops of skeletons. Their time grows with a mask's area, and not with the picture's."""

import cv2
import numpy as np
from numba import njit

# A neighbourhood's code has a bit for each neighbour, clockwise from the right. These are the codes at which
# scikit-image's variant of Zhang and Suen's method departs from their rule, in each of the two passes.
# They were found by comparing the two results on random masks.
_DEPARTURES = (
    (3, 5, 6, 7, 12, 20, 24, 28, 48, 52, 80, 88, 97, 208, 216),
    (5, 6, 13, 20, 22, 48, 65, 67, 80, 96, 112, 129, 141, 192, 193),
)
_SET, _LOOK = 1, 2  # a pixel's state is _SET, plus _LOOK for each pass in which it must still be looked at


def thin(mask: np.ndarray) -> np.ndarray:
    """The 8-connected skeleton of an (H, W) mask: to the pixel, that of scikit-image's ``skeletonize``."""
    # Pillow's booleans may hold 255, so they are compared, not viewed.
    state = np.pad(np.ascontiguousarray(mask, bool).view(np.uint8) != 0, 1).view(np.uint8)
    edge = np.flatnonzero(state > cv2.erode(state, None))
    _peel(state.reshape(-1), edge, np.count_nonzero(state), state.shape[1], _removable())
    return np.ascontiguousarray(state[1:-1, 1:-1]).view(bool)


def _removable() -> np.ndarray:
    """(2, 256) whether each pass removes a pixel with each neighbourhood."""
    bits = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    right, below, left, above = bits[::2]
    count, runs = bits.sum(axis=0), (bits & ~np.roll(bits, 1, axis=0)).sum(axis=0)
    spared = np.array([right & below & (above | left), left & above & (right | below)])
    departs = np.array([np.isin(np.arange(256), codes) for codes in _DEPARTURES])
    return ((count >= 2) & (count <= 6) & (runs == 1) & ~spared) ^ departs


@njit(cache=True, nogil=True)
def _peel(state: np.ndarray, edge: np.ndarray, area: int, width: int, removable: np.ndarray) -> None:
    """Thin a flat, padded mask in place. A pixel is watched for two passes after its neighbours change."""
    steps = (1, width + 1, width, width - 1, -1, -width - 1, -width, -width + 1)
    watched, doomed, count, turn = np.empty(area + 1, np.intp), np.empty(area, np.intp), len(edge), 0
    watched[:count], state[edge] = edge, _SET + 2 * _LOOK
    while count:
        kept = removed = 0
        for pixel in watched[:count]:
            code = 0
            for bit in range(8):
                code |= (state[np.uint64(pixel + steps[bit])] & _SET) << bit
            if removable[turn, code]:
                doomed[removed] = pixel
                removed += 1
                continue
            state[pixel] = _SET if code == 255 else state[pixel] - _LOOK
            if state[pixel] > _SET:
                watched[kept] = pixel
                kept += 1
        state[doomed[:removed]] = 0
        for pixel in doomed[:removed]:
            for step in steps:
                before = state[np.uint64(pixel + step)]
                watched[np.uint64(kept)] = pixel + step  # It stays only if it is counted; a branch is slower.
                kept += before == _SET
                state[np.uint64(pixel + step)] = (before & _SET) * (_SET + 2 * _LOOK)
        count, turn = kept, 1 - turn


@njit(cache=True, nogil=True)
def walk(targets: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of every branch, one branch after another, and the bounds of the branches among them.

    The neighbours of pixel p are ``targets[starts[p] : starts[p + 1]]``.
    """
    path, bounds = np.empty(len(targets), np.intp), np.zeros(len(targets) // 2 + 1, np.intp)
    walked, length, count = np.zeros(len(targets), np.bool_), 0, 0
    for node in range(len(starts) - 1):
        for link in range(starts[node], starts[node + 1]):
            if starts[node + 1] - starts[node] == 2 or walked[link]:
                continue
            before, at = node, targets[link]
            path[length], path[length + 1], length = before, at, length + 2
            while starts[at + 1] - starts[at] == 2:
                before, at = at, targets[starts[at]] + targets[starts[at] + 1] - before
                path[length], length = at, length + 1
            for back in range(starts[at], starts[at + 1]):
                walked[back] |= targets[back] == before
            count += 1
            bounds[count] = length
    return path[:length], bounds[: count + 1]
