"""Painting all of a scene's lesions, with a mask for each kind and a record of each lesion."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.datasets.types import Lesion
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.atrophy import paint_atrophy
from fundusforge.generator.lesions.placing import nearest_nodes
from fundusforge.generator.lesions.spot_painting import paint_spots
from fundusforge.generator.scene import Scene

_ATROPHY = "peripapillary_atrophy"


def paint_lesions(
    canvas: np.ndarray, scene: Scene, view: View
) -> tuple[dict[str, np.ndarray], tuple[Lesion, ...]]:
    """Paint on a (3, H, W) canvas. Returns a mask of every kind, and the lesions that have pixels in them.

    A record's place is the centroid of its pixels. Pixels that two of a kind share are the first one's.
    """
    masks: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(view.shape, bool))
    records = []
    if scene.drawn["lesions.atrophy_mm"]:
        masks[_ATROPHY] = paint_atrophy(canvas, scene, view)
        rows, columns = np.divmod(np.flatnonzero(masks[_ATROPHY]), view.shape[1])
        records += _records(_ATROPHY, "", np.array([[len(rows), columns.sum(), rows.sum()]], float))
    for spots in scene.lesions:
        retina = scene.colours[:, *nearest_nodes(Window(), spots.places)].T
        records += _records(
            spots.kind, spots.form, paint_spots(canvas, masks[spots.kind], spots, retina, view)
        )
    return {kind: masks.get(kind, _no_lesion(view.shape)) for kind in LESION_KINDS}, tuple(records)


def _records(kind: str, form: str, sums: np.ndarray) -> list[Lesion]:
    return [Lesion(kind, x / area, y / area, area, form) for area, x, y in sums.tolist() if area]


@lru_cache(maxsize=4)
def _no_lesion(shape: tuple[int, int]) -> np.ndarray:
    """One read-only mask for every absent kind, so that they cost neither time nor memory."""
    mask = np.zeros(shape, bool)
    mask.flags.writeable = False
    return mask
