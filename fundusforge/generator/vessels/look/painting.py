"""Painting the vessels, and rasterising their labels from the same centrelines.

Each piece of centreline is a capsule. Within a tree the darkest capsule wins, so junctions have no seam.
Darkness passes half its depth exactly on the vessel's wall.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from fundusforge.generator.fields.kernels import inlined, kernel
from fundusforge.generator.imaging.view import View
from fundusforge.generator.profile import STRIP_ROWS
from fundusforge.generator.scene import Scene
from fundusforge.generator.vessels.look.shading import (
    STRIP_REACH,
    STRIP_STEP_MM,
    colour_weights,
    shade_points,
    texture_strips,
)
from fundusforge.geometry.graph import ARTERY, VesselGraph

_PIECE_PX = 2.5  # shorter pieces of centreline are joined
_SIGHT = 1.2  # radii of the field; its largest notch ends within this
_OPAQUE_DEPTH = 0.4  # an artery this dark hides the vein under it
_CELL = 32  # pixels; the picture is painted a cell at a time, so that the work stays in the cache

# Columns of the table of points, and planes of a cell.
_X, _Y, _RADIUS, _ALONG, _EDGE, _DEPTH, _REFLEX, _SPREAD = range(8)
_COVER, _DARK, _DEEP, _CLAIM, _ACROSS, _GLEAM, _STRIP = range(7)


@dataclass(frozen=True)
class VesselLabels:
    """(H, W) uint8 maps, zero outside the field of view: coverage 0-255, and the artery/vein codes.

    A vessel's code is on the pixels that it covers by half or more, and on those of its centreline.
    """

    coverage: np.ndarray
    artery_vein: np.ndarray


def paint_vessels(canvas: np.ndarray, scene: Scene, view: View, graph: VesselGraph) -> VesselLabels:
    """Paint the scene's vessels, whose ``graph`` is in pixels, on a (3, H, W) canvas."""
    kinds = np.repeat(graph.kinds - ARTERY, np.diff(graph.offsets))
    goes_on = np.ones(len(kinds), bool)
    goes_on[graph.offsets[1:] - 1] = False
    along = scene.vasculature.from_root
    chosen = _corners(graph, along / view.mm_per_px, view)
    shading = shade_points(scene, view, chosen, kinds[chosen])
    columns = [*graph.points[chosen].T, graph.widths[chosen] / 2, along[chosen] / STRIP_STEP_MM]
    labels = VesselLabels(np.zeros(view.shape, np.uint8), np.zeros(view.shape, np.uint8))
    _paint(
        canvas,
        labels.coverage,
        labels.artery_vein,
        view.aperture,
        np.stack([*columns, *vars(shading).values()], axis=1, dtype=np.float32),
        np.flatnonzero(goes_on[chosen]),
        kinds[chosen],
        texture_strips(scene, view),
        colour_weights(scene),
    )
    _mark_centrelines(labels.artery_vein, view.aperture, graph.points, np.flatnonzero(goes_on), kinds)
    return labels


def _corners(graph: VesselGraph, along_px: np.ndarray, view: View) -> np.ndarray:
    """The points that the capsules join: the ends of each segment in sight, and one for every _PIECE_PX."""
    kept = np.diff(np.floor(along_px / _PIECE_PX), prepend=-1) != 0
    kept[graph.offsets[:-1]] = kept[graph.offsets[1:] - 1] = True
    x, y = graph.points.T
    near = (x - view.centre_px[0]) ** 2 + (y - view.centre_px[1]) ** 2 < (_SIGHT * view.field_px / 2) ** 2
    near = np.logical_or.reduceat(near, graph.offsets[:-1])
    near[0] = True  # so that some points are always left
    return np.flatnonzero(kept & np.repeat(near, np.diff(graph.offsets)))


