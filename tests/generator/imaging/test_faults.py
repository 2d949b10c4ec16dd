from dataclasses import fields, replace

import cv2
import numpy as np
import pytest

from fundusforge import phantoms
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.camera import photograph
from fundusforge.generator.imaging.faults import spoil
from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import PARAMETERS, Drawn

FAULTS = {
    "optics.defocus_um": 150,
    "optics.motion_um": 600,
    "optics.haze": 0.6,
    "optics.shadow": 0.7,
    "optics.flare": 1,
    "optics.lashes": 0.8,
    "optics.dust": 40,
}
LIGHT = {"optics.vignette": 0.8, "optics.uneven_light": 0.7, "optics.exposure_stops": -2.2}
SENSOR = {
    "optics.blur_um": 60,
    "optics.colour_fringe_um": 300,
    "camera.noise": 10,
    "camera.jpeg_quality": 10,
    "camera.blue_gain": 0.2,
}
LEVEL = {"view.rotation_deg": 0, "view.shift_x_mm": 0, "view.shift_y_mm": 0, "eye.side": "left"}
STREAMS = Streams.of("0", 0)


def eye(changes, camera="240x200"):
    return phantoms(1, seed=3, camera=camera, overrides={**LEVEL, **changes})[0]


@pytest.fixture(scope="module")
def plain():
    return eye({})


def only(plain, changes):
    """The plain eye's parameters and view, with no fault and even light but for the changes."""
    drawn = Drawn({**plain.parameters, **dict.fromkeys([*FAULTS, *LIGHT], 0), **changes})
    return drawn, STREAMS, View.of(drawn)


def spoilt(plain, canvas, changes):
    canvas = np.broadcast_to(canvas, (3, 200, 240)).astype(np.float32, order="C")
    spoil(canvas, *only(plain, changes))
    return canvas


def test_zero_strength_changes_nothing(plain):
    canvas = np.random.default_rng(0).uniform(0, 255, (3, 200, 240)).astype(np.float32)
    assert np.array_equal(spoilt(plain, canvas, {}), canvas)


@pytest.mark.parametrize("key", FAULTS)
def test_a_faint_fault_changes_next_to_nothing(plain, key):
    canvas = plain.image.transpose(2, 0, 1)
    assert np.abs(spoilt(plain, canvas, {key: 1e-4 * FAULTS[key]}) - canvas).max() < 0.1


@pytest.mark.parametrize(("key", "value"), (FAULTS | LIGHT | SENSOR).items())
def test_an_optical_factor_changes_the_picture_and_no_label(plain, key, value):
    changed = eye({key: value})
    assert np.abs(changed.image.astype(int) - plain.image).max() > 10
    # The grade of quality is the one label that describes the picture, and not the eye.
    truths = [replace(s.truth, grades={**s.truth.grades, "quality": 0}) for s in (plain, changed)]
    for field in fields(plain.truth):
        one, other = (getattr(truth, field.name) for truth in truths)
        np.testing.assert_equal(getattr(one, "__dict__", one), getattr(other, "__dict__", other))


@pytest.mark.parametrize("key", ["optics.defocus_um", "optics.motion_um"])
@pytest.mark.parametrize("share", [0.4, 1])
def test_blur_keeps_a_points_light_and_place_and_has_its_stated_size(plain, key, share):
    point, size_um = np.zeros((200, 240)), share * PARAMETERS[key].high
    point[90, 131] = 1
    moments = cv2.moments(spoilt(plain, point, {key: size_um})[1])
    assert moments["m00"] == pytest.approx(1, abs=0.02)
    assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx(
        (131, 90), abs=0.6
    )
    radius_um = np.sqrt(moments["mu20"] + moments["mu02"]) * plain.um_per_px
    assert radius_um == pytest.approx(size_um * (2**0.5 if "defocus" in key else 12**-0.5), rel=0.15)


def test_haze_takes_fine_contrast_before_coarse(plain):
    x = np.arange(240)
    fine, coarse = (
        spoilt(plain, 100 + 50 * np.cos(2 * np.pi * x / n), {"optics.haze": 0.8}) for n in (4, 60)
    )
    flat = spoilt(plain, 100, {"optics.haze": 0.8})
    assert (fine - flat).std() < 0.25 * 35 < 0.4 * 35 < (coarse - flat).std()


def test_flare_lights_one_side_of_the_rim_and_spares_the_middle(plain):
    flare, angles = spoilt(plain, 0, {"optics.flare": 1})[1], np.linspace(0, 2 * np.pi, 60)
    rim = flare[np.int32(100 + 92 * np.sin(angles)), np.int32(120 + 92 * np.cos(angles))]
    assert rim.max() > 100 > 10 > rim.min() > flare[100, 120]


def test_a_small_pupil_darkens_the_middle_and_lashes_light_the_bottom(plain):
    shaded = spoilt(plain, 200, {"optics.shadow": 0.9})[0]
    assert shaded[100, 120] < 100 < 170 < np.median(shaded[:, [30, 210]])
    lashes = spoilt(plain, 0, {"optics.lashes": 1})[1]
    assert lashes[170:].max() > 70 > 10 > lashes[:40].max()


def light(plain, changes):
    """The gain on a plain grey that the tone curve leaves alone."""
    drawn, streams, view = only(
        plain,
        changes | {"camera.noise": 0, "camera.jpeg_quality": 0, "camera.green_gain": 1, "optics.rim_glow": 0},
    )
    return photograph(np.full((3, *view.shape), 64, np.float32), drawn, streams, view)[..., 1] / 64


def test_light_follows_a_field_that_is_off_centre(plain):
    gain = light(plain, {"optics.vignette": 0.8, "camera.offset": -0.05})
    np.testing.assert_allclose(gain[100, 20:108], gain[100, 195:107:-1], atol=0.002)
    assert gain[100, 108] == 1 and gain[100, 20] < 0.6


def test_a_stop_halves_linear_light(plain):
    assert light(plain, {"optics.exposure_stops": -1})[100, 120] ** 2.2 == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    "change",
    [{"view.rotation_deg": 70}, {"view.centre": 0}, {"view.shift_y_mm": 2.5}, {"camera.field_deg": 32}],
)
def test_geometry_moves_the_truth_with_the_picture(change):
    even = {**dict.fromkeys(LIGHT, 0), "camera.jpeg_quality": 0, "camera.noise": 0, "retina.grain": 0}
    before, after = eye(even, "480x400"), eye(even | change, "480x400")
    moved = cv2.estimateAffinePartial2D(before.truth.landmarks.points, after.truth.landmarks.points)[0]
    assert np.abs(moved - np.eye(2, 3)).max() > 10

    def carried(layer):
        return cv2.warpAffine(layer.astype(np.float32), moved, (480, 400))

    def detail(image):
        green = image[..., 1].astype(np.float32)
        return cv2.GaussianBlur(green, (0, 0), 1) - cv2.GaussianBlur(green, (0, 0), 3)

    both = cv2.erode(np.uint8((carried(before.truth.fov) == 1) & after.truth.fov), None, iterations=12) > 0
    for layer in (lambda s: detail(s.image), lambda s: s.truth.coverage, lambda s: s.truth.disc):
        assert np.corrcoef(carried(layer(before))[both], layer(after)[both])[0, 1] > 0.9
