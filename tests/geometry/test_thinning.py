import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.morphology import skeletonize

from fundusforge.geometry.thinning import thin


@pytest.mark.parametrize("blur", [0, 1, 6])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.9, 1])
def test_the_skeleton_is_scikit_images(blur, share):
    field = gaussian_filter(np.random.default_rng(blur).random((150, 220)), blur)
    mask = field <= np.quantile(field, share) if share else field < 0
    assert np.array_equal(thin(mask), skeletonize(mask))
    assert np.array_equal(thin(mask.T), skeletonize(mask.T.copy()))
