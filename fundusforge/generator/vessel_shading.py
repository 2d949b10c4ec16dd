"""How each point of a vessel looks: its darkness, the softness of its edge, its reflex and its wall."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.profile import DEPTH_WIDTHS_MM, Texture
from fundusforge.generator.quilting import TILE_PX, quilt
from fundusforge.generator.scene import Scene
from fundusforge.generator.vasculature import KIND_NAMES
from fundusforge.generator.view import View

STRIP_REACH = 0.75  # a strip's rows span this share of the radius on each side of the centreline
STRIP_STEP_MM = 0.009
STRIP_LENGTH = 4096
REFLEX_WIDTH = 0.18  # the SD of the reflex, in radii, that `learn` assumes
_FLAT_PX = 0.8  # each side of the centreline, so that the pixels show the full depth
_THIN_MM = (0.03, 0.07)  # vessels.thin_contrast fades out between these calibres

# Tuned against HRF. Rows of four go by these widths, and pairs are arteries and veins.
_WIDTHS_MM = (0.018, 0.035, 0.06, 0.11)
_DEPTH_GAINS = (
    (1.173, 1.049, 1.32, 0.851),
    (0.778, 1.036, 1.028, 1.124),
)  # on what `learn` measures, which is blurred
_DISC_DEPTH_GAINS = (1.069, 1.58, 1.08, 0.942)
_DRIFT_SDS = (
    0.332,
    0.325,
    0.188,
    0.074,
)  # of the logarithm of the darkness: thin vessels dive and surface most
_DRIFT = ((0.137, 0.391), (0.9, 0.85))  # spacing in mm and share of that, for each of its two parts
_SCATTER_MM = (0.01, 0.0117, 0.0145, 0.014)  # how far the tissue carries light across a wall
_DISC_SCATTER = 1.06
_DEFOCUS = (
    2.23,
    1.9,
    0.88,
    0.234,
)  # thin vessels lie deep: half the width of their blur, against the camera's
_DISC_DEFOCUS = 0.301
_SOFT_DRIFT, _SOFT_WHEN_DEEP = (0.4, 0.239), 0.72  # softness drifts too, and grows where darkness fades
_DIVE = (0.147, 0.5, 2.76)  # on the disc: the spacing of dives in mm, the darkness that they take, their blur
_STEM_DEPTH = 0.5  # a stem rises out of the cup, from this share of its darkness
_REFLEX_GAINS = (
    (0.05, 0.309, 0.69, 1.79),
    (0.05, 0.312, 0.82, 1.49),
)  # errors in traced centrelines smear it
_REFLEX_POWER, _DISC_REFLEX = 1.32, 0.91  # on the eye's fitted reflex; the gain on the disc
_FLICKER = ((0.05, 0.462), (0.5, 0.398))  # spacing in mm and SD of the reflex's changes along a vessel
_WALL_GAINS = (
    (0.0, 0.0043, 0.0044, 0.0127),
    (0.0, 0.003, 0.0061, 0.0061),
)  # the wall's reflex, a share of green
_WALL_FLICKER, _DISC_WALL, _SHEEN_WALL = (0.4, 0.557), 2.29, 0.214
_SPECKLE_SDS, _SPECKLE_STEPS = (0.383, 0.058, 0.85), (0.8, 2.0, 2.5)  # reflex, its place across, each wall
_TEXTURE_SHARE = 0.373
_COLOUR_GAINS = ((1.05, 1.0, 1.184), (0.64, 1.0, 1.337))
_DARK_COLOURS = ((0.177, 0.12, -0.09), (-0.124, -0.23, -0.48))  # added to the profile's weights on d^2
_PALE_LEVELS, _PALE_COLOUR = (
    (260.0, 85.0, 45.0),
    (0.109, -0.01, 0.16),
)  # blood hides more of a ground paler than this
_REFLEX_COLOUR, _WALL_COLOUR = (-0.08, 0.0, 0.15), (0.69, 1.0, 0.95)  # both are whiter than what blood takes


@dataclass(frozen=True)
class Shading:
    """(P,) columns for the points of a graph.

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
        return _between(rng.normal(0, sd, 1025), along / spacing_mm % 1024)

    def by_width(table: tuple[float, ...] | tuple[tuple[float, ...], ...]) -> np.ndarray:
        return _between(np.append(table, 0), rungs + len(_WIDTHS_MM) * kinds * (np.ndim(table) - 1))

    def disc_gain(gain: float | np.ndarray) -> np.ndarray:
        return 1 + on_disc * (gain - 1)

    arteries, veins = (
        np.interp(graph.widths, [0, *DEPTH_WIDTHS_MM], [0, *depths]) for depths in scene.profile.vessel_depths
    )
    fitted = np.array([drawn[f"fitted.{name}_reflex"] for name in KIND_NAMES.values()])
    reflex = (0.3 * (fitted / 0.3) ** _REFLEX_POWER)[kinds] * by_width(_REFLEX_GAINS)
    # The measured darkness is a mean across the vessel, reflex included.
    depth = np.where(kinds, veins, arteries) / (1 - np.minimum(reflex, 1) * REFLEX_WIDTH)
    depth *= drawn["fitted.vessel_depth"] * drawn["vessels.contrast"] * by_width(_DEPTH_GAINS)
    depth *= np.interp(graph.widths, _THIN_MM, (drawn["vessels.thin_contrast"], 1))
    drift, drift_sd = 1.4 * np.tanh(sum(noise(*scale) for scale in _DRIFT)), by_width(_DRIFT_SDS)
    dive = on_disc * np.clip(noise(_DIVE[0]) - 0.2, 0, 1)
    depth *= np.exp(drift_sd * (drift - drift_sd / 2) - _DIVE[1] * dive) * disc_gain(
        by_width(_DISC_DEPTH_GAINS)
    )
    for stem in np.flatnonzero(vessels.parents < 0).tolist():
        span = graph.span(stem)
        depth[span] *= np.linspace(_STEM_DEPTH, 1, span.stop - span.start)

    softness = np.exp(noise(*_SOFT_DRIFT) - _SOFT_WHEN_DEEP * drift_sd * drift) / view.mm_per_px
    scatter = drawn["vessels.softness"] * softness * by_width(_SCATTER_MM) * disc_gain(_DISC_SCATTER)
    scatter = np.maximum(np.minimum(scatter, graph.widths / (2 * view.mm_per_px) - _FLAT_PX), 0.5)
    defocus = by_width(_DEFOCUS) * disc_gain(_DISC_DEFOCUS) + _DIVE[2] * drawn["disc.depth"] * dive
    edges = np.hypot(scatter, drawn["optics.blur_um"] / 1000 * softness * defocus)

    shine = drawn["vessels.reflex"] * (1 - dive)
    reflex *= shine * disc_gain(_DISC_REFLEX) * np.maximum(1 + sum(noise(*part) for part in _FLICKER), 0)
    walls = (
        shine * by_width(_WALL_GAINS) * disc_gain(_DISC_WALL) * np.exp(np.minimum(noise(*_WALL_FLICKER), 1))
    )
    walls *= 1 + _SHEEN_WALL * min(drawn["retina.sheen"], 2) * (1 - on_disc)
    return Shading(edges, np.clip(depth, 0, 0.85), np.minimum(reflex, 1), walls, along / STRIP_STEP_MM)


