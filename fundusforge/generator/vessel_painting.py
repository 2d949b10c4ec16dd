"""Painting the vessels, and rasterising their labels from the same centrelines.

Each piece of centreline is a capsule. Within a tree the darkest capsule wins, so junctions have no seam.
Darkness passes half its depth exactly on the vessel's wall.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from fundusforge.generator.profile import DEPTH_WIDTHS_MM, Texture
from fundusforge.generator.quilting import TILE_PX, quilt
from fundusforge.generator.scene import Scene
from fundusforge.generator.vasculature import KIND_NAMES
from fundusforge.generator.view import View
from fundusforge.graph import ARTERY, VesselGraph

STRIP_REACH = 0.75  # a strip's rows span this share of the radius on each side of the centreline
STRIP_STEP_MM = 0.009
REFLEX_WIDTH = 0.18  # the default SD of the reflex, in radii, which `learn` assumes

# Our own choices, set against HRF.
_STRIP_LENGTH = 4096
_TEXTURE_SHARE = 0.5
_SCATTER_MM, _SCATTER_RADII = 0.012, 0.3  # how far the tissue carries light across a wall
_FLAT_PX = 0.8  # each side of the centreline, so that the pixels show the full depth
_REFLEX_WIDTHS_MM = (0.035, 0.085)  # the reflex appears between these calibres
_REFLEX_GAIN = 1.33  # errors in traced centrelines smear the reflex that `learn` measures
_FLICKER = ((0.03, 0.45), (0.5, 0.4))  # spacing in mm and SD of the reflex's changes along a vessel
_DEPTH_DRIFT = ((0.13, 0.5), (0.9, 0.85))  # likewise, of the darkness, in units of:
_DRIFT_BY_WIDTH = ((0.02, 0.05, 0.1), (0.38, 0.24, 0.15))  # thin vessels dive and surface the most
# Gains on what `learn` measures, which is blurred: by width in mm, the same on the disc, and by channel.
_DEPTH_GAIN = ((0.02, 0.05, 0.11), (0.82, 1.17, 1.06))
_ON_DISC = ((0.03, 0.1), (1.33, 1.03))
_COLOUR_GAINS = (0.81, 1.0, 1.02)
_THIN_MM = (0.03, 0.07)  # vessels.thin_contrast fades out between these calibres
_OPAQUE_DEPTH = 0.4  # an artery this dark hides the vein under it
_CELL = 32  # pixels; the picture is painted a cell at a time, so that the work stays in the cache

# Columns of the table of points, and planes of a cell.
_X, _Y, _RADIUS, _EDGE, _DEPTH, _REFLEX, _ALONG = range(7)
_COVER, _DARK, _DEEP, _INSIDE, _ACROSS, _GLEAM, _STRIP = range(7)


@dataclass(frozen=True)
class VesselLabels:
    """(H, W) uint8 maps, zero outside the field of view: coverage 0-255, and the artery/vein codes."""

    coverage: np.ndarray
    artery_vein: np.ndarray


def paint_vessels(canvas: np.ndarray, scene: Scene, view: View, graph: VesselGraph) -> VesselLabels:
    """Paint the scene's vessels, whose ``graph`` is in pixels, on a (3, H, W) canvas."""
    drawn, profile = scene.drawn, scene.profile
    kinds = np.repeat(graph.kinds - ARTERY, np.diff(graph.offsets))
    starts_piece = np.ones(len(kinds), bool)
    starts_piece[graph.offsets[1:] - 1] = False
    textures = zip(KIND_NAMES.values(), (profile.artery_texture, profile.vein_texture), strict=True)
    gain = _TEXTURE_SHARE * drawn["vessels.texture"] * min(STRIP_STEP_MM / view.mm_per_px, 1)
    strips = np.stack(
        [_strip(texture, gain, scene.streams.key(f"{name} strip")) for name, texture in textures]
    )
    radii = graph.widths / 2
    scatter = drawn["vessels.softness"] * (_SCATTER_MM / view.mm_per_px + _SCATTER_RADII * radii)
    edges = np.maximum(
        np.minimum(scatter, radii - _FLAT_PX), 0.5
    )  # half the width of the ramp across the wall
    gains = np.multiply(_COLOUR_GAINS, (drawn["vessels.red_contrast"], 1, drawn["vessels.blue_contrast"]))
    labels = VesselLabels(np.zeros(view.shape, np.uint8), np.zeros(view.shape, np.uint8))
    _paint(
        canvas,
        labels.coverage,
        labels.artery_vein,
        view.aperture,
        np.column_stack([*graph.points.T, radii, edges, *_shading(scene, kinds)]).astype(np.float32),
        np.flatnonzero(starts_piece),
        kinds,
        strips,
        (profile.vessel_colours * gains[:, None]).astype(np.float32),
        np.float32(drawn["vessels.reflex_width"]),
    )
    return labels