@njit(cache=True, nogil=True)
def _mark_centrelines(
    artery_vein: np.ndarray, aperture: np.ndarray, points: np.ndarray, pieces: np.ndarray, kinds: np.ndarray
) -> None:
    """Label the nearest pixel wherever a centreline meets a row or a column: an 8-connected chain."""
    height, width = artery_vein.shape
    for piece in pieces:
        for axis in (_X, _Y):
            start, stop = points[piece, axis], points[piece + 1, axis]
            side, drift = points[piece, 1 - axis], points[piece + 1, 1 - axis] - points[piece, 1 - axis]
            for line in range(int(np.ceil(min(start, stop))), int(np.floor(max(start, stop))) + 1):
                across = round(side + (drift * (line - start) / (stop - start) if stop != start else 0))
                x, y = (line, across) if axis == _X else (across, line)
                if 0 <= x < width and 0 <= y < height and aperture[y, x] >= 128:
                    artery_vein[y, x] |= ARTERY + kinds[piece]


@njit(inline="always")
def _reach(points: np.ndarray, piece: int) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the pixels that a piece can darken."""
    x0, y0, x1, y1 = points[piece, _X], points[piece, _Y], points[piece + 1, _X], points[piece + 1, _Y]
    radius = max(points[piece, _RADIUS], points[piece + 1, _RADIUS])
    reach = radius + max(points[piece, _EDGE], points[piece + 1, _EDGE])
    left, right, top, bottom = (
        min(x0, x1) - reach,
        max(x0, x1) + reach,
        min(y0, y1) - reach,
        max(y0, y1) + reach,
    )
    return int(np.ceil(left)), int(np.ceil(top)), int(np.floor(right)) + 1, int(np.floor(bottom)) + 1


@njit(inline="always")
def _ramp(value: np.float32) -> np.float32:
    return min(max(value, np.float32(0)), np.float32(1))


@inlined
def _splat(cell: np.ndarray, points: np.ndarray, piece: int, left: int, top: int) -> None:
    """Lay one capsule into the (planes, _CELL * _CELL) maps of a cell."""
    first, second = points[piece], points[piece + 1]
    x, y = first[_X] - np.float32(left), first[_Y] - np.float32(top)
    dx, dy = second[_X] - first[_X], second[_Y] - first[_Y]
    inverse = np.float32(1) / np.sqrt(dx * dx + dy * dy + np.float32(1e-12))
    radius, depth, reflex, along = first[_RADIUS], first[_DEPTH], first[_REFLEX], first[_ALONG]
    widening, deepening = second[_RADIUS] - radius, second[_DEPTH] - depth
    brightening, advance = second[_REFLEX] - reflex, second[_ALONG] - along
    half, edge, softening = np.float32(0.5), first[_EDGE], second[_EDGE] - first[_EDGE]
    narrowness = np.float32(1 / 7) / first[_SPREAD] ** 2
    first_column, first_row, last_column, last_row = _reach(points, piece)
    for row in range(max(first_row - top, 0), min(last_row - top, _CELL)):
        for column in range(max(first_column - left, 0), min(last_column - left, _CELL)):
            at, px, py = np.uint64(row * _CELL + column), np.float32(column) - x, np.float32(row) - y
            t = _ramp((px * dx + py * dy) * inverse * inverse)
            distance = np.sqrt((px - t * dx) ** 2 + (py - t * dy) ** 2)
            r = radius + t * widening
            inside, spread = r - distance, half / (edge + t * softening)
            if inside * spread <= -half:
                continue
            cell[_COVER, at] = max(cell[_COVER, at], _ramp(inside + half) - _ramp(half - r - distance))
            dark = _ramp(half + inside * spread) - _ramp(half - (r + distance) * spread)
            peak = depth + t * deepening
            cell[_DARK, at] = max(cell[_DARK, at], dark * peak)
            cell[_DEEP, at] = max(cell[_DEEP, at], dark * peak * peak)
            if inside > cell[_CLAIM, at]:
                bell = max(np.float32(1) - distance * distance * narrowness, np.float32(0))
                cell[_CLAIM, at], cell[_ACROSS, at] = inside, np.copysign(distance / r, px * dy - py * dx)
                cell[_GLEAM, at] = (reflex + t * brightening) * bell * bell * bell
                cell[_STRIP, at] = along + t * advance


@inlined
def _shade(
    canvas: np.ndarray, cell: np.ndarray, left: int, top: int, strip: np.ndarray, colours: np.ndarray
) -> None:
    """Darken the canvas by one tree's maps of a cell, with its reflex and its texture."""
    zero, one = np.float32(0), np.float32(1)
    for row in range(min(_CELL, canvas.shape[1] - top)):
        for column in range(min(_CELL, canvas.shape[2] - left)):
            at, y, x = np.uint64(row * _CELL + column), np.uint64(top + row), np.uint64(left + column)
            dark, deep = cell[_DARK, at], cell[_DEEP, at]
            if dark <= 0:
                continue
            green, across, shown, gleam, lane, place = canvas[1, y, x], cell[_ACROSS, at], zero, zero, 0, 0
            if cell[_CLAIM, at] > 0:
                gleam, place = cell[_GLEAM, at], int(cell[_STRIP, at]) % strip.shape[2]
                shown = (one - across * across) * min(dark * np.float32(3), one)
                lane = min(
                    max(int(np.float32(3.5) + across * np.float32(3 / STRIP_REACH)), 0), STRIP_ROWS - 1
                )
            for channel in range(3):
                own, weights = canvas[channel, y, x], colours[channel]
                ground = min(own, weights[2])
                taken = (weights[0] * dark + weights[1] * deep) * ground
                taken = min(taken + weights[3] * (dark - np.float32(0.75) * deep) * (own - ground), own)
                light = gleam * (taken + dark * weights[4] * green)
                canvas[channel, y, x] = own - taken + light + shown * strip[channel, lane, place]


