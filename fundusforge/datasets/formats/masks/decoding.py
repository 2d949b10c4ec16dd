"""One layer from an array in any of the field's usual codes, or in a declared one.

A code that cannot be told is refused, with the values that were found and the option that declares them.
"""

import re
from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.datasets.formats.masks import levels as shapes
from fundusforge.datasets.formats.masks.channels import channel_code, from_channels, is_softmax
from fundusforge.datasets.formats.masks.codes import (
    BACKGROUND,
    IGNORE,
    VESSEL_LABELS,
    Codes,
    MaskCode,
    members,
)
from fundusforge.datasets.formats.masks.levels import FEW, SMALL, levels_of, levels_text, packed
from fundusforge.datasets.formats.pixel_codes import as_labels, as_probability, has_colour, picture_shaped
from fundusforge.errors import InputError
from fundusforge.geometry.graph import CROSSING

_DISC_LEVELS = ([0, 1, 2], [1, 2, 3], [0, 127, 255], [0, 128, 255])
# A JPEG is a mask with ringing if its mid greys are under this share of its bright pixels. Ours: masks
# saved at quality 30 stay below it, and probability maps lie several times above.
_MID_GREYS, _RINGING_SHARE = (112, 143), 0.02
# In a picture that lacks arteries or veins, green or white on more than this share is no crossing of the two.
_CROSSED_SHARE = 0.25
_EXAMPLES = {
    "artery": "1=artery,2=vein,3=crossing",
    **dict.fromkeys(("disc", "cup"), "1=disc,2=cup,255=ignore"),
    "vessels": "1=vessels,255=ignore",
    "fov": "1=fov",
    "lesions": "1=microaneurysm,2=haemorrhage",
}
_CHANNEL_EXAMPLES = {
    name: re.sub(r"(\d)=", r"channel\1=", text.partition(",255")[0]) for name, text in _EXAMPLES.items()
}


@dataclass(frozen=True)
class Layer:
    """A decoded layer.

    Attributes
    ----------
    values : labels for ``artery_vein``; else a bool mask of truth, or a prediction as `as_probability` has it
    ignored : the pixels that are not to be scored, if there are any
    code : the code that was read, if the array held classes
    """

    values: np.ndarray
    ignored: np.ndarray | None = None
    code: MaskCode | None = None


class _Untold(Exception):
    """An array's code cannot be told. The message says what it holds."""


def decode(pixels: np.ndarray, part: str, name: str, codes: Codes, *, lossy: bool = False) -> Layer:
    """The layer ``part`` of an array, which errors call ``name``. A ``lossy`` one has been a JPEG."""
    pixels = _simplest(picture_shaped(np.asarray(pixels), name, channels=SMALL))
    try:
        layer = _declared(pixels, part, name, codes) or _told(pixels, part, name, codes, lossy)
    except _Untold as found:
        examples = _CHANNEL_EXAMPLES if str(found).endswith("channels") else _EXAMPLES
        example = examples.get(members(part)[0], examples["lesions"])
        if part == "artery_vein" and "#" in str(found):
            example = "'#ff0000=artery,#00ff00=vein'"
        graded = "" if codes.truth or part == "artery_vein" else f", or {codes.option} probability"
        raise InputError(
            f"{name}: unknown code for {part}: it holds {found}. "
            f"Say what they mean, as in {codes.option} {example}{graded}"
        ) from None
    if not codes.truth or part == "artery_vein":
        return layer
    brightest = layer.values.max()
    if np.isnan(brightest):
        raise InputError(f"{name}: a true mask cannot hold NaN")
    half = brightest // 2 if layer.values.dtype == np.uint8 else brightest / 2
    return Layer(layer.values > half, layer.ignored, layer.code)


def _simplest(pixels: np.ndarray) -> np.ndarray:
    """The array without transparency or repeated channels, and as uint8 if it holds small whole numbers."""
    if pixels.dtype == np.float16:
        pixels = pixels.astype(np.float32)
    elif pixels.dtype == bool:
        pixels = pixels.view(np.uint8) * np.uint8(255)
    if pixels.ndim == 3 and pixels.shape[2] == 4 and not is_softmax(pixels):
        colours, alpha = pixels[..., :3], pixels[..., 3]
        if alpha.min() == alpha.max() > 0:
            pixels = colours
        elif (
            pixels.dtype == np.uint8
            and alpha.any()
            and not (colours[alpha == 0] != colours[alpha == 0][:1]).any()
        ):
            shown = colours[alpha > 0]
            pixels = alpha if (shown == shown[0]).all() else colours * (alpha > 0)[..., None]
    if pixels.ndim == 3 and (pixels.shape[2] == 1 or (pixels.shape[2] == 3 and not has_colour(pixels))):
        pixels = pixels[..., 0]
    if pixels.dtype != np.uint8 and pixels.min() >= 0 and (high := pixels.max()) <= 255:
        if pixels.dtype.kind == "f":
            whole = high > 1 and np.array_equal(pixels, np.rint(pixels))
        else:  # many values in 16 bits are a faint probability
            whole = pixels.dtype != np.uint16 or high == 255 or len(levels_of(pixels)) <= FEW
        pixels = pixels.astype(np.uint8) if whole else pixels
    return np.ascontiguousarray(pixels)


