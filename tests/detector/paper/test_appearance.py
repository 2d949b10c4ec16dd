import numpy as np
import pytest

from fundusforge.detector.classical.features import FEATURES, MIRROR_SIGNS, filter_bank
from fundusforge.detector.paper import appearance, regression


def test_the_regression_matches_a_sort_of_all_the_neighbours():
    rng = np.random.default_rng(0)
    mask = np.ones((70, 90), bool)
    features = rng.normal(size=(4, FEATURES, *mask.shape)).astype(np.float32)
    shapes = rng.uniform(5, 65, (4, 16, 2))
    model = appearance.fit_appearance(
        [appearance.sample_patches(features[i], mask, shapes[i]) for i in range(3)]
    )
    shapes[3, 15] = (-40, 10)

    expected = regression.UNSEEN_SHARE * appearance.RADII_PX[15]
    for row, (x, y) in enumerate(np.rint(shapes[3, :15]).astype(int)):
        own = slice(*model.offsets[row : row + 2])
        query = (features[3, :, y, x] - model.means[row]) / model.spreads[row] * appearance.LEVELS_PER_SD
        nearest = np.argsort(np.linalg.norm(model.samples[:, own].T - query, axis=1))[:5]
        expected += np.median(model.distances[own][nearest])
    estimates = regression.DistanceRegression(model, features[3], mask, np.abs(MIRROR_SIGNS))
    assert [estimates.total(shapes[3]) for _ in range(2)] == pytest.approx([expected] * 2)


def test_a_mirror_image_has_the_same_responses_but_for_their_signs():
    plane = np.random.default_rng(0).normal(size=(130, 150)).astype(np.float32)
    mirrored = filter_bank(plane[:, ::-1].copy())[..., ::-1]
    assert len(mirrored) == 36
    np.testing.assert_allclose(mirrored, filter_bank(plane) * MIRROR_SIGNS[:, None, None], atol=1e-4)
