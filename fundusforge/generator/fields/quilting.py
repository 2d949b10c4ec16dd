"""Image quilting with the paper's constraints, error surface and minimum-error cut.

A tile holds only its detail, as a share of the local colour of the correspondence map (CM). That spares the
contour which whole tiles draw wherever the clustered map (c-CM) changes cluster.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint32, uint64

from fundusforge.generator.fields.kernels import inlined
from fundusforge.generator.fields.lattice import COARSEST, Window

T1 = 10.0  # grey levels: the greatest RMS distance between the CM and the colour that a tile was cut from
DETAIL_STEP = 1 / 400  # the share of the colour that one unit of a stored tile stands for
POOL_NODES = 4  # places share a pool of candidates over this many nodes of the coarsest lattice
_MOST_DRAWS, _MOST_OVERLAPS = 12, 4  # tries against T1 and against T2, after which the best is taken


class Dictionary(NamedTuple):
    """Tiles, indexed by cluster and by place.

    Attributes
    ----------
    tiles : (N, 3, S, S) int8
        Detail in DETAIL_STEPs.
    colours : (N, 3) float32
        The colour that each was cut from; NaN for one that was drawn from statistics, which T1 then passes.
    centres : (K, 2) float32
        Red and green of each cluster.
    pools : (K, rows, columns, M) int32
        The candidates of each cluster at each place, as 2 x tile, plus 1 if it is turned upside down.
    t2 : float
        The error that nine tenths of an overlap must stay under.
    """

    tiles: np.ndarray
    colours: np.ndarray
    centres: np.ndarray
    pools: np.ndarray
    t2: float


class Quilt(NamedTuple):
    """(3, rows, columns) detail in DETAIL_STEPs, and how many candidates T1 and T2 each rejected."""

    detail: np.ndarray
    rejected: np.ndarray


def overlap_of(side: int) -> int:
    """The nodes that neighbouring tiles share: the paper's 3 of 7, and a quarter of a larger tile."""
    return max(3, side // 4)


def stored_tiles(detail: np.ndarray) -> np.ndarray:
    """Detail, as a share of the colour, in the int8 that a dictionary takes."""
    return np.clip(np.rint(detail / DETAIL_STEP), -127, 127).astype(np.int8)


def quilt(dictionary: Dictionary, colour_map: np.ndarray, window: Window, key: int) -> Quilt:
    """Lay tiles over a window in raster order, guided by a (3, rows, columns) CM on the coarsest lattice."""
    side = dictionary.tiles.shape[-1]
    overlap = overlap_of(side)
    sites, nodes, kept = [], [], []
    for start, size, limit in zip((window.top, window.left), window.shape, colour_map.shape[1:], strict=True):
        first, margin = divmod(start, side - overlap)
        sites.append(first + np.arange(max(-(-(margin + size - overlap) // (side - overlap)), 1)))
        nodes.append(
            ((sites[-1] * (side - overlap) + side // 2) >> COARSEST - window.level).clip(0, limit - 1)
        )
        kept.append(slice(margin, margin + size))
    laid = np.zeros((3, *(len(each) * (side - overlap) + overlap for each in sites)), np.float32)
    rejected = np.zeros(2, np.int64)
    guide = np.ascontiguousarray(colour_map.transpose(1, 2, 0), np.float32)
    _quilt(laid, *dictionary, guide, *nodes, sites[0][0], sites[1][0], overlap, key, rejected)
    return Quilt(laid[:, kept[0], kept[1]], rejected)


def error_surface(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equation 1 between two arrays of colours, whose first axis is RGB."""
    chroma = np.sum(first * second, 0) / np.sqrt(np.sum(first**2, 0) * np.sum(second**2, 0))
    return 1 - chroma * (1 - np.abs(first.sum(0) - second.sum(0)) / 765)


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, error_model="numpy")
def _quilt(
    laid: np.ndarray,
    tiles: np.ndarray,
    colours: np.ndarray,
    centres: np.ndarray,
    pools: np.ndarray,
    t2: float,
    guide: np.ndarray,
    guide_rows: np.ndarray,
    guide_columns: np.ndarray,
    first_row: int,
    first_column: int,
    overlap: int,
    key: int,
    rejected: np.ndarray,
) -> None:
    side = tiles.shape[-1]
    error, totals = np.zeros((2, side, overlap), np.float32), np.empty((side, overlap), np.float32)
    cuts, share = np.empty((2, side), np.float32), np.empty(side, np.float32)
    slope = np.float32(1 / max(overlap // 3, 1))  # a cut through a large tile is feathered
    for row, y in enumerate(guide_rows):
        for column, x in enumerate(guide_columns):
            colour, top, left = guide[y, x], row * (side - overlap), column * (side - overlap)
            cluster, least = 0, np.inf
            for other in range(len(centres)):
                distance = (centres[other, 0] - colour[0]) ** 2 + (centres[other, 1] - colour[1]) ** 2
                if distance < least:
                    cluster, least = other, distance
            pool = pools[cluster, y // POOL_NODES % pools.shape[1], x // POOL_NODES % pools.shape[2]]
            # Each site has its own random numbers, so that windows which overlap choose alike.
            state = uint64(key) << uint64(32) ^ uint64(
                uint32((first_row + row) * 65599 + first_column + column)
            )
            choice, least, overlaps, compared = -1, np.inf, 0, -1
            for _ in range(_MOST_DRAWS):
                state = (state ^ state >> uint64(29)) * uint64(0xBF58476D1CE4E5B9) + uint64(1)
                candidate = pool[np.int64((state >> uint64(32)) * uint64(len(pool)) >> uint64(32))]
                own, misfit = colours[candidate >> 1], 0.0
                for channel in range(3):
                    misfit += (own[channel] - colour[channel]) ** 2 / (3 * T1**2)
                if misfit >= 1:
                    rejected[0] += 1
                else:
                    misfit = _clash(laid, top, left, tiles, candidate, colour, t2, error)
                    overlaps, compared = overlaps + 1, candidate
                    rejected[1] += misfit >= 0.1
                if choice < 0 or misfit < least:
                    choice, least = candidate, misfit
                if misfit < 0.1 or overlaps == _MOST_OVERLAPS:
                    break
            if choice != compared:
                _clash(laid, top, left, tiles, choice, colour, t2, error)
            for edge in range(2):
                cuts[edge] = -side
                if (left, top)[edge]:
                    _cut(error[edge], totals, cuts[edge])
            for v in range(side):
                for u in range(side):
                    beyond = min(np.float32(u) - cuts[0, v], np.float32(v) - cuts[1, u]) + np.float32(0.5)
                    free = (u >= overlap or left == 0) and (v >= overlap or top == 0)
                    share[u] = np.float32(1) if free else min(max(np.float32(0.5) + slope * beyond, 0), 1)
                for channel in range(3):
                    source = tiles[choice >> 1, channel, side - 1 - v if choice & 1 else v]
                    target = laid[channel, top + v, left:]
                    for u in range(side):
                        target[u] += share[u] * (np.float32(source[u]) - target[u])


@inlined
def _clash(
    laid: np.ndarray,
    top: int,
    left: int,
    tiles: np.ndarray,
    candidate: int,
    colour: np.ndarray,
    t2: float,
    error: np.ndarray,
) -> float:
    """Fill in `error_surface` along the left and the upper overlap; return the share that reaches T2."""
    side, overlap = error.shape[1:]
    tile, step, one, failures = tiles[candidate >> 1], np.float32(DETAIL_STEP), np.float32(1), 0
    red, green, blue = colour[0], colour[1], colour[2]
    for edge in range(2):
        if not (left, top)[edge]:
            continue
        for along in range(side):
            for across in range(overlap):
                v, u = (across, along) if edge else (along, across)
                at, y, x = uint64(side - 1 - v if candidate & 1 else v), uint64(top + v), uint64(left + u)
                r1, r2 = red * (one + step * tile[0, at, uint64(u)]), red * (one + step * laid[0, y, x])
                g1, g2 = green * (one + step * tile[1, at, uint64(u)]), green * (one + step * laid[1, y, x])
                b1, b2 = blue * (one + step * tile[2, at, uint64(u)]), blue * (one + step * laid[2, y, x])
                norms = (r1 * r1 + g1 * g1 + b1 * b1) * (r2 * r2 + g2 * g2 + b2 * b2)
                grey = one - abs(r1 + g1 + b1 - r2 - g2 - b2) * np.float32(1 / 765)
                error[edge, along, across] = value = one - grey * (r1 * r2 + g1 * g2 + b1 * b2) / np.sqrt(
                    norms
                )
                failures += value >= t2
    return failures / (side * overlap * max((left > 0) + (top > 0), 1))


@inlined
def _cut(error: np.ndarray, totals: np.ndarray, path: np.ndarray) -> None:
    """The cheapest connected path down an overlap: in each row, the first column of the new tile."""
    rows, last = error.shape[0], error.shape[1] - 1
    for row in range(rows):
        for at in range(last + 1):
            above = totals[row - 1]
            before = min(above[max(at - 1, 0)], above[at], above[min(at + 1, last)]) if row else 0
            totals[row, at] = error[row, at] + before
    low, high = 0, last
    for row in range(rows - 1, -1, -1):
        best = low
        for at in range(low + 1, high + 1):
            best = at if totals[row, at] < totals[row, best] else best
        path[row], low, high = best, max(best - 1, 0), min(best + 1, last)
