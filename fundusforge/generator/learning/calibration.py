"""Closing the loop: measure phantoms as the photographs were measured, and make up the difference."""

from dataclasses import replace

import numpy as np

from fundusforge.datasets.types import Sample
from fundusforge.generator.distributions import Setting
from fundusforge.generator.learning.locating import locate
from fundusforge.generator.learning.registration import register
from fundusforge.generator.learning.textures import corrected_mottle, measure_texture
from fundusforge.generator.parameters import PARAMETERS
from fundusforge.generator.profile import Profile
from fundusforge.generator.rendering import render
from fundusforge.generator.scene import draw_scene
from fundusforge.generator.streams import Streams
from fundusforge.generator.view import MM_PER_DEG, View

# Tuned against HRF: its mottle, from the finest lattice to the coarsest.
USUAL_MOTTLE = ((0.0283, 0.0294), (0.0311, 0.0134), (0.0143, 0.0198), (0.0115, 0.0113), (0.05, 0.026))

_ROUNDS = 7
_FIELD_DEG = 45
_WIDTHS_PX = (256, 3600)  # the trial phantoms have the photographs' scale, as far as these sizes allow
_ASPECT = 0.72


def with_calibrated_mottle(profile: Profile, bands: np.ndarray) -> Profile:
    """The profile whose average eye has these (levels, 2) bands.

    Fibres, choroid, grain and the sensor all show in the bands, so mottle supplies only what they leave.
    """
    width = float(np.clip(round(1000 * _FIELD_DEG * MM_PER_DEG / profile.um_per_px), *_WIDTHS_PX))
    settings: dict[str, Setting] = {
        key: parameter.draw(parameter.default, 0.5)
        for key, parameter in PARAMETERS.items()
        if isinstance(parameter.default, dict)
    }
    settings |= {"camera.width_px": width, "camera.height_px": _ASPECT * width, "camera.field_share": 1.0}
    average = replace(profile, eyes=profile.eyes.mean(axis=0, keepdims=True))
    for index in range(_ROUNDS):
        scene = draw_scene(average, settings, Streams.of("calibration", index, training=True))
        view = View.of(scene.drawn)
        sample = Sample("calibration", *render(scene, view), 1000 * view.mm_per_px)
        measured = measure_texture(register(sample, locate(sample), view.mm_per_px)).bands
        average = replace(average, mottle=corrected_mottle(average.mottle, bands - measured))
    return replace(profile, mottle=average.mottle)