def _strip(texture: Texture, gain: float, key: int) -> np.ndarray:
    """(3, 7, length) the detail of a straight vessel, quilted on its mean colour."""
    colour = np.append(texture.centres[0], texture.centres[0, 1]).astype(np.float32)[:, None, None]
    strip = np.tile(colour, (1, TILE_PX, _STRIP_LENGTH))
    quilt(strip, texture.dictionary, gain, key)
    return strip - colour


def _shading(scene: Scene, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point: its darkness, the share of that which the reflex gives back, its place on the strip."""
    drawn, vessels = scene.drawn, scene.vasculature
    graph, rng = vessels.graph, scene.streams.generator("vessel shading")
    along = vessels.from_root() + kinds * 17.0
    # Each side branch takes its own stretch of the noise, and the wider daughter carries on its parent's.
    along += np.repeat(vessels.lineages() * 2.39, np.diff(graph.offsets))

    def noise(spacing_mm: float, sd: float) -> np.ndarray:
        table = rng.normal(0, sd, 1025)
        return np.interp(along / spacing_mm % 1024, np.arange(1025), table)

    arteries, veins = (
        np.interp(graph.widths, [0, *DEPTH_WIDTHS_MM], [0, *depths]) for depths in scene.profile.vessel_depths
    )
    reflex = np.where(kinds, drawn["fitted.vein_reflex"], drawn["fitted.artery_reflex"])
    reflex *= np.interp(graph.widths, _REFLEX_WIDTHS_MM, (0, 1))
    # The measured darkness is a mean across the vessel, reflex included.
    depth = np.where(kinds, veins, arteries) / (1 - np.minimum(reflex, 1) * REFLEX_WIDTH * np.sqrt(np.pi / 2))
    depth *= drawn["fitted.vessel_depth"] * drawn["vessels.contrast"]
    depth *= np.interp(graph.widths, *_DEPTH_GAIN)
    depth *= np.interp(graph.widths, _THIN_MM, (drawn["vessels.thin_contrast"], 1))
    drift = np.interp(graph.widths, *_DRIFT_BY_WIDTH)
    depth *= np.exp(drift * 1.4 * np.tanh(sum(noise(*scale) for scale in _DEPTH_DRIFT)) - drift**2 / 2)
    on_disc = np.interp(np.hypot(*graph.points.T) / scene.disc.radius_mm, (0.7, 1.1), (1, 0))
    depth *= 1 + on_disc * (np.interp(graph.widths, *_ON_DISC) - 1)
    reflex *= (
        _REFLEX_GAIN
        * drawn["vessels.reflex"]
        * np.maximum(1 + sum(noise(*flicker) for flicker in _FLICKER), 0)
    )
    for stem in np.flatnonzero(vessels.parents < 0).tolist():  # it rises out of the cup
        span = graph.span(stem)
        depth[span] *= np.linspace(0.35, 1, span.stop - span.start)
    return np.clip(depth, 0, 0.85), np.minimum(reflex, 1), along / STRIP_STEP_MM


@njit(inline="always")
def _reach(points: np.ndarray, piece: int) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the pixels that a piece can darken."""
    x0, y0, x1, y1 = points[piece, _X], points[piece, _Y], points[piece + 1, _X], points[piece + 1, _Y]
    reach = max(points[piece, _RADIUS], points[piece + 1, _RADIUS]) + points[piece, _EDGE]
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _splat(cell: np.ndarray, points: np.ndarray, piece: int, left: int, top: int) -> None:
    """Lay one capsule into the (planes, _CELL * _CELL) maps of a cell."""
    first, second = points[piece], points[piece + 1]
    x, y = first[_X] - np.float32(left), first[_Y] - np.float32(top)
    dx, dy = second[_X] - first[_X], second[_Y] - first[_Y]
    inverse = np.float32(1) / np.sqrt(dx * dx + dy * dy + np.float32(1e-12))
    radius, depth, reflex, along = first[_RADIUS], first[_DEPTH], first[_REFLEX], first[_ALONG]
    widening, deepening = second[_RADIUS] - radius, second[_DEPTH] - depth
    brightening, advance = second[_REFLEX] - reflex, second[_ALONG] - along
    half, spread = np.float32(0.5), np.float32(0.5) / first[_EDGE]
    first_column, first_row, last_column, last_row = _reach(points, piece)
    for row in range(max(first_row - top, 0), min(last_row - top, _CELL)):
        for column in range(max(first_column - left, 0), min(last_column - left, _CELL)):
            at, px, py = np.uint64(row * _CELL + column), np.float32(column) - x, np.float32(row) - y
            t = _ramp((px * dx + py * dy) * inverse * inverse)
            distance = np.sqrt((px - t * dx) ** 2 + (py - t * dy) ** 2)
            r = radius + t * widening
            inside = r - distance
            if inside * spread <= -half:
                continue
            cell[_COVER, at] = max(cell[_COVER, at], _ramp(inside + half) - _ramp(half - r - distance))
            dark = _ramp(half + inside * spread) - _ramp(half - (r + distance) * spread)
            peak = depth + t * deepening
            cell[_DARK, at] = max(cell[_DARK, at], dark * peak)
            cell[_DEEP, at] = max(cell[_DEEP, at], dark * peak * peak)
            if inside > cell[_INSIDE, at]:
                cell[_INSIDE, at], cell[_ACROSS, at] = inside, np.copysign(distance / r, px * dy - py * dx)
                cell[_GLEAM, at], cell[_STRIP, at] = reflex + t * brightening, along + t * advance


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shade(
    canvas: np.ndarray,
    cell: np.ndarray,
    left: int,
    top: int,
    strip: np.ndarray,
    colours: np.ndarray,
    reflex_width: float,
) -> None:
    """Darken the canvas by one tree's maps of a cell, with its reflex and its texture."""
    one = np.float32(1)
    for row in range(min(_CELL, canvas.shape[1] - top)):
        for column in range(min(_CELL, canvas.shape[2] - left)):
            at, y, x = np.uint64(row * _CELL + column), np.uint64(top + row), np.uint64(left + column)
            dark = cell[_DARK, at]
            if dark <= 0:
                continue
            red, green, blue = canvas[0, y, x], canvas[1, y, x], canvas[2, y, x]
            peak = cell[_DEEP, at] / dark
            across, shown, lane, place = cell[_ACROSS, at], np.float32(0), 0, 0
            if cell[_INSIDE, at] > 0:
                shown = (one - across * across) * min(dark * np.float32(3), one)
                lane = min(max(int(np.float32(3.5) + across * np.float32(3 / STRIP_REACH)), 0), TILE_PX - 1)
                place = int(cell[_STRIP, at]) % _STRIP_LENGTH
                bell = max(one - (across / reflex_width) ** 2 * np.float32(1 / 7), np.float32(0))
                dark *= one - cell[_GLEAM, at] * bell * bell * bell
            for channel in range(3):
                own = canvas[channel, y, x]
                taken = colours[channel, 0] * red + colours[channel, 1] * green + colours[channel, 2] * blue
                taken += colours[channel, 3] * peak * own
                canvas[channel, y, x] = own - dark * taken + shown * strip[channel, lane, place]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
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
    reflex_width: float,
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

    cells = np.zeros((2, 7, _CELL * _CELL), np.float32)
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
                    _shade(canvas, cells[kind], left, top, strips[kind], colours[kind], reflex_width)
                    cells[kind, : _INSIDE + 1], present[kind] = 0, False
