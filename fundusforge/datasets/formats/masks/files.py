"""Mask files, each read only when it is needed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from fundusforge.datasets.formats.masks.codes import Codes
from fundusforge.datasets.formats.masks.decoding import Layer, decode
from fundusforge.datasets.formats.masks.levels import FEW, SMALL, levels_of, levels_text, packed
from fundusforge.datasets.formats.pictures import is_jpeg, read_pixels
from fundusforge.datasets.formats.pixel_codes import Colour, as_labels, as_probability, has_colour
from fundusforge.errors import InputError

# A vessel tree is a thin shape that spans much of the picture; no disc or lesion does.
_TREE_SPAN, _TREE_RADIUS = 0.25, 0.04
_SURVEYED = 3  # files of a folder


@dataclass(frozen=True)
class MaskFile:
    """A mask's file. With ``colours`` it is a label map in those; ``blended`` allows mixtures of them."""

    path: Path
    codes: Codes = field(default_factory=Codes)
    colours: Mapping[Colour, int] | None = None
    blended: bool = False

    def read(self, part: str) -> Layer:
        """One of the layers that it holds."""
        pixels, name, lossy = read_pixels(self.path), str(self.path), is_jpeg(self.path)
        if part == "coverage":
            return Layer(as_probability(pixels, name))
        if self.colours is None:
            return decode(pixels, part, name, self.codes, lossy=lossy)
        labels = as_labels(pixels, name, self.colours, blended=self.blended or lossy)
        return Layer(labels if part == "artery_vein" else labels * np.uint8(255))


def surveyed(paths: Sequence[Path], part: str, codes: Codes) -> Codes:
    """``codes``, with what the fullest files of a folder tell of the others.

    A map of 0 and 1 may be a cup, or a disc without one; and it may be a lesion, or a faint probability.
    """
    if part not in ("disc", "cup") and (codes.truth or not part.startswith("lesions/") or len(paths) < 2):
        return codes
    for path in _fullest(paths):
        with suppress(InputError):
            layer = MaskFile(path, codes).read(part)
            if part.startswith("lesions/"):
                levels = levels_of(layer.values) if layer.values.dtype == np.uint8 else [0]
                return replace(codes, graded=codes.graded or (len(levels) > FEW and levels[-1] > SMALL))
            if layer.code and {"disc", "cup"} <= layer.code.classes:
                return replace(codes, usual=layer.code)
    return codes


def evident_parts(paths: Sequence[Path], codes: Codes) -> list[str]:
    """The layers that some masks plainly hold: a declared code's, vessels, or a disc with its cup."""
    for path in _fullest(paths):
        for code in codes.declared:
            own = replace(codes, declared=(code,))
            with suppress(InputError):
                if own.parts and MaskFile(path, own).read(own.parts[0]).code == code:
                    return own.parts
    for path in _fullest(paths):
        for part in ("vessels", "artery_vein"):
            with suppress(InputError):
                if not is_tree(MaskFile(path, replace(codes, truth=True)).read(part).values > 0):
                    break
                with suppress(InputError):
                    if MaskFile(path, codes).read("artery_vein").values.max() > 1:
                        return ["artery_vein", "vessels"]
                return ["vessels"]
    return ["disc", "cup"] if surveyed(paths, "disc", codes).usual else []


def values_found(paths: Sequence[Path]) -> tuple[str, bool]:
    """A clause on what the fullest of some masks holds, and whether that is several classes."""
    with suppress(InputError):
        pixels = read_pixels(path := _fullest(paths)[0])
        coloured = has_colour(pixels) and pixels.dtype == np.uint8 and pixels.shape[2] <= 4
        values = packed(pixels[..., :3]) if coloured else pixels.reshape(len(pixels), -1)
        levels = levels_of(values)
        return f" ({path.name} holds {levels_text(levels)})", 2 < len(levels) <= FEW
    return "", False


def _fullest(paths: Sequence[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: -path.stat().st_size if path.exists() else 0)[:_SURVEYED]


def is_tree(mask: np.ndarray) -> bool:
    """Whether a bool mask, or its negative, looks like vessels."""
    mask = ~mask if 2 * np.count_nonzero(mask) > mask.size else mask
    if cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_C, 3).max() > max(
        _TREE_RADIUS * min(mask.shape), 4
    ):
        return False
    _, _, width, height, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:].T
    return bool((np.maximum(width, height) >= _TREE_SPAN * min(mask.shape)).any())
