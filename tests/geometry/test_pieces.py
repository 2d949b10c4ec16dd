import numpy as np
import pytest
from scipy import ndimage

from fundusforge.geometry.pieces import pieces


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 0.5, 1])
def test_pieces_are_scipys(share):
    mask = np.random.default_rng(0).random((37, 23)) < share
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    numbers = range(1, count + 1)
    centroids, areas = pieces(mask)
    np.testing.assert_allclose(
        centroids, [complex(x, y) for y, x in ndimage.center_of_mass(mask, labels, numbers)]
    )
    np.testing.assert_array_equal(areas, np.bincount(labels.ravel())[1:])
