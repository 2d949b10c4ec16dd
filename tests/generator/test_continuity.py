"""The same eye stays the same: a small change of any parameter gives a small change of the phantom."""

from functools import cache

import numpy as np
import pytest

from fundusforge import phantoms
from fundusforge.generator.recipes.parameters import PARAMETERS

NUDGE = 0.003  # of a parameter's value, or of a fiftieth of its range if that is more
CAMERA = "240x200"
NUMERIC = [key for key, parameter in PARAMETERS.items() if not parameter.words]
# These count pixels, so a nudge gives another array.
SIZES = ("camera.width_px", "camera.height_px")


def dice(first, second):
    return 2 * np.minimum(first, second).sum() / max(first.sum() + second.sum(), 1)


def eye(overrides, population="healthy", index=0, camera=CAMERA):
    return phantoms(8, seed="same", camera=camera, population=population, overrides=overrides)[index]


@cache
def base(index):
    """An eye with some of every lesion, and its values. A parameter that is off is set a little on."""
    drawn = eye({}, index=index).parameters
    off = [key for key in NUMERIC if key.startswith("lesions.") and drawn[key] == PARAMETERS[key].low == 0]
    values = {key: min(0.3 * PARAMETERS[key].high, 6) for key in off}
    return eye(values, index=index), values


@pytest.mark.parametrize("key", [key for key in NUMERIC if key not in SIZES])
def test_a_nudge_changes_the_phantom_a_little(key):
    parameter, index = PARAMETERS[key], len(key) % 3
    before, values = base(index)
    value, span = before.parameters[key], parameter.high - parameter.low
    step = NUDGE * min(span, max(abs(value), 0.02 * span))
    after = eye(values | {key: value + step if value + step <= parameter.high else value - step}, index=index)

    assert dice(before.truth.coverage, after.truth.coverage) > 0.85
    assert dice(before.truth.disc, after.truth.disc) > 0.95
    marked = [sum(one.truth.lesions.values()) for one in (before, after)]
    assert dice(*marked) > 0.9
    assert np.nanmax(np.hypot(*(before.truth.landmarks.points - after.truth.landmarks.points).T)) < 2
    assert np.abs(before.image.astype(int) - after.image).mean() < 1.5


@pytest.mark.parametrize("index", range(4))
def test_the_cup_and_glaucoma_leave_the_vessels_in_place(index):
    small, large, healthy, sick = (
        eye(overrides, population, index, "drive").truth.vessels
        for overrides, population in (
            ({"disc.cup_ratio": 0.4}, "healthy"),
            ({"disc.cup_ratio": 0.7}, "healthy"),
            ({}, "healthy"),
            ({}, "glaucoma"),
        )
    )
    assert dice(small, large) > 0.95
    assert dice(healthy, sick) > 0.85
