"""The pixels and connected pieces of a sparse mask, at a cost that follows its area and not the picture's."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components


def pixels(mask: np.ndarray) -> np.ndarray:
    """(N,) x + iy of the true pixels of an (H, W) mask."""
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
    return columns + 1j * rows


def pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroid, as x + iy, and the area of each piece. Pixels that touch at a corner are of one piece."""
    flat, pitch = np.flatnonzero(mask), mask.shape[1] + 2
    if not len(flat):
        return np.zeros(0, complex), np.zeros(0)
    flat += 2 * (flat // mask.shape[1])  # a gap after each row, so that no run wraps round
    firsts = np.flatnonzero(np.diff(flat, prepend=-2) > 1)
    starts, lengths = flat[firsts], np.diff(firsts, append=len(flat))
    ends = starts + lengths - 1
    # Each run touches a range of the runs in the next row.
    low = np.searchsorted(ends, starts + pitch - 1)
    counts = np.searchsorted(starts, ends + pitch + 1, side="right") - low
    offsets = np.concatenate([[0], np.cumsum(counts)])
    touched = np.repeat(low - offsets[:-1], counts) + np.arange(offsets[-1])
    links = csr_array((np.ones(len(touched)), touched, offsets), shape=(len(starts),) * 2)
    labels = connected_components(links, directed=False)[1]
    rows, lefts = np.divmod(starts, pitch)
    areas, x, y = (np.bincount(labels, lengths * value) for value in (1, lefts + (lengths - 1) / 2, rows))
    return (x + 1j * y) / areas, areas
