"""Wide arteries and veins run side by side or cross. In HRF's maps none lies along on top of another."""

import numpy as np

from fundusforge.generator.fields.kernels import inlined, kernel
from fundusforge.generator.vessels.atlas import DISC_RADIUS_MM

# Our own choices. A girth is a calibre over the stem's.
_LEAST_GIRTH = 0.24
_STEM_RADII_MM, _GAP_MM = (0.08, 0.095), 0.055  # of an artery's and a vein's stem; left between two walls
_SIDE_MM = 0.012  # an artery that lies this far to one side is moved to that side
_SIDE_PASSES, _MOVE_PASSES = 14, 2  # of smoothing along the artery
_CARRIED = 0.8  # share of its parent's move that the next node of a thin branch keeps


@kernel
def parted(nodes: np.ndarray, places: np.ndarray, girths: np.ndarray) -> np.ndarray:
    """Move each wide artery off the vein that it follows, so that it crosses briskly or keeps to one side."""
    wide = np.flatnonzero(girths > _LEAST_GIRTH)
    arteries, veins = wide[nodes["kind"][wide] == 0], wide[nodes["kind"][wide] == 1]
    x, y = places[veins].real.astype(np.float32), places[veins].imag.astype(np.float32)
    asides, clear = np.zeros(len(nodes), np.complex128), np.zeros(len(nodes))
    normals = np.zeros_like(asides)
    for number in arteries:
        place = places[number]
        vein = veins[_nearest(x, y, place)]
        way = places[nodes[vein].onward or vein] - places[max(nodes[vein].parent, 0)]
        apart = _STEM_RADII_MM[0] * girths[number] + _STEM_RADII_MM[1] * girths[vein] + _GAP_MM
        if abs(place - places[vein]) < 1.5 * apart + 0.05:
            normals[number] = normal = 1j * way / (abs(way) + 1e-9)
            asides[number] = normal * ((place - places[vein]) * normal.conjugate()).real
            along = (nodes[number].heading * nodes[vein].heading.conjugate()).real ** 4
            fading = min(8 * (min(girths[number], girths[vein]) - _LEAST_GIRTH), 1)
            clear[number] = apart * along * fading * min(max(2 * abs(place) / DISC_RADIUS_MM - 1.2, 0), 1)
    sides, moves = _smoothed(nodes, arteries, asides, _SIDE_PASSES), np.zeros_like(asides)
    for number in arteries:
        normal = normals[number]
        side = np.tanh((sides[number] * normal.conjugate()).real / _SIDE_MM)
        beyond = np.sign(side) * (asides[number] * normal.conjugate()).real
        moves[number] = normal * side * min(max(clear[number] - beyond, 0), 1.5 * clear[number])
    moves = _smoothed(nodes, arteries, moves, _MOVE_PASSES)
    for number in range(len(nodes)):
        if girths[number] <= _LEAST_GIRTH:
            moves[number] = _CARRIED * moves[nodes[number].parent]
    return places + moves


@inlined
def _nearest(x: np.ndarray, y: np.ndarray, place: complex) -> np.int64:
    """Each point's number rides in the low bits of its squared distance, so that the loop has no branch."""
    best, across, down = np.int64(2**62), np.float32(place.real), np.float32(place.imag)
    for at in range(len(x)):
        squared = (x[at] - across) ** 2 + (y[at] - down) ** 2
        best = min(best, np.int64(np.int32(squared * np.float32(1e5))) << 20 | at)
    return best & 2**20 - 1


@inlined
def _smoothed(nodes: np.ndarray, chosen: np.ndarray, values: np.ndarray, passes: int) -> np.ndarray:
    values, before = values.copy(), values.copy()
    for _ in range(passes):
        values, before = before, values
        for number in chosen:
            node = nodes[number]
            back, on = before[node.parent if node.parent >= 0 else number], before[node.onward or number]
            values[number] = (back + 2 * before[number] + on) / 4
    return values