def _between(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A table read at fractional places."""
    below = places.astype(np.intp)
    return table[below] + (places - below) * np.diff(table)[below]


def colour_weights(scene: Scene) -> np.ndarray:
    """(2, 3, 8) for each kind and channel: the profile's four weights, then a pale ground's level and
    weight, and the colours of the reflex and the wall.
    """
    eye = (scene.drawn["vessels.red_contrast"], 1, scene.drawn["vessels.blue_contrast"])
    weights = np.empty((2, 3, 8), np.float32)
    weights[..., :4] = scene.profile.vessel_colours * np.multiply(_COLOUR_GAINS, eye)[..., None]
    weights[..., 3] += _DARK_COLOURS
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
    """(4, STRIP_LENGTH) along a strip: the gain of the reflex, its place in radii, and the gain of each wall."""
    strip = scene.streams.generator("vessel speckle").standard_normal((4, STRIP_LENGTH), np.float32)
    resolved = min(STRIP_STEP_MM / view.mm_per_px, 1) ** 0.5
    for row, part in enumerate((0, 1, 2, 2)):
        noise = cv2.GaussianBlur(strip[row : row + 1], (15, 1), _SPECKLE_STEPS[part])[0]
        sd = _SPECKLE_SDS[part] * resolved
        noise = sd * np.clip(noise / noise.std(), -2.5, 2.5)
        strip[row] = noise if part == 1 else np.exp(noise - sd**2 / 2)
    return strip
