"""The wet sheen of a young retina: its surface mirrors the flash wherever it faces the camera.

The surface rises over vessels, sinks into the fovea and undulates. Slopes are in units of the steepest that
still catches the ring of the flash, so the sheen lies in sheets with bright, frayed edges, in lines beside
vessels, and in arcs round the macula.
"""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, refined
from fundusforge.generator.imaging.view import View
from fundusforge.generator.retina.ridges import ridges_over
from fundusforge.generator.scene import Scene

LEVEL = 1  # of the lattice that the sheen is drawn on
FAINTEST = 0.05  # a retina.sheen below this would change no pixel by a grey level
_RIDGE_SD_MM = 0.146
_REFLEX_WIDTH_MM, _REFLEX_BEADS = 0.016, 14


def add_sheen(light: np.ndarray, scene: Scene, window: Window) -> None:
    """Add it to ``light``, which covers the coarsest ``window`` at LEVEL."""
    if (strength := scene.drawn["retina.sheen"]) < FAINTEST:
        return
    look, nodes, key = scene.tissue.retina.sheen, window.at_level(LEVEL + 1), scene.streams.key("sheen")
    x, y = window.coordinates()
    outward = np.array(np.broadcast_arrays(x - scene.fovea_mm, 1.15 * y))
    from_fovea = np.hypot(*outward) + 1e-3
    pit = (1 - from_fovea / look.pit_mm) * np.exp(-((from_fovea / look.pit_mm / 1.3) ** 2))
    waves = np.array([window.smooth_noise(key + 8 * axis, look.wave_mm) for axis in (0, 1)])
    tilt = look.wave_slope * waves * (1 - 0.6 * np.exp(-((from_fovea / look.pit_mm / 1.5) ** 2)))
    tilt += look.pit_slope * pit * outward / from_fovea
    reach = np.clip(np.hypot(x, y) / scene.disc.radius_mm - 1.2, 0, 1) * np.clip(2 * from_fovea - 0.8, 0, 1)
    reach *= strength / (1 + (from_fovea / look.reach_mm) ** 4)
    across, down, reach = refined(np.array([*tilt, reach]), window.level - nodes.level)

    ridges = ridges_over(scene.vasculature.graph, nodes, _RIDGE_SD_MM)
    across += cv2.Sobel(ridges, -1, 1, 0, scale=look.ridge_slope)
    down += cv2.Sobel(ridges, -1, 0, 1, scale=look.ridge_slope)
    slope = cv2.magnitude(across, down) + look.fleck_slope * nodes.smooth_noise(key + 16, nodes.pitch_mm)
    slope, reach = refined(np.array([slope, reach * (look.between_vessels + 2 * ridges)]))
    grain = window.at_level(LEVEL).noise(key + 24)[0]
    slope += look.grain_slope * grain
    shine = np.clip(2 * (1.4 - slope), 0, 1) * (look.sheet_share + 0.6 * slope * slope) * reach
    shine *= 1 - look.speckle_sd * grain
    shine *= light[1]
    for plane, share in zip(light, scene.tissue.retina.surface_colour.row, strict=True):
        cv2.scaleAdd(shine, look.strength * share, plane, plane)


def add_foveal_reflex(canvas: np.ndarray, scene: Scene, view: View) -> None:
    """Add the spot or the broken crescent that the foveal pit reflects."""
    if scene.drawn["retina.sheen"] < FAINTEST:
        return
    look, rng = scene.tissue.retina.foveal_reflex, scene.streams.generator("foveal reflex")
    radius, gathering, bearing = rng.uniform((0, 0.5, 0), (look.most_radius_mm, 3, 2 * np.pi))
    (rows, columns), x, y = view.patch(scene.fovea_mm, 1.5 * radius + 0.1)
    x -= scene.fovea_mm
    turn, width = np.arctan2(y, x) - bearing, max(_REFLEX_WIDTH_MM, view.mm_per_px)
    knots = np.linspace(0, 2 * np.pi, _REFLEX_BEADS, endpoint=False)
    wobble, beads = (np.interp(turn, knots, rng.normal(size=len(knots)), period=2 * np.pi) for _ in range(2))
    ring = np.exp(-(((np.hypot(x, y) - radius * (1 + 0.1 * wobble)) / width) ** 2))
    ring *= np.exp(gathering * (np.cos(turn) - 1) + look.flicker_sd * beads)
    strength = look.strength * min(scene.drawn["retina.sheen"], 3) * _REFLEX_WIDTH_MM / width
    strength *= float(scene.colours[1].mean())
    canvas[:, rows, columns] += (
        strength * ring * np.array(scene.tissue.retina.surface_colour.row)[:, None, None]
    )
