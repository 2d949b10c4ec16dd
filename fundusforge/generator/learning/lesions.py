"""Measuring the lesions of photographs that have masks, real or not, so that the two can be compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from fundusforge.datasets.types import Sample
from fundusforge.errors import InputError

# Our own choices.
_SURROUND_UM = (28, 83)  # the retina that a lesion is compared with lies this far from its edge
_DARKEST_RED = 20  # grey levels; what is darker is outside the field of view
_CLUSTER_LINK_UM = 500  # lesions closer than this are of one cluster


def measure_lesions(
    samples: Iterable[Sample], um_per_px: float | None = None
) -> dict[str, dict[str, list[float]]]:
    """By kind and measure, every value. A lesion is a connected piece of a mask.

    The measures are ``count`` (in a photograph), ``diameter_um`` (of a circle of equal area), ``contrast``
    (of green against the retina round it, unsigned), ``roughness`` (perimeter squared over 4 pi times the
    area) and ``cluster`` (the number of lesions in one). ``um_per_px`` stands in where a sample has no scale.
    """
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    photographs = 0
    for sample in samples:
        photographs += 1
        scale = sample.um_per_px or um_per_px
        if not scale or not sample.truth.lesions:
            raise InputError(f"{sample.id} needs a scale and masks of lesions")
        masks = [mask for mask in sample.truth.lesions.values() if mask.any()]
        for kind, mask in sample.truth.lesions.items():
            rows = np.array(list(_pieces(sample.image, mask, masks, scale))).reshape(-1, 5)
            found[kind]["count"].append(len(rows))
            for name, values in zip(("diameter_um", "contrast", "roughness"), rows.T[2:], strict=True):
                found[kind][name] += values[np.isfinite(values)].tolist()
            clusters = (
                fcluster(linkage(rows[:, :2]), _CLUSTER_LINK_UM, "distance")
                if len(rows) > 1
                else [1] * len(rows)
            )
            found[kind]["cluster"] += np.bincount(np.array(clusters, int))[1:].tolist()
    for measures in found.values():  # a database leaves out the mask of a kind that an eye lacks
        measures["count"] += [0] * (photographs - len(measures["count"]))
    return {kind: dict(measures) for kind, measures in found.items()}


def _pieces(
    image: np.ndarray, mask: np.ndarray, masks: list[np.ndarray], um_per_px: float
) -> Iterator[tuple[float, ...]]:
    """Each piece's x, y and diameter in um, its contrast and its roughness."""
    near, far = (um / um_per_px for um in _SURROUND_UM)
    for contour in cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        (x, y, width, height), pad = cv2.boundingRect(contour), int(far) + 1
        left, top = max(x - pad, 0), max(y - pad, 0)
        box = np.s_[top : y + height + pad, left : x + width + pad]
        filled = cv2.drawContours(
            np.zeros(mask[box].shape, np.uint8), [contour], 0, 1, -1, offset=(-left, -top)
        )
        own, (red, green, _) = (filled > 0) & mask[box], image[box].transpose(2, 0, 1)
        away = cv2.distanceTransform((~own).view(np.uint8), cv2.DIST_L2, 3)
        surround = (
            (away > near) & (away < far) & (red > _DARKEST_RED) & ~np.any([m[box] for m in masks], axis=0)
        )
        retina = max(float(np.median(green[surround])), 1) if surround.any() else np.nan
        (rows, columns), perimeter = (
            np.nonzero(own),
            cv2.arcLength(contour, True) + np.pi,
        )  # at the pixels' edges
        lengths = um_per_px * np.array(
            [left + columns.mean(), top + rows.mean(), 2 * np.sqrt(len(rows) / np.pi)]
        )
        yield *lengths, abs(green[own].mean() / retina - 1), perimeter**2 / (4 * np.pi * len(rows))
