import numpy as np
import pytest

from fundusforge.detector.paper.centrelines import Centrelines, find_centrelines, summed_inverted_distances
from fundusforge.detector.paper.systems import step_along_rays

Y, X = np.indices((120, 160)) - np.array([60, 80])[:, None, None]


def bar(angle_deg, width, offset=0):
    angle = np.radians(angle_deg)
    across = Y * np.cos(angle) - X * np.sin(angle) - offset
    return (np.clip(width / 2 + 0.5 - np.abs(across), 0, 1) * (np.hypot(X, Y) < 55)).astype(np.float32)


@pytest.mark.parametrize(("angle_deg", "width"), [(0, 3), (30, 5), (90, 3), (150, 6)])
def test_orientation_thickness_and_contrast_of_a_bar(angle_deg, width):
    lines = find_centrelines(bar(angle_deg, width), -2 * bar(angle_deg, width))
    turns = np.angle(np.exp(2j * (lines.orientations - np.radians(angle_deg))), deg=True) / 2
    assert np.median(np.abs(turns)) < 5
    assert np.median(lines.thicknesses) == pytest.approx(width, abs=0.5)
    assert np.median(lines.contrasts) == pytest.approx(2, abs=0.2)


def test_pieces_of_five_pixels_are_dropped():
    probability = np.zeros((30, 40), np.float32)
    probability[5, 5:10] = probability[20, 5:11] = 1
    assert set(find_centrelines(probability, probability).points[:, 1]) == {20}
    assert not len(find_centrelines(0 * probability, probability).points)


def test_the_distance_map_is_highest_on_the_thickest_vessel():
    sidm = summed_inverted_distances(bar(0, 7, -20) + bar(0, 1, 20) > 0.5)
    assert sidm[40, 80] == 0
    assert sidm[80, 80] < sidm[45, 80] < 0


def test_the_ray_step_picks_the_thickest_darkest_vessel_on_the_ray():
    points = np.zeros((16, 2))
    points[6:] = (0, -100)
    points[6] = (100, 0)
    pixels = np.array([(90.0, 1), (115, -1), (125, 0), (100, 20), (300, 0)])
    lines = Centrelines(pixels, np.zeros(5), np.array([2, 5, 6, 9, 9]), np.array([1, 1, 0.3, 1, 1]))
    moved = step_along_rays(points, lines)
    assert moved[6] == pytest.approx((115, 0))
    assert (moved[7:] == points[7:]).all()
