import cv2
import numpy as np
import pytest
from skimage.data import astronaut

from fundusforge import InputError, phantoms, segment
from fundusforge.datasets.formats.pictures import read_pixels, write_png
from fundusforge.detector.classical.filters import FILTERS
from fundusforge.detector.segmentation import filter_probabilities


def fundus(diameter):
    """A plain retina with a few dark vessels, and their mask."""
    shape, unit = (diameter + 20, diameter + 80), diameter / 500
    centre = np.array(shape[::-1]) // 2
    field, vessels = np.zeros((2, *shape), np.uint8)
    cv2.circle(field, centre.tolist(), diameter // 2, 1, -1)
    for radius in range(20, 230, 30):
        cv2.circle(vessels, centre.tolist(), round(radius * unit), 1, round(2 * unit))
    shade = field * (1 - 0.3 * cv2.GaussianBlur(vessels.astype(np.float32), (0, 0), 0.6 * unit))
    noise = np.random.default_rng(0).normal(0, 1, shape) * field
    return (shade[..., None] * (200, 90, 40) + noise[..., None]).astype(np.uint8), vessels > 0, field > 0


def dice(found, true):
    return 2 * np.sum(found & true) / (found.sum() + true.sum())


@pytest.mark.parametrize("diameter", [500, 1500])
def test_every_filter_finds_vessels_at_any_size_and_nothing_at_the_rim(diameter):
    image, vessels, field = fundus(diameter)
    near = cv2.dilate(vessels.view(np.uint8), np.ones((diameter // 50,) * 2, np.uint8)) > 0
    for method, probability in zip(FILTERS, filter_probabilities(image, list(FILTERS)), strict=True):
        assert probability.dtype == np.uint8
        assert dice(probability >= 128, vessels) > 0.7, method
        assert not (probability[~near] >= 128).any(), method
        assert np.mean(probability[~field]) < 0.1


@pytest.mark.parametrize("shape", [(2, 2, 3), (3, 40, 3), (60, 50, 3)])
@pytest.mark.parametrize("level", [0, 120])
def test_a_blank_picture_has_no_vessels(shape, level):
    for probability in filter_probabilities(np.full(shape, level, np.uint8), list(FILTERS)):
        assert probability.shape == shape[:2]
        assert probability.max() < 128


@pytest.mark.parametrize("method", ["network", "classifier", "line"])
def test_what_is_no_fundus_is_not_segmented(cli, tmp_path, method):
    write_png(tmp_path / "portrait.png", astronaut())
    result = cli("segment", tmp_path / "portrait.png", "-o", tmp_path / "out", "--method", method)
    assert result.returncode and "portrait: not a fundus" in result.stderr
    assert not (tmp_path / "out").exists()


def test_an_unknown_method_lists_the_known_ones():
    with pytest.raises(InputError, match="frangi"):
        segment(fundus(100)[0], "frangy")


def test_the_line_detector_on_a_real_photograph(real_data):
    found = segment(real_data / "HRF/images/02_h.jpg", "line") >= 128
    assert dice(found, read_pixels(next(real_data.glob("HRF/manual1/02_h.*"))) > 127) > 0.78


def test_the_command_goes_on_past_a_broken_file_and_never_overwrites(cli, tmp_path):
    image = phantoms(1, seed=0, camera="300x300")[0].image
    write_png(tmp_path / "in/eye.png", image)
    (tmp_path / "in/broken.png").write_text("no picture")
    arguments = ("segment", tmp_path / "in", "-o", tmp_path / "out", "--method", "sato", "--workers", 1)
    result = cli(*arguments)
    assert result.returncode == 1
    assert "broken.png" in result.stderr and "for 1 photograph; 1 of 2" in result.stderr
    assert np.array_equal(read_pixels(tmp_path / "out/vessels/eye.png"), segment(image, "sato"))
    assert cli(*arguments).returncode == 2


def test_by_default_the_command_writes_every_mask(cli, tmp_path):
    sample = phantoms(1, seed=0, camera="640x500", overrides={"view.centre": 0.5})[0]
    write_png(tmp_path / "eye.png", sample.image)
    assert cli("segment", tmp_path / "eye.png", "-o", tmp_path / "out").returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"vessels", "artery_vein", "disc", "cup"}
    assert np.array_equal(read_pixels(tmp_path / "out/vessels/eye.png"), segment(sample.image))
    assert dice(read_pixels(tmp_path / "out/disc/eye.png") > 0, sample.truth.disc) > 0.9
    assert dice(segment(sample.image, "classifier") >= 128, sample.truth.vessels) > 0.7
