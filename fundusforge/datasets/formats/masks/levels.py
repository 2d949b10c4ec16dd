"""Telling the code of a mask from its values, and from how they lie against each other."""

import cv2
import numpy as np

from fundusforge.datasets.formats.masks.codes import BACKGROUND, COLOURED, MaskCode

FEW = 8  # values; a map with no more may hold classes
SMALL = 32  # values up to this one number classes; as probabilities they would be all but nothing
_MIDDLE, _TOLERANCE = 128, 16  # the middle grey of three classes, and how far compression moves it
_ENCLOSED = 0.2  # a cup meets the background along less than this share of what the rim does
_FLAT_SHARE = 0.2  # of the marked pixels, that lie in even patches of grey if the greys are classes


def packed(rgb: np.ndarray) -> np.ndarray:
    """(H, W) int32: each pixel's colour as one value, as `MaskCode` lists colours."""
    quads = cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2BGRA)
    quads[..., 3] = COLOURED >> 24
    return quads.view("<i4")[..., 0]


def levels_of(values: np.ndarray) -> list:
    """The different values of an (H, W) array, in order."""
    if values.dtype == np.uint8:
        return np.flatnonzero(cv2.calcHist([values], [0], None, [256], [0, 256])).tolist()
    flat = values.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()  # one for each run


def levels_text(levels: list) -> str:
    """Values as a message lists them."""
    names = [f"#{int(v) - COLOURED:06x}" if COLOURED <= v < 2 * COLOURED else f"{v:g}" for v in levels]
    shown = names if len(names) <= 12 else [*names[:10], f"... {names[-1]} ({len(names)} in all)"]
    return f"the {'colours' if names[0][0] == '#' else 'values'} {', '.join(shown)}"


def border(values: np.ndarray) -> np.ndarray:
    """The pixels along the four edges."""
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def disc_code(values: np.ndarray, levels: list) -> MaskCode | None:
    """The code of a map of three values, if they lie as background, rim and cup do."""
    edge = border(values)
    outside = max(levels, key=lambda level: np.count_nonzero(edge == level))
    rim, cup = sorted((level for level in levels if level != outside), key=lambda v: abs(v - outside))
    if not _contact(values == rim, values == cup):
        return None
    # Greys that run from the background to the cup are believed, unless the shapes plainly say otherwise.
    doubt = _ENCLOSED if outside < COLOURED and outside != levels[1] else 1
    if _contact(values == rim, values == outside) < doubt * _contact(values == cup, values == outside):
        rim, cup = cup, rim
    return MaskCode(((outside, outside, BACKGROUND), (rim, rim, "disc"), (cup, cup, "cup")))


def three_greys(grey: np.ndarray) -> np.ndarray | None:
    """A map of black, middle grey and white without the blur of resizing or JPEG; None if it is not one."""
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    middle = counts[_MIDDLE - _TOLERANCE : _MIDDLE + _TOLERANCE].sum()
    between = counts[2 * _TOLERANCE : 256 - 2 * _TOLERANCE].sum() - middle
    if middle <= between:
        return None
    return cv2.medianBlur(cv2.LUT(grey, np.repeat(np.array([0, _MIDDLE, 255], np.uint8), (64, 128, 64))), 3)


def has_steps(values: np.ndarray, levels: list) -> bool:
    """Whether the higher values lie straight against the lowest, as classes do and probabilities do not."""
    higher = values > levels[1]
    return _contact(higher, values == levels[0]) > _contact(higher, values == levels[1])


def has_patches(grey: np.ndarray, high: int) -> bool:
    """Whether the greys of a true mask fill even patches, as classes do, and are not just soft edges."""
    between = (grey > high // 16) & (grey < high - high // 16)
    corner = grey[:-1, :-1]
    flat = between[:-1, :-1] & (corner == grey[1:, :-1]) & (corner == grey[:-1, 1:])
    return bool(np.count_nonzero(flat) > _FLAT_SHARE * np.count_nonzero(grey > high // 16))


def _contact(first: np.ndarray, second: np.ndarray) -> int:
    """How many pixels of one mask touch the other."""
    return cv2.countNonZero(first.view(np.uint8) & cv2.dilate(second.view(np.uint8), None))
