import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from fundusforge import InputError, warp_image, warp_points
from fundusforge.detector.paper.warp import SOFTNESS

rng = np.random.default_rng(0)
SOURCE = rng.uniform(20, 280, (16, 2)) * (1, 0.6)
TARGET = SOURCE + rng.normal(0, 4, (16, 2))
POINTS = rng.uniform(0, 300, (50, 2))


def test_matches_scipy_and_hits_the_landmarks():
    spread = np.sqrt(SOURCE.var(axis=0).sum())
    slow = RBFInterpolator(SOURCE, TARGET, kernel="multiquadric", epsilon=1 / (SOFTNESS * spread), degree=1)
    assert warp_points(POINTS, SOURCE, TARGET) == pytest.approx(slow(POINTS), abs=0.01)
    assert warp_points(SOURCE, SOURCE, TARGET) == pytest.approx(TARGET, abs=0.01)


def test_an_affine_map_is_exact_and_unknown_landmarks_are_ignored():
    matrix = np.array([[-1.2, 0.3], [0.1, 0.9]])
    target = SOURCE @ matrix + 7
    target[3] = np.nan
    assert warp_points(POINTS, SOURCE, target) == pytest.approx(POINTS @ matrix + 7, abs=0.01)


def test_landmarks_on_a_line_are_refused():
    with pytest.raises(InputError, match="one line"):
        warp_points(POINTS, SOURCE * (1, 0), TARGET)


def test_an_image_moves_with_its_landmarks():
    coordinates = np.indices((190, 300), np.float32)[::-1].transpose(1, 2, 0).copy()
    x, y = np.rint(TARGET).astype(int).T
    warped = warp_image(coordinates, SOURCE, np.rint(TARGET), (201, 310))
    assert warped.shape == (201, 310, 2)
    assert np.median(np.abs(warped[y, x] - SOURCE)) < 0.3
