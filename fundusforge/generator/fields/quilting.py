"""Image quilting with the paper's constraints, error surface and minimum-error cut.

A tile holds only its detail, which is placed on the local colour of the correspondence map (CM). That
spares the contour which whole tiles draw wherever the clustered map (c-CM) changes cluster.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit, uint32, uint64

TILE_PX = 7
OVERLAP_PX = 3
T1 = 10.0  # grey levels: the greatest RMS distance in RGB between a tile and the CM
T2 = 0.05  # the error that nine tenths of the overlap must stay under
MAX_TRIES = 4  # the best of these is taken if none meets T2
DETAIL_STEP = 0.25  # grey levels per unit of a stored tile

_STEP = TILE_PX - OVERLAP_PX
_LANES = 8  # a column of a tile, padded so that a whole tile is one short run of memory
_CELLS = TILE_PX * _LANES


@dataclass(frozen=True)
class Dictionary:
    """Tiles indexed by cluster. Only those that meet T1 are kept, so quilting need not test it.

    Attributes
    ----------
    tiles : (N, 3, 56) int8
        Detail in DETAIL_STEPs, column after padded column, sorted by cluster.
    starts : (K + 1,) int64
        Where each cluster's tiles begin.
    centres : (K, 2) float32
        Red and green of each cluster.
    """

    tiles: np.ndarray
    starts: np.ndarray
    centres: np.ndarray

    @classmethod
    def index(cls, tiles: np.ndarray, clusters: np.ndarray, centres: np.ndarray) -> "Dictionary":
        """Index (N, 7, 7, 3) int8 tiles by their (N,) clusters. A cluster left with no tile is dropped."""
        energy = np.einsum("nyxc,nyxc->n", tiles, tiles, dtype=np.int32)
        kept = np.flatnonzero(energy * DETAIL_STEP**2 < T1**2 * TILE_PX**2)
        kept = kept[np.argsort(clusters[kept], kind="stable")]
        present, starts = np.unique(clusters[kept], return_index=True)
        padded = np.zeros((len(kept), 3, TILE_PX, _LANES), np.int8)
        padded[..., :TILE_PX] = tiles[kept].transpose(0, 3, 2, 1)
        return cls(
            padded.reshape(-1, 3, _CELLS), np.append(starts, len(kept)), centres[present].astype(np.float32)
        )


def stored_tiles(detail: np.ndarray) -> np.ndarray:
    """Detail in grey levels as the int8 that a dictionary takes."""
    return np.clip(np.rint(detail / DETAIL_STEP), -127, 127).astype(np.int8)


def quilt(canvas: np.ndarray, dictionary: Dictionary, gain: float, key: int) -> None:
    """Add ``gain`` times quilted detail to a (3, H, W) float32 CM, in place."""
    if gain and len(dictionary.tiles):
        _quilt(canvas, dictionary.tiles, dictionary.starts, dictionary.centres, np.float32(gain), key)


@njit(inline="always")
def _error_surface(
    tile: np.ndarray, laid: np.ndarray, at: int, colour: np.ndarray, overlap: np.ndarray, error: np.ndarray
) -> int:
    """Equation 1 between a tile and what is laid; returns how many pixels of the overlap reach T2."""
    red, green, blue = colour[0], colour[1], colour[2]
    step, one = np.float32(DETAIL_STEP), np.float32(1)
    failures = np.float32(0)
    for cell in range(uint64(_CELLS)):
        r1, g1, b1 = red + step * tile[0, cell], green + step * tile[1, cell], blue + step * tile[2, cell]
        r2, g2, b2 = red + laid[0, at + cell], green + laid[1, at + cell], blue + laid[2, at + cell]
        norms = (r1 * r1 + g1 * g1 + b1 * b1) * (r2 * r2 + g2 * g2 + b2 * b2)
        chroma = (r1 * r2 + g1 * g2 + b1 * b2) / np.sqrt(norms) if norms > 0 else one
        grey = one - abs(r1 + g1 + b1 - r2 - g2 - b2) * np.float32(1 / 765)
        error[cell] = one - grey * chroma
        failures += overlap[cell] if error[cell] >= np.float32(T2) else np.float32(0)
    return int(failures)


@njit(inline="always")
def _cut(error: np.ndarray, along: int, across: int) -> int:
    """The cheapest path down an overlap three pixels wide, as a bit for each cell that lies before it.

    Each of the three running totals carries its own path, so nothing has to be traced back.
    """
    first, both = uint64(1), uint64(1 | 1 << across)
    total0 = total1 = total2 = np.float32(0)
    path0 = path1 = path2 = uint64(0)
    for step in range(TILE_PX):
        low, low_path = (total0, path0) if total0 < total1 else (total1, path1)
        high, high_path = (total2, path2) if total2 < total1 else (total1, path1)
        best, best_path = (low, low_path) if low < high else (high, high_path)
        cell = step * along
        total0, path0 = low + error[cell], low_path
        total1, path1 = best + error[cell + across], best_path | first << uint64(cell)
        total2, path2 = high + error[cell + 2 * across], high_path | both << uint64(cell)
    low, low_path = (total0, path0) if total0 < total1 else (total1, path1)
    return low_path if low <= total2 else path2


@njit(inline="always")
def _nearest(centres: np.ndarray, red: float, green: float) -> int:
    nearest, least = 0, np.float32(np.inf)
    for cluster in range(len(centres)):
        distance = (centres[cluster, 0] - red) ** 2 + (centres[cluster, 1] - green) ** 2
        if distance < least:
            nearest, least = cluster, distance
    return nearest


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _quilt(
    canvas: np.ndarray, tiles: np.ndarray, starts: np.ndarray, centres: np.ndarray, gain: float, key: int
) -> None:
    height, width = canvas.shape[1:]
    laid = np.zeros((3, (width + TILE_PX + 1) * _LANES), np.float32)  # the current row of tiles, by columns
    error, colour = np.empty(_CELLS, np.float32), np.empty(3, np.float32)
    overlaps = np.zeros((4, _CELLS), np.float32)  # with no neighbour, the left one, the upper one, both
    for cell in range(_CELLS):
        if cell % _LANES < TILE_PX:
            overlaps[1, cell] = cell // _LANES < OVERLAP_PX
            overlaps[2, cell] = cell % _LANES < OVERLAP_PX
            overlaps[3, cell] = max(overlaps[1, cell], overlaps[2, cell])
    sizes = (1, TILE_PX * OVERLAP_PX, TILE_PX * OVERLAP_PX, TILE_PX**2 - _STEP**2)
    state = uint64(key)
    for top in range(0, height, _STEP):
        row = min(top + TILE_PX // 2, height - 1)
        for left in range(0, width, _STEP):
            for channel in range(3):
                colour[channel] = canvas[channel, row, min(left + TILE_PX // 2, width - 1)]
            cluster = _nearest(centres, colour[0], colour[1])
            neighbours, at = (left > 0) + 2 * (top > 0), uint64(left * _LANES)
            choice, fewest = 0, _CELLS
            for attempt in range(MAX_TRIES + 1):
                state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
                pick = uint64(uint32(state >> uint64(32))) * uint64(starts[cluster + 1] - starts[cluster])
                candidate = starts[cluster] + np.int64(pick >> uint64(32)) if attempt < MAX_TRIES else choice
                failures = _error_surface(tiles[candidate], laid, at, colour, overlaps[neighbours], error)
                if failures < fewest:
                    choice, fewest = candidate, failures
                if 10 * failures < sizes[neighbours]:
                    break
            kept = _cut(error, 1, _LANES) if left else uint64(0)
            kept |= _cut(error, _LANES, 1) if top else uint64(0)
            for channel in range(3):
                for cell in range(uint64(_CELLS)):
                    detail = np.float32(DETAIL_STEP) * tiles[choice, channel, cell]
                    old = laid[channel, at + cell]
                    laid[channel, at + cell] = old if kept >> cell & uint64(1) else detail
        for channel in range(3):
            strip = laid[channel]
            for offset in range(uint64(min(_STEP, height - top))):
                line = canvas[channel, top + np.int64(offset)]
                for column in range(uint64(width)):
                    line[column] += gain * strip[column * uint64(_LANES) + offset]
            for cell in range(uint64(len(strip) - _STEP)):
                strip[cell] = strip[cell + uint64(_STEP)]
