"""Textures with a direction: a short random stroke from each node of a lattice."""

import numpy as np

from fundusforge.generator.fields.kernels import kernel
from fundusforge.generator.fields.lattice import Window


def draw_strokes(
    planes: np.ndarray,
    from_scene: np.ndarray,
    window: Window,
    strengths: np.ndarray,
    directions: np.ndarray,
    size: tuple[float, float, float],
    colour: tuple[float, ...],
    key: int,
) -> None:
    """Add strokes to (C, H, W) float32 ``planes``, whose pixels the (3, 3) ``from_scene`` maps mm to.

    ``strengths`` (signed; 0 for no stroke) and ``directions`` (unit complex) are given on ``window``.
    ``size`` is length and width in mm, and the SD of a stroke's bends over its half length. A stroke is
    centred near its node and fades toward both ends. It is one pixel wide, and as strong as if its width
    were spread over that pixel.
    """
    length_mm, width_mm, bend = size
    scale = np.hypot(*from_scene[:2, 0])
    _draw(
        planes,
        from_scene @ window.to_scene,
        strengths.astype(np.float32) * np.float32(width_mm * scale),
        directions.astype(np.complex64, copy=False),
        window.noise(key, 3),
        length_mm / window.pitch_mm,
        float(bend),
        np.array(colour, np.float32),
    )


@kernel
def _draw(
    planes: np.ndarray,
    matrix: np.ndarray,
    strengths: np.ndarray,
    directions: np.ndarray,
    jitter: np.ndarray,
    length: float,
    bend: float,
    colour: np.ndarray,
) -> None:
    height, width = planes.shape[1:]
    flat = planes.reshape(len(planes), -1)
    for row in range(strengths.shape[0]):
        for column in range(strengths.shape[1]):
            if strengths[row, column] == 0:
                continue
            u, v = column + 0.45 * jitter[0, row, column], row + 0.45 * jitter[1, row, column]
            along = directions[row, column] * complex(length, 0.05 * length * jitter[2, row, column])
            dx = matrix[0, 0] * along.real + matrix[0, 1] * along.imag
            dy = matrix[1, 0] * along.real + matrix[1, 1] * along.imag
            x = matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2]
            y = matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2]
            # Step along the major axis, and share each step between two pixels of the minor one.
            major, minor, run, rise, major_size, minor_size, major_stride, minor_stride = (
                (x, y, dx, dy, width, height, 1, width)
                if abs(dx) > abs(dy)
                else (y, x, dy, dx, height, width, width, 1)
            )
            first, last = (
                max(int(np.ceil(major - abs(run) / 2)), 0),
                min(int(major + abs(run) / 2) + 1, major_size),
            )
            slope, half, one = np.float32(rise / run), np.float32(abs(run) / 2), np.float32(1)
            strength, pace = strengths[row, column] * np.sqrt(one + slope * slope), one / half
            bow, wave = (
                np.float32(bend) * half * jitter[0, row, column],
                np.float32(2 * bend) * half * jitter[1, row, column],
            )
            start, middle, climb = (
                np.float32(first - major) * pace,
                np.float32(minor) - np.float32(0.3) * bow,
                slope * half - np.float32(0.6) * wave,
            )
            for step in range(first, last):
                t = start + np.float32(step - first) * pace
                side = middle + t * (climb + t * (bow + t * wave))
                if 0 <= side < np.float32(minor_size - 1):
                    weight, whole = strength * (one - t * t), np.int32(side)
                    far = weight * (side - np.float32(whole))
                    at = np.uint64(step * major_stride + whole * minor_stride)
                    for plane in range(len(colour)):
                        flat[plane, at] += (weight - far) * colour[plane]
                        flat[plane, at + np.uint64(minor_stride)] += far * colour[plane]
