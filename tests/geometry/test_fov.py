import cv2
import numpy as np
import pytest

from fundusforge.geometry.fov import find_fields, find_fov

CENTRE, RADIUS = (410.0, 290.0), 340


def photograph(colour=(170, 80, 30), surround=0):
    """A circle that the picture's top and bottom cut, and its mask."""
    y, x = np.ogrid[:600, :800]
    mask = np.hypot(x - CENTRE[0], y - CENTRE[1]) < RADIUS
    noise = np.random.default_rng(0).normal(0, 1, (600, 800, 3))
    return np.clip(np.where(mask[..., None], colour, surround) + noise, 0, 255).astype(np.uint8), mask


def assert_circle(fov):
    assert fov.stretch == 1
    assert fov.centre == pytest.approx(CENTRE, abs=1)
    assert fov.diameter_px == pytest.approx(2 * RADIUS, abs=2)


@pytest.mark.parametrize(
    ("colour", "surround"),
    [((170, 80, 30), 0), ((250, 8, 0), 0), ((16, 7, 3), 0), ((170, 80, 30), 45), ((170, 80, 30), 255)],
    ids=["plain", "red", "dark", "grey surround", "white surround"],
)
def test_cut_circle(colour, surround):
    image, mask = photograph(colour, surround)
    fov = find_fov(image)
    assert_circle(fov)
    assert np.mean(fov.mask != mask) < 0.003


def test_notch_lettering_and_shadow_leave_the_circle_alone():
    image, _ = photograph()
    cv2.rectangle(image, (690, 90), (730, 140), (170, 80, 30), -1)
    cv2.putText(image, "OD 2021-03-04", (5, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    cv2.circle(image, (60, 400), 150, (0, 0, 0), -1)
    assert_circle(find_fov(image))


def test_black_bars_are_outside():
    image, mask = photograph()
    image[:50] = image[550:] = mask[:50] = mask[550:] = 0
    fov = find_fov(image)
    assert_circle(fov)
    assert np.mean(fov.mask != mask) < 0.005


@pytest.mark.parametrize("image", [photograph()[0][150:450, 200:600], np.zeros((30, 40, 3), np.uint8)])
def test_without_a_border_the_field_is_the_picture(image):
    assert find_fov(image).mask.all()


def test_agrees_with_the_hrf_mask(real_data):
    image = cv2.imread(str(real_data / "HRF/images/01_h.jpg"), cv2.IMREAD_COLOR_RGB)
    mask = cv2.imread(str(real_data / "HRF/mask/01_h_mask.tif"), cv2.IMREAD_GRAYSCALE) > 127
    assert np.mean(find_fov(image).mask != mask) < 0.005


def test_glow_beyond_the_rim_and_a_white_frame():
    image, mask = photograph()
    image[~mask] = (0.45 * cv2.GaussianBlur(image, (0, 0), 30) + 20)[~mask]
    image[:15] = image[-15:] = image[:, :15] = image[:, -15:] = 255
    fov = find_fov(image)
    assert_circle(fov)
    assert fov.box[1] == pytest.approx(15, abs=2)


@pytest.mark.parametrize("size", [(256, 256), (512, 512), (800, 650), (900, 400)])
@pytest.mark.parametrize("columns", [slice(None), slice(70, 751)], ids=["whole", "cropped"])
def test_a_squashed_field_is_an_ellipse(size, columns):
    image, mask = (part[:, columns] for part in photograph())
    fov = find_fov(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    assert fov.stretch == pytest.approx(size[1] / image.shape[0] * image.shape[1] / size[0], rel=0.015)
    assert np.mean(fov.mask != (cv2.resize(mask.astype(np.float32), size) > 0.5)) < 0.01


@pytest.mark.parametrize("columns", [slice(None), slice(75, 745)], ids=["apart", "touching"])
def test_a_montage_has_two_fields(columns):
    image = photograph()[0][:, columns]
    first, second = find_fields(np.hstack([image, image]))
    assert abs(first.centre[0] - second.centre[0]) == pytest.approx(image.shape[1], abs=3)
    assert len(find_fields(image)) == 1


def test_the_field_in_a_screenshot():
    screen = np.full((900, 1400, 3), 200, np.uint8)
    screen[:40] = (30, 70, 160)
    screen[150:750, 300:1100] = photograph()[0]
    fov = find_fov(screen)
    assert fov.centre - (300, 150) == pytest.approx(CENTRE, abs=1)
    assert fov.diameter_px == pytest.approx(2 * RADIUS, abs=2)
