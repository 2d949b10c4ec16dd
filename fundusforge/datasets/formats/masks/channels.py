"""Masks with a channel for each class: a softmax axis, or maps side by side."""

import numpy as np

from fundusforge.datasets.formats.masks.codes import BACKGROUND, VESSEL_LABELS, MaskCode, members
from fundusforge.datasets.formats.masks.levels import border
from fundusforge.geometry.graph import CROSSING

_ROUNDING = 0.02  # by which the channels of a softmax may miss a sum of one
_BACKGROUND_SHARE = 0.6  # of what a tool has not blanked, at least
_SAMPLED = 256  # rows and columns that are looked at, at least


def is_softmax(pixels: np.ndarray) -> bool:
    """Whether the channels add up to one, except where a tool has blanked them all."""
    sample = np.nan_to_num(_sample(pixels), posinf=0, neginf=0).astype(float)
    sums, totals = sample.sum(axis=2), sample.sum(axis=(0, 1))
    whole = 255 if pixels.dtype == np.uint8 and sums.max() > 1 else 65535 if sums.max() > 2**15 else 1
    full = np.abs(sums / whole - 1) <= _ROUNDING
    # Red, green and blue on black add up to one as well, but none of them is the background of the others.
    blanked = full.mean() > 0.25 and totals.max() > _BACKGROUND_SHARE * totals.sum()
    return bool((full | (blanked & (sums == 0))).mean() >= 1 - _ROUNDING)


def channel_code(planes: np.ndarray, part: str) -> MaskCode | None:
    """What the channels of (H, W, C) probabilities mean, if that can be told."""
    sample, count = np.nan_to_num(_sample(planes), posinf=0, neginf=0), planes.shape[2]
    cover = border(sample).mean(axis=0) + sample.mean(axis=(0, 1))
    outside = [int(cover.argmax())] if is_softmax(planes) else np.flatnonzero(cover > 1).tolist()
    others = [channel for channel in range(count) if channel not in outside]
    if len(outside) > 1 or not others:
        return None
    if len(others) == 3 and part in ("disc", "cup"):  # a colour picture with a channel to spare
        others = [channel for channel in others if planes[..., channel].any()]
    if len(others) == 1 and part != "artery_vein" and not (part == "cup" and count > 2):
        names = [members(part)[0]]
    elif len(others) == 2 and part in ("disc", "cup"):
        names = ["cup", "disc"] if _is_inner(*(sample[..., c] >= 0.5 for c in others)) else ["disc", "cup"]
    elif len(others) == 2 and part == "artery_vein" and outside in ([], [0], [2]):
        names = ["artery", "vein"]
    elif len(others) <= 3 and "vessels" in members(part):
        names = ["vessels"] * len(others)
    else:
        return None
    return MaskCode(
        channels=(*zip(others, names, strict=True), *((channel, BACKGROUND) for channel in outside))
    )


def from_channels(planes: np.ndarray, code: MaskCode, part: str) -> np.ndarray:
    """One layer of (H, W, C) probabilities. Classes that exclude each other add up."""
    own = [(channel, name) for channel, name in code.channels if name in members(part)]
    chosen = [planes[..., channel] for channel, _ in own]
    total = sum(chosen[1:], chosen[0])
    exclusive = not (total > 1 + _ROUNDING).any()
    if part != "artery_vein":
        return np.minimum(total, 1) if exclusive else np.maximum.reduce(chosen)
    labels, best = np.zeros(total.shape, np.uint8), np.float32(0.499)
    if is_softmax(planes):  # the likeliest class wins
        rest = [planes[..., c] for c in range(planes.shape[2]) if c not in dict(own)]
        best = np.sum(rest, axis=0)
    for plane, (_, name) in zip(chosen, own, strict=True):
        labels[plane > best] = VESSEL_LABELS[name]
        best = np.maximum(best, plane)
    if not exclusive:
        labels[sum(plane >= 0.5 for plane in chosen) > 1] = CROSSING
    return labels


def _sample(pixels: np.ndarray) -> np.ndarray:
    step = max(min(pixels.shape[:2]) // _SAMPLED, 1)
    return pixels[::step, ::step]


def _is_inner(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the first of two masks is the less spread out, as a cup is beside its disc or rim."""
    spreads = [np.argwhere(mask).var(axis=0).sum() if mask.any() else -1 for mask in (first, second)]
    return spreads[0] < spreads[1]
