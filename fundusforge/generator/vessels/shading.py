"""How each point of a vessel looks: its darkness, the softness of its edge, its reflex and its wall."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from fundusforge.generator.fields.quilting import TILE_PX, quilt
from fundusforge.generator.imaging.view import View
from fundusforge.generator.profile import DEPTH_WIDTHS_MM, Texture
from fundusforge.generator.scene import Scene
from fundusforge.generator.vessels.vasculature import KIND_NAMES

STRIP_REACH = 0.75  # a strip's rows span this share of the radius on each side of the centreline
STRIP_STEP_MM = 0.009
STRIP_LENGTH = 4096
REFLEX_WIDTH = 0.18  # the SD of the reflex, in radii, that `learn` assumes
_FLAT_PX = 0.8  # each side of the centreline, so that the pixels show the full depth
_THIN_MM = (0.03, 0.07)  # vessels.thin_contrast fades out between these calibres

# Tuned against HRF. Rows of four go by these widths. Both kinds share all but _ARTERY_RED.
_WIDTHS_MM = (0.018, 0.035, 0.06, 0.11)
_DEPTH_GAINS = (0.79, 1.107, 1.193, 1.04)  # on what `learn` measures, which is blurred
_DISC_DEPTH_GAINS = (1.32, 1.28, 1.47, 0.88)
_DRIFT_SDS = (0.297, 0.266, 0.143, 0.073)  # of the log of the darkness: thin vessels dive and surface most
_DRIFT = ((0.262, 0.68), (0.9, 0.85))  # spacing in mm and share of that, for each of its two parts
_SCATTER_MM = (0.01, 0.0081, 0.0148, 0.0165)  # how far the tissue carries light across a wall
_DEFOCUS = (1.54, 1.66, 1.78, 0.47)  # thin vessels lie deep: half the width of their blur, in the camera's
_DISC_SCATTER, _DISC_DEFOCUS = 0.73, 0.62
_SOFT_DRIFT, _SOFT_WHEN_DEEP = (0.4, 0.57), 0.52  # softness drifts too, and grows where darkness fades
_DIVE = (0.191, 0.476, 2.1)  # on the disc: the spacing of dives in mm, the darkness they take, their blur
_STEM_DEPTH, _STEM_BLUR = 0.55, 4.9  # a stem rises out of the cup from this darkness and this blur
_REFLEX_GAINS = (0.05, 0.15, 0.7, 1.75)  # errors in traced centrelines smear what `learn` measures
_DISC_REFLEX = 0.69
_FLICKER = ((0.05, 0.278), (0.5, 0.41))  # spacing in mm and SD of the reflex's changes along a vessel
_WALL_GAINS = (0.0, 0.006, 0.007, 0.0174)  # the wall's own reflex, as a share of green
_WALL_FLICKER, _DISC_WALL, _SHEEN_WALL = (0.4, 0.61), 3.2, 0.254
_SPECKLE_SDS = (0.268, 0.065, 0.78)  # of the reflex, of its place across the vessel, and of each wall
_SPECKLE_STEPS = (0.8, 2.0, 2.5)
_TEXTURE_SHARE = 0.47
_COLOUR_GAINS, _ARTERY_RED = (0.59, 1.0, 1.131), 0.8
_DARK_COLOUR = (0.098, -0.16, -0.41)  # added to the profile's weights on d^2
_PALE_LEVELS, _PALE_COLOUR = (260.0, 85.0, 45.0), (0.301, -0.02, 0.16)  # blood hides more of a paler ground
_REFLEX_COLOUR, _WALL_COLOUR = (0.29, 0.0, 0.09), (1.77, 1.0, 1.26)  # both are whiter than what blood takes


@dataclass(frozen=True)
class Shading:
    """(P,) columns for the points of a graph, in the order of the painter's table.

    ``edges`` is half the width in pixels of the ramp across the wall, ``reflexes`` the share of the darkness
    that the centre gives back, ``walls`` the brightness just outside, ``places`` the step on the strip.
    """

    edges: np.ndarray
    depths: np.ndarray
    reflexes: np.ndarray
    walls: np.ndarray
    places: np.ndarray


def shade_points(scene: Scene, view: View, kinds: np.ndarray) -> Shading:
    """The shading of the scene's vessels. ``kinds`` is 0 for a point of an artery and 1 for one of a vein."""
    drawn, vessels = scene.drawn, scene.vasculature
    graph, rng = vessels.graph, scene.streams.generator("vessel shading")
    along = vessels.from_root() + kinds * 17.0
    # Each side branch takes its own stretch of the noise, and the wider daughter carries on its parent's.
    along += np.repeat(vessels.lineages() * 2.39, np.diff(graph.offsets))
    rungs = np.interp(graph.widths, _WIDTHS_MM, range(len(_WIDTHS_MM)))
    on_disc = np.interp(np.hypot(*graph.points.T) / scene.disc.radius_mm, (0.7, 1.1), (1, 0))

    def noise(spacing_mm: float, sd: float = 1) -> np.ndarray:
        return _between(rng.normal(0, sd, 1024), along / spacing_mm)

    def by_width(table: tuple[float, ...]) -> np.ndarray:
        return _between(np.array(table), rungs)

    def disc_gain(gain: float | np.ndarray) -> np.ndarray:
        return 1 + on_disc * (gain - 1)

    arteries, veins = (
        np.interp(graph.widths, [0, *DEPTH_WIDTHS_MM], [0, *depths]) for depths in scene.profile.vessel_depths
    )
    fitted = np.array([drawn[f"fitted.{name}_reflex"] for name in KIND_NAMES.values()])
    reflex = fitted[kinds] * by_width(_REFLEX_GAINS)
    # The measured darkness is a mean across the vessel, reflex included.
    depth = np.where(kinds, veins, arteries) / (1 - np.minimum(reflex, 1) * REFLEX_WIDTH)
    depth *= drawn["fitted.vessel_depth"] * drawn["vessels.contrast"] * by_width(_DEPTH_GAINS)
    depth *= np.interp(graph.widths, _THIN_MM, (drawn["vessels.thin_contrast"], 1))
    drift, drift_sd = 1.4 * np.tanh(sum(noise(*scale) for scale in _DRIFT)), by_width(_DRIFT_SDS)
    dive = on_disc * np.clip(noise(_DIVE[0]) - 0.2, 0, 1)
    depth *= np.exp(drift_sd * (drift - drift_sd / 2) - _DIVE[1] * dive) * disc_gain(
        by_width(_DISC_DEPTH_GAINS)
    )
    sunk = np.zeros(len(depth))
    for stem in np.flatnonzero(vessels.parents < 0).tolist():
        span = graph.span(stem)
        sunk[span] = np.linspace(1, 0, span.stop - span.start)
    depth *= 1 + sunk * (_STEM_DEPTH - 1)

    softness = np.exp(noise(*_SOFT_DRIFT) - _SOFT_WHEN_DEEP * drift_sd * drift) / view.mm_per_px
    scatter = drawn["vessels.softness"] * softness * by_width(_SCATTER_MM) * disc_gain(_DISC_SCATTER)
    scatter = np.maximum(np.minimum(scatter, graph.widths / (2 * view.mm_per_px) - _FLAT_PX), 0.5)
    defocus = by_width(_DEFOCUS) * disc_gain(_DISC_DEFOCUS) + drawn["disc.depth"] * (
        _DIVE[2] * dive + _STEM_BLUR * sunk
    )
    edges = np.hypot(scatter, drawn["optics.blur_um"] / 1000 * softness * defocus)

    shine = drawn["vessels.reflex"] * (1 - dive) * (1 - sunk)
    reflex *= shine * disc_gain(_DISC_REFLEX) * np.maximum(1 + sum(noise(*part) for part in _FLICKER), 0)
    walls = (
        shine * by_width(_WALL_GAINS) * disc_gain(_DISC_WALL) * np.exp(np.minimum(noise(*_WALL_FLICKER), 1))
    )
    walls *= 1 + _SHEEN_WALL * min(drawn["retina.sheen"], 2) * (1 - on_disc)
    return Shading(edges, np.clip(depth, 0, 0.85), np.minimum(reflex, 1), walls, along / STRIP_STEP_MM)


