"""How each point of a vessel looks: its darkness, the softness of its edge, and its reflex."""

from dataclasses import dataclass

import numpy as np

from fundusforge.generator.disc.veiling import veil_vessels
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.fields.quilting import DETAIL_STEP, quilt
from fundusforge.generator.fields.textures import Texture
from fundusforge.generator.imaging.view import View
from fundusforge.generator.profile import DEPTH_WIDTHS_MM, STRIP_ROWS, at_disc, strip_colour
from fundusforge.generator.scene import Scene
from fundusforge.geometry.cross_sections import values_at
from fundusforge.geometry.morphometry import KIND_NAMES

STRIP_REACH = 0.75  # a strip's rows span this share of the radius on each side of the centreline
STRIP_STEP_MM = 0.009
REFLEX_WIDTH = 0.18  # the SD of the reflex, in radii, that `learn` assumes
_STRIP_LENGTH = 2048
_THIN_MM, _MEDIUM_MM, _WIDE_MM = 0.018, 0.045, 0.11  # the calibres at which the tissue numbers are given
_FADING_MM = (0.03, 0.07)  # vessels.thin_contrast fades out between these calibres
_PIXEL_SD = 0.35  # a pixel averages the light over about this many of its widths
_DARKEST, _MOST_SHARE = 0.85, 1.1  # of the light that a vessel takes; and in a channel, against green


@dataclass(frozen=True)
class Shading:
    """(P,) columns for some points of a graph, in the order of the painter's table.

    ``edges`` is half the width in pixels of the ramp across the wall, ``reflexes`` the share of the darkness
    that the centre gives back, and ``spreads`` the SD of that reflex in pixels.
    """

    edges: np.ndarray
    depths: np.ndarray
    reflexes: np.ndarray
    spreads: np.ndarray


def shade_points(scene: Scene, view: View, chosen: np.ndarray, kinds: np.ndarray) -> Shading:
    """The shading of the ``chosen`` points of the scene's vessels, of ``kinds`` 0 (artery) and 1 (vein)."""
    look, drawn, graph = scene.tissue.vessels, scene.drawn, scene.vasculature.graph
    points, widths, veil = graph.points[chosen], graph.widths[chosen], veil_vessels(scene, chosen)
    radii_px, rng = widths / (2 * view.mm_per_px), scene.streams.generator("vessel shading")

    def noise(spacing_mm: float) -> np.ndarray:
        """Of about unit variance. It is fixed to places, so it stays as it is when the trees change."""
        places = (points / np.float32(spacing_mm) + np.float32(32.5) * kinds[:, None]) % np.float32(63)
        table = rng.standard_normal((64, 64), np.float32)
        return 1.5 * values_at(table, places)

    drift, beads = 1.6 * np.tanh(noise(look.drift.spacing_mm) / 1.3), noise(look.reflex.bead_mm)
    drift_sd = np.interp(widths, (_THIN_MM, _WIDE_MM), (look.drift.thin_sd, look.drift.wide_sd))
    reflex = np.array([drawn[f"fitted.{name}_reflex"] for name in KIND_NAMES.values()])[kinds]
    breadth = np.sqrt(np.maximum(reflex / look.reflex.broadens_above, 1))
    reflex *= np.interp(widths, (look.reflex.least_width_mm, _WIDE_MM), (0, look.reflex.wide_gain))

    arteries, veins = (np.interp(widths, [0, *DEPTH_WIDTHS_MM], [0, *d]) for d in scene.profile.vessel_depths)
    # The measured darkness is a mean across the vessel, reflex included.
    depth = np.where(kinds, veins, drawn["vessels.artery_contrast"] * arteries) / (
        1 + np.expm1(-reflex) * REFLEX_WIDTH
    )
    gains = look.darkness.thin_gain, look.darkness.medium_gain, look.darkness.wide_gain
    depth *= np.interp(widths, (_THIN_MM, _MEDIUM_MM, _WIDE_MM), gains)
    depth *= np.interp(widths, _FADING_MM, (drawn["vessels.thin_contrast"], 1))
    depth *= drawn["fitted.vessel_depth"] * drawn["vessels.contrast"] * veil.darkness
    for zone, x_mm in ((look.macula, scene.fovea_mm), (look.disc, 0)):
        depth *= 1 - zone.lost_share * np.exp(
            -((points[:, 0] - x_mm) ** 2 + points[:, 1] ** 2) / zone.reach_mm**2
        )
    depth *= np.exp(drift_sd * (drift - drift_sd / 2))

    # A ramp moves darkness and loses none, so a vessel thinner than a pixel fades with its width.
    sunk = np.exp(-look.drift.softening * drift)
    scatter = np.minimum(look.edge.most_mm * sunk, look.edge.most_radii * widths / 2)
    deep_mm = min(look.edge.thin_defocus * drawn["optics.blur_um"] / 1000, look.edge.thin_defocus_mm)
    defocus = np.interp(widths, (_MEDIUM_MM, _WIDE_MM), (deep_mm, 0)) * sunk
    ramps_mm = drawn["vessels.softness"] * np.hypot(scatter, defocus)
    edges = np.maximum(np.hypot(ramps_mm, veil.blur_mm) / view.mm_per_px, 0.5)

    flicker = look.reflex.flicker_sd * (drift + beads * min(look.reflex.bead_mm / view.mm_per_px / 3, 1))
    reflex *= drawn["vessels.reflex"] * veil.reflex * np.exp(flicker - look.reflex.flicker_sd**2)
    line = np.minimum(drawn["vessels.reflex_width"] * breadth, 0.6) * radii_px
    spreads = np.hypot(line, _PIXEL_SD)
    return Shading(edges, np.minimum(depth, _DARKEST), -np.expm1(-reflex) * line / spreads, spreads)