def _declared(pixels: np.ndarray, part: str, name: str, codes: Codes) -> Layer | None:
    """The layer by the first of the user's codes, or else by the folder's, that fits the array."""
    own = [code for code in codes.declared if code.covers(part)]
    if not own and codes.usual is None:
        return None
    count = pixels.shape[2] if pixels.ndim == 3 else 0
    for code in own:
        if code.channels and max(code.channels)[0] < count:
            return Layer(from_channels(_planes(pixels, name), code, part), code=code)
    if count and (count != 3 or pixels.dtype != np.uint8):
        return None
    values = packed(pixels) if count else pixels
    levels = levels_of(values)
    plain = set(levels) <= {0, 255} or set(levels) <= {0, 1}
    # A code of arteries and veins says nothing of a plain mask of the vessels.
    direct = [code for code in own if members(part)[0] in code.classes]
    for code in [*(direct if plain else own), *filter(None, [codes.usual])]:
        if code.ranges and all(map(code.meaning, levels)):
            return _coded(values, levels, code, part)
    if not plain and any(code.ranges for code in direct):
        raise _Untold(f"{levels_text(levels)}, which are not all declared")
    return None


def _coded(values: np.ndarray, levels: list, code: MaskCode, part: str) -> Layer:
    layer = np.zeros(values.shape, np.uint8)
    for low, high, name in code.ranges:
        if name in members(part):
            layer[(values >= low) & (values <= high)] = VESSEL_LABELS[name] if part == "artery_vein" else 255
    ignored = [level for level in levels if code.meaning(level) == IGNORE]
    return Layer(layer, np.isin(values, ignored) if ignored else None, code)


def _told(pixels: np.ndarray, part: str, name: str, codes: Codes, lossy: bool) -> Layer:
    if pixels.ndim == 2 and part == "artery_vein":
        if not set(levels := levels_of(pixels)) <= set(range(CROSSING + 1)):
            raise _Untold(levels_text(levels))
        return Layer(pixels.astype(np.uint8, copy=False))
    if pixels.ndim == 2:
        return _grey(pixels, part, name, codes, lossy)
    if pixels.shape[2] == 3 and (layer := _coloured(pixels, part, name, codes, lossy)):
        return layer
    planes = _planes(pixels, name)
    if (code := channel_code(planes, part)) is None:
        raise _Untold(f"{pixels.shape[2]} channels")
    return Layer(from_channels(planes, code, part), code=code)


def _planes(pixels: np.ndarray, name: str) -> np.ndarray:
    planes = as_probability(pixels.reshape(len(pixels), -1), name).reshape(pixels.shape)
    return planes / np.float32(255) if planes.dtype == np.uint8 else planes


def _coloured(pixels: np.ndarray, part: str, name: str, codes: Codes, lossy: bool) -> Layer | None:
    """The layer of three channels that are colours; None if they are classes."""
    softmax = is_softmax(pixels)
    if part == "artery_vein":
        if softmax:
            return None
        labels = _vessel_labels(pixels, name, lossy)
        arteries, veins, crossings = (np.count_nonzero(labels == label) for label in VESSEL_LABELS.values())
        if not (arteries and veins) and crossings > _CROSSED_SHARE * (arteries + veins):
            raise _Untold(
                levels_text(levels_of(packed(pixels))) if pixels.dtype == np.uint8 else "3 channels"
            )
        return Layer(labels)
    used = [channel for channel in range(3) if pixels[..., channel].any()]
    shaded = len(used) == 1 and (pixels.dtype != np.uint8 or len(levels_of(packed(pixels))) > 2)
    if shaded or (lossy and part not in ("disc", "cup")):
        return _grey(np.maximum.reduce([pixels[..., channel] for channel in used]), part, name, codes, lossy)
    if pixels.dtype != np.uint8:
        return None
    values = packed(cv2.threshold(pixels, 127, 255, cv2.THRESH_BINARY)[1] if lossy else pixels)
    levels = levels_of(values)
    if len(levels) <= 2:
        corners = values[[0, 0, -1, -1], [0, -1, 0, -1]].tolist()
        outside = max(levels, key=lambda level: (level == shapes.COLOURED, corners.count(level)))
        return Layer((values != outside).view(np.uint8) * np.uint8(255))
    if len(levels) == 3 and part in ("disc", "cup") and (code := shapes.disc_code(values, levels)):
        return _coded(values, levels, code, part)
    if softmax or (len(used) == 2 and len(levels) > FEW and part in ("disc", "cup")):
        return None
    if "vessels" in members(part):
        return Layer(cv2.compare(_vessel_labels(pixels, name, lossy), 0, cv2.CMP_GT))
    raise _Untold(levels_text(levels))


