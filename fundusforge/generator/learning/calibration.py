"""Closing the loop: measure phantoms as the photographs were measured, and make up the difference."""

from dataclasses import replace

import numpy as np

from fundusforge.datasets.types import Sample
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import MM_PER_DEG, View
from fundusforge.generator.learning.locating import locate
from fundusforge.generator.learning.registration import register
from fundusforge.generator.learning.textures import corrected_mottle, measure_texture
from fundusforge.generator.profile import Profile
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.rendering import render
from fundusforge.generator.scene import draw_scene

# Tuned against HRF: its mottle, from the finest lattice to the coarsest.
USUAL_MOTTLE = ((0.029, 0.0269), (0.0286, 0.0152), (0.0141, 0.0155), (0.0115, 0.0096), (0.0461, 0.0196))

# With that mottle, the trial phantom's bands over those of HRF's median eye. The bands leave out sparse
# structure, and one phantom is not the population, so the two agree best when these are not quite 1.
TRIAL_EXCESS = ((0.9581, 0.9414), (0.9434, 0.9588), (0.8399, 0.9422), (0.7593, 0.9367), (0.6734, 0.7731))

_ROUNDS = 5
_FIELD_DEG = 45
_WIDTHS_PX = (256, 3600)  # the trial phantoms have the photographs' scale, as far as these sizes allow
_ASPECT = 0.72


def with_calibrated_mottle(profile: Profile, bands: np.ndarray) -> Profile:
    """The profile whose average eye has these (levels, 2) bands.

    Fibres, choroid, grain and the sensor all show in the bands, so mottle supplies only what they leave.
    """
    for _ in range(_ROUNDS):
        shortfall = bands * TRIAL_EXCESS - trial_bands(profile)
        profile = replace(profile, mottle=corrected_mottle(profile.mottle, shortfall))
    return profile


def trial_bands(profile: Profile) -> np.ndarray:
    """The (levels, 2) bands of one phantom: the profile's average eye, every parameter at its median."""
    width = float(np.clip(round(1000 * _FIELD_DEG * MM_PER_DEG / profile.um_per_px), *_WIDTHS_PX))
    settings: dict[str, Setting] = {
        key: parameter.draw(parameter.default, 0.5)
        for key, parameter in PARAMETERS.items()
        if isinstance(parameter.default, dict)
    }
    settings |= {"camera.width_px": width, "camera.height_px": _ASPECT * width, "camera.field_share": 1.0}
    average = replace(profile, eyes=profile.eyes.mean(axis=0, keepdims=True))
    scene = draw_scene(average, settings, Streams.of("calibration", 0, training=True))
    view = View.of(scene.drawn)
    sample = Sample("calibration", *render(scene, view), 1000 * view.mm_per_px)
    return measure_texture(register(sample, locate(sample), view.mm_per_px)).bands
