"""Garcia's estimator of noise variance (Comput Stat Data Anal 2010;54:1167), as the phantom paper uses it."""

import numpy as np
from scipy import fft, optimize

LEVERAGE_BOUNDS = (0.99, 1e-6)  # Garcia's bounds on the smoother's mean leverage
LOG_SMOOTHING_TOLERANCE = 0.1
FREQUENCY_BINS = 400  # an axis, in geometric steps; pooling this finely moves the estimate by under 0.1%


def noise_variance(image: np.ndarray) -> float:
    """The variance, in squared grey levels, that the best smoother of a whole (H, W, 3) array leaves over.

    The smoother is a penalised least-squares one, diagonal in the DCT, and generalised cross-validation
    chooses its strength.
    """
    planes = np.ascontiguousarray(np.moveaxis(image, -1, 0), dtype=np.float32)
    energy = fft.dctn(planes, norm="ortho", overwrite_x=True)
    np.square(energy, out=energy)
    counts, eigenvalues = np.ones(()), np.zeros(())
    for axis in reversed(range(energy.ndim)):
        size = energy.shape[axis]
        starts = np.unique(np.geomspace(1, size, FREQUENCY_BINS).round().astype(np.intp)) - 1
        members = np.diff(starts, append=size)
        laplacian = 2 - 2 * np.cos(np.pi * np.arange(size) / size)
        energy = np.add.reduceat(energy, starts, axis)
        counts = np.multiply.outer(members, counts)
        eigenvalues = np.add.outer(np.add.reduceat(laplacian, starts) / members, eigenvalues)

    def residue(log_smoothing: float) -> tuple[float, float]:
        """The variance left over, and its cross-validation score."""
        removed = 1 - 1 / (1 + 10**log_smoothing * eigenvalues**2)
        variance = float(np.sum(energy * removed**2)) / image.size
        return variance, variance / (np.sum(counts * removed) / image.size) ** 2

    low, high = (np.log10(_smoothing(leverage, image.ndim)) for leverage in LEVERAGE_BOUNDS)
    best = optimize.fminbound(lambda at: residue(at)[1], low, high, xtol=LOG_SMOOTHING_TOLERANCE)
    return residue(best)[0]


def _smoothing(leverage: float, axes: int) -> float:
    root = leverage ** (2 / axes)
    return (((1 + np.sqrt(1 + 8 * root)) / (4 * root)) ** 2 - 1) / 16