def colour_weights(scene: Scene) -> np.ndarray:
    """(2, 3, 5) what each kind takes from each channel, at a darkness d in green.

    The columns are the shares of the ground that d and d^2 take, the level of the palest retina, how much it
    hides of any light above that, and the light that the reflex adds as a share of the ground's green.
    """
    look, fitted, retina = scene.tissue.vessels, scene.profile.vessel_colours, at_disc(scene.colours)
    red = look.colour.red_gain * scene.drawn["vessels.red_contrast"]
    gains = np.array([red, 1, look.colour.blue_gain * scene.drawn["vessels.blue_contrast"]])
    linear, square = (
        np.clip(gains * (fitted[..., :3] @ retina) / retina, 0, _MOST_SHARE),
        gains * fitted[..., 3],
    )
    glowing = retina * np.exp(scene.drawn["retina.glow"] * np.array(scene.tissue.retina.glow.colour.row))
    palest = np.maximum(glowing, np.quantile(scene.colours[:, 26:75:4, 30:95:4], 0.97, axis=(1, 2)))
    columns = linear, square, palest, look.pale_ground.row, (look.reflex.red_share, 0, 0)
    return np.stack(np.broadcast_arrays(*map(np.asarray, columns)), axis=-1, dtype=np.float32)


def texture_strips(scene: Scene, view: View) -> np.ndarray:
    """(2, 3, 7, N) the detail of a straight artery and of a straight vein. Coarse pixels average it away."""
    resolved = min(2 * STRIP_STEP_MM / view.mm_per_px - 1, 1)
    gain = scene.tissue.vessels.texture.share * scene.drawn["vessels.texture"] * resolved
    if gain <= 0:
        return np.zeros((2, 3, STRIP_ROWS, 1), np.float32)
    textures = zip(
        KIND_NAMES.values(), (scene.profile.artery_texture, scene.profile.vein_texture), strict=True
    )
    return np.stack([_strip(texture, gain, scene.streams.key(f"{name} strip")) for name, texture in textures])


def _strip(texture: Texture, gain: float, key: int) -> np.ndarray:
    """Detail in grey levels, quilted on the vessel's mean colour."""
    if texture.empty:
        return np.zeros((3, STRIP_ROWS, _STRIP_LENGTH), np.float32)
    colour = strip_colour(texture.centres)[:, None, None]
    detail = quilt(texture.dictionary, colour, Window(0, shape=(STRIP_ROWS, _STRIP_LENGTH)), key).detail
    return detail * (gain * DETAIL_STEP * colour).astype(np.float32)
