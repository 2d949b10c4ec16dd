"""The macula's pigment: a dark core in a wider surround, which hides the coarsest texture."""

import numpy as np

from fundusforge.generator.fields.lattice import Window, refined
from fundusforge.generator.profile import MACULA_SIGMAS_MM, MOTTLE_LEVEL
from fundusforge.generator.scene import Scene
from fundusforge.generator.tissue import Numbers


def macular_shape(tissue: Numbers, part: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """One of the Gaussians whose weighted sum is the macula's log colour, at places in mm from its middle."""
    elongation, sigma_mm = getattr(tissue.retina.macula.elongation, part), MACULA_SIGMAS_MM[part]
    return np.exp(-np.minimum((x * x / elongation + y * y * elongation) / (2 * sigma_mm**2), 20))


def shown_by_macula(tissue: Numbers, fovea_mm: float, nodes: Window) -> np.ndarray:
    """(rows, columns) the share of the mottle that the pigment lets through."""
    look, (x, y) = tissue.retina.macula, nodes.coordinates()
    across, down = (np.exp(-np.minimum((axis / look.hiding_mm) ** 2, 20)) for axis in (x - fovea_mm, y))
    return 1 - look.hidden_share * across * down


def darken_macula(light: np.ndarray, scene: Scene, window: Window) -> None:
    """Darken ``light``, which covers the coarsest ``window`` at MOTTLE_LEVEL."""
    look, rng = scene.tissue.retina.macula, scene.streams.generator("macula")
    nodes = window.at_level(MOTTLE_LEVEL + 1)
    x, y = nodes.coordinates()
    x = x - scene.fovea_mm
    rough = refined(window.smooth_noise(scene.streams.key("macula"), look.patch_mm)[None])[0]
    swelling = np.exp(look.uneven_sd * rough)
    logs = np.zeros((3, *nodes.shape), np.float32)
    for name, shift_mm in zip(MACULA_SIGMAS_MM, (0, look.shift_sd_mm), strict=True):
        size, stretch, across, down = rng.standard_normal(4).clip(-2, 2).tolist()
        stretch = float(np.exp(look.elongation_sd * stretch / 2))
        scale = swelling / float(np.exp(look.size_sd * size))
        places = (x - shift_mm * across) * scale / stretch, (y - shift_mm * down) * scale * stretch
        shape = macular_shape(scene.tissue, name, *places)
        logs += scene.drawn["retina.macula"] * scene.fitted_colour(f"macula_{name}") * shape
    light *= refined(np.exp(logs))
