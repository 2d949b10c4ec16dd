"""Vessel-free tiles, clustered by colour."""

import warnings

import numpy as np
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fundusforge.errors import InputError
from fundusforge.generator.fields.quilting import TILE_PX, stored_tiles
from fundusforge.generator.imaging.sensor import before_roll_off
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.profile import Texture
from fundusforge.geometry.smoothing import masked_blur

TILE_COUNT = 330_000  # from all the photographs together, if they hold so many
MAX_CLUSTERS = 16  # the bound of the search by AIC

_LOCAL_COLOUR_PX = 4.0  # a tile's detail is what a Gaussian blur of this SD takes away
_CLUSTERED_PIXELS = 50_000


def collect_tiles(eye: Registered, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(N, 7, 7, 3) int8 detail of background tiles, and their pixels' (N, 49, 2) red and green."""
    free = np.flatnonzero(ndimage.minimum_filter(eye.background, TILE_PX, mode="constant"))
    rows, columns = np.divmod(rng.choice(free, min(count, len(free)), replace=False), eye.background.shape[1])
    offsets = np.arange(TILE_PX) - TILE_PX // 2
    places = rows[:, None, None] + offsets[:, None], columns[:, None, None] + offsets
    image = eye.sample.image.astype(np.float32)
    detail = image[places] - masked_blur(image, eye.background, _LOCAL_COLOUR_PX)[places]
    return stored_tiles(detail), eye.sample.image[places][..., :2].reshape(-1, TILE_PX**2, 2)


def cluster_tiles(detail: np.ndarray, pixels: np.ndarray, clusters: int | None) -> Texture:
    """K-means on red and green, and a majority vote in each tile. None leaves the count to AIC."""
    if len(detail) < MAX_CLUSTERS:
        raise InputError(
            f"the photographs hold only {len(detail)} vessel-free tiles; are the masks inverted?"
        )
    sample = np.random.default_rng(0).choice(pixels.reshape(-1, 2), _CLUSTERED_PIXELS).astype(np.float64)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer colours than clusters
        fits = [
            KMeans(count, n_init=2, random_state=0).fit(sample)
            for count in ([clusters] if clusters else range(1, MAX_CLUSTERS + 1))
        ]
    best = min(fits, key=_aic)
    nearest = (
        best.predict(np.indices((256, 256), np.float64).reshape(2, -1).T).astype(np.uint8).reshape(256, 256)
    )
    labels = nearest[pixels[..., 0], pixels[..., 1]]
    votes = [np.count_nonzero(labels == cluster, axis=1) for cluster in range(best.n_clusters)]
    return Texture.of_tiles(
        before_roll_off(best.cluster_centers_, 285).round(3),
        detail,
        np.argmax(votes, axis=0).astype(np.uint8),
    )


def _aic(fit: KMeans) -> float:
    """Of the mixture of round Gaussians with one variance that the clusters stand for."""
    counts = np.bincount(fit.labels_)
    counts, total = counts[counts > 0], len(fit.labels_)
    log_likelihood = counts @ np.log(counts / total) - total * np.log(fit.inertia_ / total + 1e-6)
    return 2 * 3 * fit.n_clusters - 2 * log_likelihood