@kernel
def _paint(
    canvas: np.ndarray,
    coverage: np.ndarray,
    artery_vein: np.ndarray,
    aperture: np.ndarray,
    points: np.ndarray,
    pieces: np.ndarray,
    kinds: np.ndarray,
    strips: np.ndarray,
    colours: np.ndarray,
) -> None:
    height, width = coverage.shape
    # For each cell, a linked list of the pieces that reach it: counted first, then filled.
    heads = np.full(((height - 1) // _CELL + 1, (width - 1) // _CELL + 1), -1)
    links = np.empty((0, 2), np.int64)
    for filling in range(2):
        count = 0
        for piece in pieces:
            left, top, right, bottom = _reach(points, piece)
            for row in range(max(top, 0) // _CELL, (min(bottom, height) - 1) // _CELL + 1):
                for column in range(max(left, 0) // _CELL, (min(right, width) - 1) // _CELL + 1):
                    if filling:
                        links[count, 0], links[count, 1] = piece, heads[row, column]
                        heads[row, column] = count
                    count += 1
        if not filling:
            links = np.empty((count, 2), np.int64)

    cells = np.zeros((2, _STRIP + 1, _CELL * _CELL), np.float32)
    present = np.zeros(2, np.bool_)
    for top in range(0, height, _CELL):
        for left in range(0, width, _CELL):
            link = heads[top // _CELL, left // _CELL]
            if link < 0:
                continue
            while link >= 0:
                piece, link = links[link, 0], links[link, 1]
                present[kinds[piece]] = True
                _splat(cells[kinds[piece]], points, piece, left, top)
            for row in range(min(_CELL, height - top)):
                y = np.uint64(top + row)
                for column in range(np.uint64(min(_CELL, width - left))):
                    at, x = np.uint64(row * _CELL) + column, np.uint64(left) + column
                    artery, vein = cells[0, _COVER, at], cells[1, _COVER, at]
                    if artery + vein <= 0:
                        continue
                    cover = np.uint8(max(artery, vein) * np.float32(255) + np.float32(0.5))
                    code = np.uint8((artery >= 0.5) + 2 * (vein >= 0.5))
                    seen = aperture[y, x] >= 128
                    coverage[y, x], artery_vein[y, x] = cover * seen, code * seen
                    over, under = cells[0, _DARK, at], cells[1, _DARK, at] + np.float32(1e-6)
                    through = np.float32(1) - min(
                        over / np.float32(_OPAQUE_DEPTH), _ramp((over + over * over) / under)
                    )
                    cells[1, _DARK, at] *= through
                    cells[1, _DEEP, at] *= through
            for kind in range(1, -1, -1):
                if present[kind]:
                    _shade(canvas, cells[kind], left, top, strips[kind], colours[kind])
                    cells[kind, : _CLAIM + 1], present[kind] = 0, False