def _vessel_labels(pixels: np.ndarray, name: str, lossy: bool) -> np.ndarray:
    try:
        return as_labels(pixels, name, blended=lossy)
    except InputError:
        if pixels.dtype != np.uint8:
            raise _Untold("3 channels") from None
        levels = levels_of(packed(pixels))
        raise _Untold(
            levels_text(levels) + (", as a photograph does" if len(levels) > 4096 else "")
        ) from None


def _deep(values: np.ndarray, part: str, name: str, codes: Codes) -> Layer:
    """The layer of floats, or of integers beyond 8 bits."""
    low, high = values.min(), values.max()
    if not codes.graded and (low < 0 or high > 255) and len(levels := levels_of(values[::2, ::2])) <= FEW:
        numbered = len(levels) > 2 and 1 <= levels[1] <= SMALL
        if (low < 0 or numbered) and all(float(level).is_integer() for level in levels):
            raise _Untold(levels_text(levels_of(values)))  # classes, and one such as -1 or 65535 to ignore
    values = as_probability(values, name)
    if values.dtype == np.uint8:
        return _grey(values, part, name, codes, lossy=False)
    if codes.graded or np.isnan(high) or not (codes.truth or part in ("disc", "cup")):
        return Layer(values)
    grey = cv2.convertScaleAbs(values, alpha=255 / values.max() if codes.truth and high else 255)
    # A predicted 0.5 is a probability, but 128/255 is a grey that was scaled.
    is_code = codes.truth or (levels_of(grey) in _DISC_LEVELS and np.allclose(grey / 255, values, 0, 1e-6))
    return _grey(grey, part, name, codes, lossy=False) if is_code else Layer(values)


def _grey(values: np.ndarray, part: str, name: str, codes: Codes, lossy: bool) -> Layer:
    is_disc = part in ("disc", "cup")
    if values.dtype != np.uint8:
        return _deep(values, part, name, codes)
    if codes.graded:  # as_probability would take a greatest value of 1 for a mask
        return Layer(values / np.float32(255) if values.max() == 1 else values)
    levels = levels_of(values)
    if is_disc and len(levels) > FEW and (snapped := shapes.three_greys(values)) is not None:
        values, levels, lossy = snapped, levels_of(snapped), False
    elif lossy:
        bright = cv2.compare(values, 127, cv2.CMP_GT)
        if cv2.countNonZero(cv2.inRange(values, *_MID_GREYS)) < _RINGING_SHARE * cv2.countNonZero(bright):
            values, levels = bright, levels_of(bright)
    if len(levels) <= 2:
        return _two_levels(values, levels, part, codes)
    if is_disc and levels in _DISC_LEVELS and (code := shapes.disc_code(values, levels)):
        return _coded(values, levels, code, part)
    if "vessels" in members(part) and levels[0] == 0 and levels[-1] <= CROSSING:
        return Layer(cv2.compare(values, 0, cv2.CMP_GT))
    if _holds_classes(values, levels, part, codes.truth):
        raise _Untold(levels_text(levels))
    return Layer(values)


def _two_levels(values: np.ndarray, levels: list, part: str, codes: Codes) -> Layer:
    """A mask, which may be dark on white, or a probability that is the same wherever it is not zero."""
    low, high, is_disc = levels[0], levels[-1], part in ("disc", "cup")
    if is_disc and high == 255 and low in (127, 128):  # REFUGE's code, without a cup
        return _coded(values, levels, MaskCode(((high, high, BACKGROUND), (low, low, "disc"))), part)
    if low == high:
        return Layer(values if high != 1 else values * np.uint8(255))
    if low == 1 and high == 255:
        raise _Untold(levels_text(levels))
    if not codes.truth and high > SMALL and (low or high < 255):
        return Layer(values)
    if is_disc:
        inverted = (shapes.border(values) == high).all()
    else:  # A poor algorithm may mark most of a picture, but no observer does.
        corners = values[[0, 0, -1, -1], [0, -1, 0, -1]]
        sparse = "vessels" in members(part) or part.startswith("lesions/")
        inverted = codes.truth and sparse and (corners == high).all() and np.median(values) == high
    if not inverted and (low, high) == (0, 255):
        return Layer(values)
    return Layer(cv2.compare(values, low if inverted else high, cv2.CMP_EQ))


def _holds_classes(values: np.ndarray, levels: list, part: str, truth: bool) -> bool:
    """Whether three or more greys, which are no known code, are classes and not shades of one thing."""
    few, high = len(levels) <= FEW, levels[-1]
    if few and levels[1] <= CROSSING and levels[-2] <= SMALL and high >= 250:  # classes, and one to ignore
        return True
    if truth:
        votes = part in ("disc", "cup") and len(levels) == 5 and high == 255  # four experts, as in Drishti-GS
        return len(levels) <= 4 or high <= SMALL or (not votes and shapes.has_patches(values, high))
    if levels[0] or not (few or high <= SMALL):
        return False
    if part in ("disc", "cup") and len(levels) == 3:
        return True
    if part.startswith("lesions/") and high > SMALL:  # each lesion may have a confidence of its own
        return len(levels) > 3 and np.ptp(np.diff(levels)) <= 2 and shapes.has_steps(values, levels)
    return levels[1] < 128 and shapes.has_steps(values, levels)
