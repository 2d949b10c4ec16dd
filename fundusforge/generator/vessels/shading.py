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

# The calibres at which the tissue numbers are given.
_WIDTHS_MM = (0.018, 0.035, 0.06, 0.11)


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
    look = scene.tissue.vessels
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
    reflex = fitted[kinds] * by_width(look.reflex_gains.row)
    # The measured darkness is a mean across the vessel, reflex included.
    depth = np.where(kinds, veins, arteries) / (1 - np.minimum(reflex, 1) * REFLEX_WIDTH)
    depth *= drawn["fitted.vessel_depth"] * drawn["vessels.contrast"] * by_width(look.depth_gains.row)
    depth *= np.interp(graph.widths, _THIN_MM, (drawn["vessels.thin_contrast"], 1))
    drift, drift_sd = (
        1.4 * np.tanh(sum(noise(*scale) for scale in look.drift.row)),
        by_width(look.drift_sds.row),
    )
    dive = on_disc * np.clip(noise(look.dive.spacing_mm) - 0.2, 0, 1)
    depth *= np.exp(drift_sd * (drift - drift_sd / 2) - look.dive.darkness_lost * dive) * disc_gain(
        by_width(look.disc_depth_gains.row)
    )
    sunk = np.zeros(len(depth))
    for stem in np.flatnonzero(vessels.parents < 0).tolist():
        span = graph.span(stem)
        sunk[span] = np.linspace(1, 0, span.stop - span.start)
    depth *= 1 + sunk * (look.stem_depth - 1)

    softness = np.exp(noise(*look.soft_drift.row) - look.soft_when_deep * drift_sd * drift) / view.mm_per_px
    scatter = (
        drawn["vessels.softness"] * softness * by_width(look.scatter_mm.row) * disc_gain(look.disc_scatter)
    )
    scatter = np.maximum(np.minimum(scatter, graph.widths / (2 * view.mm_per_px) - _FLAT_PX), 0.5)
    defocus = by_width(look.defocus.row) * disc_gain(look.disc_defocus) + drawn["disc.depth"] * (
        look.dive.blur * dive + look.stem_blur * sunk
    )
    edges = np.hypot(scatter, drawn["optics.blur_um"] / 1000 * softness * defocus)

    shine = drawn["vessels.reflex"] * (1 - dive) * (1 - sunk)
    reflex *= (
        shine
        * disc_gain(look.disc_reflex)
        * np.maximum(1 + sum(noise(*part) for part in look.flicker.row), 0)
    )
    walls = (
        shine
        * by_width(look.wall_gains.row)
        * disc_gain(look.disc_wall)
        * np.exp(np.minimum(noise(*look.wall_flicker.row), 1))
    )
    walls *= 1 + look.sheen_wall * min(drawn["retina.sheen"], 2) * (1 - on_disc)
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
    look = scene.tissue.vessels
    eye = (scene.drawn["vessels.red_contrast"], 1, scene.drawn["vessels.blue_contrast"])
    weights = np.empty((2, 3, 8), np.float32)
    weights[..., :4] = scene.profile.vessel_colours * np.multiply(look.colour_gains.row, eye)[:, None]
    weights[0, 0, :4] *= look.artery_red
    weights[..., 3] += look.dark_colour.row
    weights[..., 4:] = np.transpose(
        [look.pale_levels.row, look.pale_colour.row, look.reflex_colour.row, look.wall_colour.row]
    )
    return weights


def texture_strips(scene: Scene, view: View) -> np.ndarray:
    """(2, 3, 7, STRIP_LENGTH) the detail of a straight artery and of a straight vein."""
    gain = (
        scene.tissue.vessels.texture_share
        * scene.drawn["vessels.texture"]
        * min(STRIP_STEP_MM / view.mm_per_px, 1)
    )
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
    look = scene.tissue.vessels
    strip = scene.streams.generator("vessel speckle").standard_normal((4, STRIP_LENGTH), np.float32)
    resolved = min(STRIP_STEP_MM / view.mm_per_px, 1) ** 0.5
    for row, part in enumerate((0, 1, 2, 2)):
        noise = cv2.GaussianBlur(strip[row : row + 1], (15, 1), look.speckle_steps.row[part])[0]
        sd = look.speckle_sds.row[part] * resolved
        noise = sd * np.clip(noise / noise.std(), -2.5, 2.5)
        strip[row] = noise if part == 1 else np.exp(noise - sd**2 / 2)
    return strip
