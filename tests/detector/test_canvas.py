import cv2
import numpy as np
import pytest

from fundusforge.detector.canvas import standard_view
from fundusforge.geometry.fov import find_fov


@pytest.mark.parametrize("radius", [150, 640])
def test_points_pictures_and_maps_agree_in_both_directions(radius):
    image = np.zeros((int(1.7 * radius), int(2.6 * radius), 3), np.uint8)
    cv2.circle(image, (int(1.2 * radius), int(0.8 * radius)), radius, (150, 0, 20), -1)
    spot = np.rint(np.array([[1.7, 0.5]]) * radius)
    cv2.circle(image, spot[0].astype(int).tolist(), radius // 15, (150, 255, 20), -1)
    view = standard_view(image, find_fov(image), 540, (576, 448))

    def centroid(plane):
        moments = cv2.moments(np.ascontiguousarray(plane))
        return np.array([[moments["m10"], moments["m01"]]]) / moments["m00"]

    assert np.count_nonzero(view.mask.any(axis=0)) == pytest.approx(536, abs=2)
    assert centroid(view.image[..., 1]) == pytest.approx(view.from_picture(spot), abs=0.1)
    assert view.to_picture(view.from_picture(spot)) == pytest.approx(spot)
    assert centroid(view.restore(view.image[..., 1] / np.float32(255))) == pytest.approx(spot, abs=0.15)


def test_a_small_field_in_a_large_picture_is_cut_out_before_it_is_enlarged():
    image = cv2.circle(np.zeros((1500, 2000, 3), np.uint8), (1500, 400), 150, (150, 60, 20), -1)
    view = standard_view(image, find_fov(image), 540, (576, 576))
    assert view.size.max() < 576
    assert view.from_picture(np.array([1500, 400])) == pytest.approx([287.5, 287.5], abs=3)
