"""Tiles of inpainted detail, clustered by colour."""

import warnings

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fundusforge.generator.fields.lattice import COARSEST, Window
from fundusforge.generator.fields.quilting import stored_tiles
from fundusforge.generator.learning.retina.inpainting import inpaint
from fundusforge.generator.learning.retina.textures import Band
from fundusforge.generator.profile import MOTTLE_LEVEL

MAX_CLUSTERS = 16  # the bound of the search by AIC
SIDES = (24, 24, 48)  # of a tile, in nodes, by level
COUNTS = (5000, 5000, 1600)  # from all the photographs together, by level

_LEAST_KNOWN = 0.5  # share of a tile that must be the photograph's own
_GREY_LEVELS = 100  # in a unit of log colour, roughly; inpainting weighs edges by them
_BORROWED_FROM = (
    9 * np.exp(2.4j * np.arange(16)) * np.sqrt(np.arange(1, 17))
)  # offsets in nodes, nearest first


def cut_tiles(band: Band, colours: np.ndarray, eyes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """One eye's share of a level's tiles, as (N, 3, S, S) float16 shares, and their `Texture.origins`.

    ``colours`` is the eye's log colour on the coarsest lattice.
    """
    level, side = band.window.level, SIDES[band.window.level]
    whole, known = (
        cv2.boxFilter(mask.astype(np.float32), -1, (side, side), None, (0, 0), True, cv2.BORDER_CONSTANT)
        for mask in (band.field, band.known)
    )
    free = np.argwhere((whole > 0.999) & (known > _LEAST_KNOWN))
    count = min(-(-COUNTS[level] // eyes), 16 * len(free) // side**2)
    corners = np.random.default_rng(seed).choice(free, count, replace=False) if count else free[:0]
    squares = np.lib.stride_tricks.sliding_window_view(np.expm1(_inpainted(band)), (side, side), (0, 1))
    places = (corners[:, ::-1] + side / 2) * band.window.pitch_mm + band.window.to_scene[:2, 2]
    columns, rows = np.rint(Window(COARSEST).to_nodes(places)).astype(int).T
    origins = np.column_stack([places, np.exp(colours[:, rows.clip(0, 100), columns.clip(0, 124)].T)])
    return squares[*corners.T].astype(np.float16), origins


def evened(tiles: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """An eye's tiles as a dictionary stores them, without the (3,) strength that is the eye's own trait."""
    return stored_tiles(tiles.astype(np.float32) / gains[:, None, None])


def _inpainted(band: Band) -> np.ndarray:
    """The mottle's holes are filled by Criminisi's method, and the finer ones with the detail beside them."""
    if band.window.level == MOTTLE_LEVEL:
        return np.nan_to_num(inpaint(_GREY_LEVELS * band.detail, band.known, band.field)) / _GREY_LEVELS
    detail, (rows, columns) = band.detail * band.known[..., None], np.nonzero(band.field & ~band.known)
    for offset in np.rint(_BORROWED_FROM):
        source = (rows + int(offset.imag)) % len(detail), (columns + int(offset.real)) % detail.shape[1]
        found = band.known[source]
        detail[rows[found], columns[found]] = band.detail[source][found]
        rows, columns = rows[~found], columns[~found]
    return detail


def cluster_colours(colours: np.ndarray, clusters: int | None) -> np.ndarray:
    """(K, 2) centres of K-means on the red and green of (N, 3) colours. None leaves the count to AIC."""
    counts = [clusters] if clusters else range(1, MAX_CLUSTERS + 1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer colours than clusters
        fits = [KMeans(min(k, len(colours)), n_init=2, random_state=0).fit(colours[:, :2]) for k in counts]
    return min(fits, key=_aic).cluster_centers_.round(3)


def _aic(fit: KMeans) -> float:
    """Of the mixture of round Gaussians with one variance that the clusters stand for."""
    counts = np.bincount(fit.labels_)
    counts, total = counts[counts > 0], len(fit.labels_)
    log_likelihood = counts @ np.log(counts / total) - total * np.log(fit.inertia_ / total + 1e-6)
    return 2 * 3 * fit.n_clusters - 2 * log_likelihood
