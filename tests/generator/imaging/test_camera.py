from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from scipy import fft, ndimage

from fundusforge import load_profile, phantoms
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.instrument import INSTRUMENT
from fundusforge.generator.imaging.jpeg import Coder
from fundusforge.generator.imaging.lens import Lens
from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.scene import draw_scene
from fundusforge.generator.tissue import Numbers


def coded(picture, quality, chroma):
    coder = Coder(picture.shape[:2], quality, chroma)
    for top in range(0, len(picture), 32):
        coder.add(np.ascontiguousarray(picture[top : top + 32].transpose(2, 0, 1), np.float32), top)
    return coder.decoded()


@pytest.mark.parametrize("chroma", ["4:2:2", "4:2:0"])
@pytest.mark.parametrize("quality", [20, 60])
def test_the_jpeg_stage_loses_what_libjpeg_loses(quality, chroma, monkeypatch):
    monkeypatch.setattr(
        INSTRUMENT.jpeg, "chroma_taps", Numbers(dict(zip("abcdef", (0, 0, 1, 1, 0, 0), strict=True)))
    )
    noise = np.random.default_rng(quality).normal(0, 1, (75, 101, 3))
    picture = np.clip(128 + 150 * ndimage.gaussian_filter(noise, (1.5, 1.5, 0)), 0, 255).astype(np.uint8)
    file = BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality, subsampling=chroma)
    theirs, ours = np.array(Image.open(file)).astype(int), coded(picture, quality, chroma).astype(int)
    assert abs(ours - picture).mean() == pytest.approx(abs(theirs - picture).mean(), rel=0.03)
    assert abs(ours - theirs).mean() < 0.45 * abs(theirs - picture).mean()


def test_coefficients_are_rounded_twice():
    grey = np.random.default_rng(0).integers(100, 156, (8, 8))
    steps = 2  # every step of the table at this quality
    twice = np.sign(whole := np.rint(fft.dctn(grey - 128.0, norm="ortho"))) * np.floor(
        abs(whole) / steps + 0.5
    )
    coder = Coder((8, 8), 50, "4:2:2")
    coder._tables[:] = steps
    coder.add(np.tile(grey.astype(np.float32), (3, 1, 1)), 0)
    expected = fft.idctn(twice * steps, norm="ortho") + 128
    assert abs(coder.decoded()[..., 1] - expected).max() <= 0.51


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
    sample = phantoms(1, seed=0, camera="drive", overrides={"camera.surround": 0})[0]
    fov = sample.truth.fov
    assert fov[292].sum() == pytest.approx(540, abs=1)
    assert fov[:292, 283:].sum() > fov[:292, :282].sum() + 50
    assert sample.image[~ndimage.binary_dilation(fov, iterations=8)].mean() < 1


def test_the_default_qualities_give_hrfs_tables(real_data):
    for name, quality in zip(
        ("01_h", "15_h"), PARAMETERS["camera.jpeg_quality"].default["choice"], strict=True
    ):
        with Image.open(real_data / "HRF" / "images" / f"{name}.jpg") as file:
            tables = np.array(list(file.quantization.values()))
        # The camera's coarser table has one high-frequency step that no scaling of the standard one gives.
        assert np.count_nonzero(tables != Coder((8, 8), quality, "4:2:2")._tables) <= 1


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("spot", [(96, 1760), (1248, 288), (1248, 3168), (2208, 1760)])
def test_the_lens_moves_blue_outward_and_green_nowhere(side, spot):
    scene = draw_scene(
        load_profile(), {"eye.side": side, "optics.colour_fringe_um": 47}, Streams.of("lens", 0)
    )
    view = View.of(scene.drawn)
    canvas, band = np.zeros((3, *view.shape), np.float32), np.zeros((4, 192, view.shape[1]), np.float32)
    canvas[:, spot[0], spot[1]] = 1
    rows, columns = (slice(at - 96, at + 96) for at in spot)
    Lens(scene.drawn, scene.streams, view).focus(canvas, rows, columns, band)
    green, blue = (np.subtract(ndimage.center_of_mass(plane[:, columns]), 96) for plane in band[1:3])
    outward = (spot - np.array(view.centre_px[::-1])) / (view.field_px / 2)
    assert band[:3].sum(axis=(1, 2)) == pytest.approx(1, abs=1e-4)
    assert green == pytest.approx(0, abs=1e-3)
    assert blue == pytest.approx(9 * outward, abs=1.5)