@njit(cache=True, nogil=True)
def _between(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A table read at fractional places, and repeated beyond its end."""
    values = np.empty(len(places))
    for number, place in enumerate(places):
        whole = int(place)
        at = whole if whole < len(table) else whole % len(table)
        values[number] = table[at] + (place - whole) * (
            table[at + 1 if at + 1 < len(table) else 0] - table[at]
        )
    return values


def colour_weights(scene: Scene) -> np.ndarray:
    """(2, 3, 8) for each kind and channel: the profile's four weights, then a pale ground's level and
    weight, and the colours of the reflex and the wall.
    """
    eye = (scene.drawn["vessels.red_contrast"], 1, scene.drawn["vessels.blue_contrast"])
    weights = np.empty((2, 3, 8), np.float32)
    weights[..., :4] = scene.profile.vessel_colours * np.multiply(_COLOUR_GAINS, eye)[:, None]
    weights[0, 0, :4] *= _ARTERY_RED
    weights[..., 3] += _DARK_COLOUR
    weights[..., 4:] = np.transpose([_PALE_LEVELS, _PALE_COLOUR, _REFLEX_COLOUR, _WALL_COLOUR])
    return weights


def texture_strips(scene: Scene, view: View) -> np.ndarray:
    """(2, 3, 7, STRIP_LENGTH) the detail of a straight artery and of a straight vein."""
    gain = _TEXTURE_SHARE * scene.drawn["vessels.texture"] * min(STRIP_STEP_MM / view.mm_per_px, 1)
    textures = zip(
        KIND_NAMES.values(), (scene.profile.artery_texture, scene.profile.vein_texture), strict=True
    )
    return np.stack([_strip(texture, gain, scene.streams.key(f"{name} strip")) for name, texture in textures])


def _strip(texture: Texture, gain: float, key: int) -> np.ndarray:
    """Detail quilted on the vessel's mean colour."""
    colour = np.append(texture.centres[0], texture.centres[0, 1]).astype(np.float32)[:, None, None]
    strip = np.tile(colour, (1, TILE_PX, STRIP_LENGTH))
    quilt(strip, texture.dictionary, gain, key)
    return strip - colour


def speckle_strip(scene: Scene, view: View) -> np.ndarray:
    """(4, STRIP_LENGTH) the gain of the reflex, its place across in radii, and the gain of each wall."""
    strip = scene.streams.generator("vessel speckle").standard_normal((4, STRIP_LENGTH), np.float32)
    resolved = min(STRIP_STEP_MM / view.mm_per_px, 1) ** 0.5
    for row, part in enumerate((0, 1, 2, 2)):
        noise = cv2.GaussianBlur(strip[row : row + 1], (15, 1), _SPECKLE_STEPS[part])[0]
        sd = _SPECKLE_SDS[part] * resolved
        noise = sd * np.clip(noise / noise.std(), -2.5, 2.5)
        strip[row] = noise if part == 1 else np.exp(noise - sd**2 / 2)
    return strip
