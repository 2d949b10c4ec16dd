from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from fundusforge import load_profile, phantoms
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.camera import photograph
from fundusforge.generator.imaging.jpeg import nearest_quality, tables_of, tables_text, through_jpeg
from fundusforge.generator.imaging.lens import Lens
from fundusforge.generator.imaging.view import View
from fundusforge.generator.learning.camera.noise import measure_noise
from fundusforge.generator.learning.locating import label
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.scene import draw_scene


@pytest.mark.parametrize("chroma", ["4:4:4", "4:2:2", "4:2:0"])
def test_the_jpeg_stage_is_what_a_file_of_that_quality_holds(chroma):
    noise = np.random.default_rng(0).normal(0, 1, (75, 101, 4))
    picture = np.clip(128 + 150 * ndimage.gaussian_filter(noise, (1.5, 1.5, 0)), 0, 255).astype(np.uint8)
    file = BytesIO()
    Image.fromarray(picture[..., :3].copy()).save(file, "JPEG", quality=60, subsampling=chroma)
    assert np.abs(through_jpeg(picture, tables_of(60), chroma) - np.array(Image.open(file), int)).max() <= 1


def test_a_cameras_own_tables_serve_for_their_quality_alone():
    own = np.random.default_rng(0).integers(20, 60, (2, 64))
    quality = nearest_quality(own)
    text = PARAMETERS["camera.jpeg_tables"].checked(tables_text({quality: own, 95: tables_of(95)}))
    assert np.array_equal(tables_of(quality, text), own) and np.array_equal(
        tables_of(30, text), tables_of(30)
    )
    assert tables_text({90.5: tables_of(90.5)}) == "standard" and nearest_quality(tables_of(75)) == 75


@pytest.mark.parametrize("chroma", ["4:2:2", "4:2:0"])
def test_the_camera_moves_no_channel_against_the_labels(chroma):
    plain = {"camera.noise": 0, "optics.colour_fringe_um": 0, "optics.vignette": 0, "optics.uneven_light": 0}
    plain |= {
        "camera.width_px": 160,
        "camera.height_px": 160,
        "camera.field_share": 2,
        "camera.chroma": chroma,
    }
    scene = draw_scene(load_profile(), plain | {"camera.jpeg_quality": 100}, Streams.of("lens", 0))
    y, x = np.indices((160, 160))
    spot = np.exp(-((x - 80.3) ** 2 + (y - 71.6) ** 2) / 50)
    canvas = (20 + np.array([150, 40, 100])[:, None, None] * spot).astype(np.float32)
    picture = photograph(canvas, scene.drawn, scene.streams, View.of(scene.drawn)).astype(float)
    for plane in (picture - picture[20, 20]).transpose(2, 0, 1):
        assert ndimage.center_of_mass(plane * (spot > 0.001)) == pytest.approx((71.6, 80.3), abs=0.1)


def test_noise_scales_with_its_parameter_and_moves_nothing_else():
    clean, once, thrice = (
        phantoms(1, seed=2, camera="400x300", overrides={"camera.noise": level, "camera.jpeg_quality": 0})[0]
        for level in (0, 2, 6)
    )
    middle = np.s_[50:250, 100:300, 1]
    weak, strong = (sample.image[middle] - clean.image[middle].astype(float) for sample in (once, thrice))
    assert strong.std() == pytest.approx(3 * weak.std(), rel=0.05)
    assert abs(strong.mean()) < 0.1 * strong.std()


def test_the_field_has_its_size_its_notch_and_a_dark_surround():
    sample = phantoms(1, seed=0, camera="drive", overrides={"camera.surround": 0, "camera.offset": 0})[0]
    fov = sample.truth.fov
    assert fov.sum(axis=1).max() == pytest.approx(565 * sample.parameters["camera.field_share"], abs=1.5)
    assert fov[:292, 283:].sum() > fov[:292, :282].sum() + 50
    assert sample.image[~ndimage.binary_dilation(fov, iterations=8)].mean() < 1


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("spot", [(96, 1760), (1248, 288), (1248, 3168), (2208, 1760)])
def test_the_lens_moves_blue_outward_and_green_nowhere(side, spot):
    scene = draw_scene(
        load_profile(), {"eye.side": side, "optics.colour_fringe_um": 47}, Streams.of("lens", 0)
    )
    view = View.of(scene.drawn)
    canvas, band = np.zeros((3, *view.shape), np.float32), np.zeros((3, 192, 192), np.float32)
    canvas[:, spot[0], spot[1]] = 1
    rows, columns = (slice(at - 96, at + 96) for at in spot)
    Lens(scene.drawn, view).focus(canvas, rows, columns, band)
    green, blue = (np.subtract(ndimage.center_of_mass(plane), 96) for plane in band[1:3])
    outward = (spot - np.array(view.centre_px[::-1])) / (view.field_px / 2)
    assert band[:3].sum(axis=(1, 2)) == pytest.approx(1, abs=1e-4)
    assert green == pytest.approx(0, abs=1e-3)
    assert blue == pytest.approx(10 * outward, abs=1.5)


@pytest.mark.parametrize("growth", [0, 0.8])
def test_noise_grows_with_the_light_as_stated_and_learn_finds_that(growth):
    settings = {"camera.noise": 4, "camera.noise_growth": growth, "optics.vignette": 0.7}
    settings |= {"optics.exposure_stops": -1, "optics.rim_glow": 0}
    eye = phantoms(1, seed=1, camera="drive", overrides=settings)[0]
    found = measure_noise(eye.image, label(eye, None), None)
    assert found.growth == pytest.approx(growth, abs=0.2)
    assert found.strength == pytest.approx(4 * (1 + growth * (found.level - 1)), rel=0.2)


def test_blur_follows_faint_vessels_as_closely_as_the_profile_says():
    def correlation(tie):
        profile = load_profile("fives").with_tissue({"vessels.darkness.blur_correlation": tie})
        drawn = [draw_scene(profile, {}, Streams.of("haze", index)).drawn for index in range(30)]
        return np.corrcoef(np.log([(d["optics.blur_um"], d["fitted.vessel_depth"]) for d in drawn]).T)[0, 1]

    assert correlation(0.9) < -0.75 and abs(correlation(0)) < 0.4
