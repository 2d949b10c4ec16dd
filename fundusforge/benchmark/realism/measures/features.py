"""Named features of patches, from their pixels alone: colour, spectrum, texture, structure and coding.

Arrays of planes are (N, side, side) float32, and each feature is (N,). Amplitudes are natural logarithms.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft, ndimage

from fundusforge.generator.imaging.sensor import LUMA

Features = Iterator[tuple[str, np.ndarray]]

RGB = ("red", "green", "blue")
YCC = ("luma", "cb", "cr")
TO_YCC = np.array(  # JPEG's colour transform
    [LUMA, [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
FLOOR = 1e-3  # grey levels; keeps the logarithm and the ratios of a flat patch finite
SIGMAS_PX = (1, 2, 4, 8)
RING_PERIODS_PX = (32, 16, 11, 8, 5.6, 4, 3.2, 2.6, 2.2, 1.8, 1.4)  # the shortest wave in each spectral ring
PROFILE_RADII = (0.025, 0.05, 0.09, 0.15, 0.25)  # of the side: rings about the centre, across a vessel
CENTILES = (1, 10, 30, 70, 90, 99)
JPEG_BLOCK_PX = 8
CLIPPED_LEVELS = (1, 254)
_PLANE = (-2, -1)


def patch_features(patches: np.ndarray) -> dict[str, np.ndarray]:
    """Feature name -> (N,) float32, for (N, side, side, 3) uint8 patches with a side of 16, 32 or 64."""
    rgb = np.ascontiguousarray(np.moveaxis(patches, -1, 0), dtype=np.float32)
    ycc = np.tensordot(TO_YCC, rgb, 1)
    blurs = [rgb, *(_blur(rgb, sigma) for sigma in SIGMAS_PX)]
    groups = (
        _colour(rgb, blurs[1]),
        _profile(rgb),
        _spectrum(ycc),
        _bands(blurs),
        _structure([blur[1] for blur in blurs]),
        _patterns(rgb[1], blurs[1][1]),
        _coding(rgb, ycc),
    )
    return {name: values.astype(np.float32) for group in groups for name, values in group}


def _colour(rgb: np.ndarray, smooth: np.ndarray) -> Features:
    means = rgb.mean(_PLANE) + 1
    yield "colour_green_over_red", np.log(means[1] / means[0])
    yield "colour_blue_over_green", np.log(means[2] / means[1])
    for name, planes, blurred, mean in zip(RGB, rgb, smooth, means, strict=True):
        yield f"colour_{name}_mean", mean - 1
        yield f"colour_{name}_sd", _log(planes.std(_PLANE))
        yield (
            f"colour_{name}_clipped",
            ((planes <= CLIPPED_LEVELS[0]) | (planes >= CLIPPED_LEVELS[1])).mean(_PLANE),
        )
        if name != "blue":
            median, *levels = _centiles(blurred + 1, (50, *CENTILES))
            for centile, level in zip(CENTILES, levels, strict=True):
                yield f"colour_{name}_p{centile}_over_median", np.log(level / median)


def _profile(rgb: np.ndarray) -> Features:
    """Brightness in rings about the centre against the rest: a vessel's depth, reflex and flanks."""
    side = rgb.shape[-1]
    radii = np.hypot(*(np.indices((side, side)) - side // 2)) / side
    means = _zone_means(rgb, np.digitize(radii, PROFILE_RADII, right=True), len(PROFILE_RADII) + 1) + 1
    for name, rings in zip(RGB, np.log(means[..., :-1] / means[..., 1:]), strict=True):
        for number, step in enumerate(rings.T):
            yield f"profile_{name}_ring{number}_over_next", step


def _spectrum(ycc: np.ndarray) -> Features:
    """Amplitude in rings of frequency; its lean toward the axes; and the peaks that a lattice would leave."""
    side = ycc.shape[-1]
    window = np.outer(*[np.hanning(side + 2)[1:-1].astype(np.float32)] * 2)
    waves = fft.rfft2((ycc - ycc.mean(_PLANE, keepdims=True)) * window, norm="ortho")
    power = waves.real**2 + waves.imag**2 + FLOOR**2
    down, across = np.meshgrid(np.abs(fft.fftfreq(side)), fft.rfftfreq(side), indexing="ij")
    frequency = np.hypot(down, across)
    rings = np.digitize(frequency, 1 / np.array(RING_PERIODS_PX), right=True)
    ring_power = _zone_means(power, rings, len(RING_PERIODS_PX)) + FLOOR**2
    whitened = power / ring_power[..., rings]
    ways = np.digitize(np.degrees(np.arctan2(down, across)), (22.5, 67.5))
    octaves = np.digitize(frequency, (1 / 10, 1 / 4))
    leans = np.log(_zone_means(whitened, 3 * octaves + ways, 9) + FLOOR).reshape(3, -1, 3, 3)
    for name, amplitudes, lean, white in zip(YCC, np.log(ring_power) / 2, leans, whitened, strict=True):
        for period, amplitude in zip(RING_PERIODS_PX, amplitudes.T, strict=True):
            yield f"spectrum_{name}_{period}px", amplitude
        for octave, (horizontal, diagonal, vertical) in zip(
            ("coarse", "middle", "fine"), lean.transpose(1, 2, 0), strict=True
        ):
            yield f"spectrum_{name}_{octave}_x_over_y", horizontal - vertical
            yield f"spectrum_{name}_{octave}_axes_over_diagonal", (horizontal + vertical) / 2 - diagonal
        yield f"spectrum_{name}_peak", np.log(white[:, octaves > 0].max(axis=1))


def _bands(blurs: list[np.ndarray]) -> Features:
    """The size, shape and colour of each difference of Gaussians, and how evenly it is spread."""
    for sigma, finer, coarser in zip(SIGMAS_PX, blurs, blurs[1:], strict=False):
        band = finer - coarser
        squares = band * band
        sizes = np.sqrt(squares.mean(_PLANE)) + FLOOR
        yield f"band{sigma}_green_rms", np.log(sizes[1])
        for channel in (0, 1):
            size, name = sizes[channel], f"band{sigma}_{RGB[channel]}"
            yield f"{name}_skew", (squares[channel] * band[channel]).mean(_PLANE) / size**3
            yield f"{name}_kurtosis", _log((squares[channel] ** 2).mean(_PLANE) / size**4)
        for channel in (0, 2):
            size, name = sizes[channel], f"band{sigma}_{RGB[channel]}"
            yield f"{name}_over_green", np.log(size / sizes[1])
            yield f"{name}_green_correlation", (band[channel] * band[1]).mean(_PLANE) / (size * sizes[1])
        quiet, usual, busy = _log(np.sqrt(_centiles(_block_means(squares[1]), (10, 50, 90))))
        yield f"band{sigma}_green_quiet_rms", quiet
        yield f"band{sigma}_green_busy_over_usual", busy - usual
        yield f"band{sigma}_green_usual_over_quiet", usual - quiet


def _structure(greens: list[np.ndarray]) -> Features:
    """Edges, their alignment, and dark and bright ridges, at each scale."""
    for sigma, green in zip(SIGMAS_PX[:-1], greens[1:], strict=False):
        dy, dx = np.gradient(green, axis=_PLANE)
        (dyy, dxy), dxx = np.gradient(dy, axis=_PLANE), np.gradient(dx, axis=-1)
        tensor = np.stack([dx * dx + dy * dy, dx * dx - dy * dy, 2 * dx * dy])
        energy, *double_angle = tensor.mean(_PLANE)
        yield f"structure{sigma}_coherence", np.hypot(*double_angle) / (energy + FLOOR**2)
        energy, *double_angle = _block_means(tensor)
        yield (
            f"structure{sigma}_local_coherence",
            (np.hypot(*double_angle) / (energy + FLOOR**2)).mean(_PLANE),
        )
        usual, steep = _log(np.sqrt(_centiles(tensor[0], (50, 98))))
        yield f"structure{sigma}_slope", usual
        yield f"structure{sigma}_steepest_over_usual", steep - usual
        yield f"structure{sigma}_steepest_over_range", steep - _log(np.ptp(green, axis=_PLANE))
        mean, spread = (dxx + dyy) / 2, np.sqrt((dxx - dyy) ** 2 / 4 + dxy**2)
        dark, bright = (_log(np.abs(_centiles(spread + sign * mean, (98,))[0])) for sign in (1, -1))
        yield f"structure{sigma}_dark_ridge", dark
        yield f"structure{sigma}_bright_over_dark_ridge", bright - dark
        yield (
            f"structure{sigma}_lines_over_blobs",
            _log(spread.mean(_PLANE)) - _log(np.abs(mean).mean(_PLANE)),
        )


def _patterns(green: np.ndarray, smooth: np.ndarray) -> Features:
    """Local binary patterns (Ojala et al., 2002): the share of pixels with each number of brighter
    neighbours in one arc, and of those whose brighter neighbours are scattered.
    """
    side = green.shape[-1]
    circle = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
    for reach, planes in ((1, green), (3, smooth)):

        def shifted(down: int, across: int, reach: int = reach) -> tuple[slice, ...]:
            return slice(None), *(slice(reach * (1 + by), side - reach * (1 - by)) for by in (down, across))

        brighter = np.stack([planes[shifted(*step)] > planes[shifted(0, 0)] for step in circle])
        changes = (brighter != np.roll(brighter, 1, axis=0)).sum(axis=0, dtype=np.uint8)
        codes = np.where(changes <= 2, brighter.sum(axis=0, dtype=np.uint8), len(circle) + 1)
        for code in range(len(circle) + 2):
            yield (
                f"pattern{reach}_{code if code <= len(circle) else 'scattered'}",
                (codes == code).mean(_PLANE),
            )


def _coding(rgb: np.ndarray, ycc: np.ndarray) -> Features:
    """What quantising, subsampled colour and JPEG's blocks leave between neighbouring pixels."""
    for way, axis in (("x", -1), ("y", -2)):
        for name, steps in zip(RGB, np.diff(rgb, axis=axis), strict=True):
            yield f"coding_{name}_equal_{way}", (steps == 0).mean(_PLANE)
        for name, steps in zip(YCC, np.abs(np.diff(ycc, axis=axis)), strict=True):
            lines = steps.mean(axis=-3 - axis) + FLOOR
            phases = np.stack([lines[:, at::JPEG_BLOCK_PX].mean(axis=1) for at in range(JPEG_BLOCK_PX)])
            yield f"coding_{name}_step_{way}", np.log(lines.mean(axis=1))
            yield f"coding_{name}_blocks_{way}", np.log(phases.max(axis=0) / phases.mean(axis=0))
            yield (
                f"coding_{name}_pairs_{way}",
                np.abs(np.log(phases[::2].sum(axis=0) / phases[1::2].sum(axis=0))),
            )


def _blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    matrix = _blur_matrix(planes.shape[-1], sigma)
    return matrix @ planes @ matrix.T


@cache
def _blur_matrix(side: int, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, axis=0)


def _block_means(planes: np.ndarray) -> np.ndarray:
    """The means of a 4 by 4 division of each plane."""
    side = planes.shape[-1]
    pool = np.repeat(np.eye(4, dtype=np.float32), side // 4, axis=1) / (side // 4)
    return pool @ planes @ pool.T


def _zone_means(planes: np.ndarray, zones: np.ndarray, count: int) -> np.ndarray:
    """(..., count) the mean of each plane over each numbered zone; 0 where a zone is empty."""
    members = (zones.reshape(-1, 1) == np.arange(count)).astype(np.float32)
    return planes.reshape(*planes.shape[:-2], zones.size) @ (members / np.maximum(members.sum(axis=0), 1))


def _centiles(planes: np.ndarray, centiles: tuple[int, ...]) -> np.ndarray:
    """(len(centiles), N), by rank."""
    ordered = np.sort(planes.reshape(len(planes), -1), axis=1)
    return ordered[:, np.multiply(centiles, ordered.shape[1]) // 100].T


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(values + FLOOR)
