"""Painting all of a scene's lesions, with a mask for each kind and a record of each lesion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.datasets.types import Lesion
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.spot_painting import REACH, paint_spots
from fundusforge.generator.lesions.spots import Spots
from fundusforge.generator.scene import Scene

_DISC_EDGE_MM = 0.045  # our own choice: half the width over which a lesion fades at the disc's outline


@dataclass(frozen=True)
class LesionPainter:
    """Paints a scene's lesions in two passes, and gathers their labels.

    A record's place is the centroid of its pixels. Pixels that two of a kind share are the first one's.
    """

    scene: Scene
    view: View
    _masks: dict[str, np.ndarray] = field(default_factory=dict)
    _records: list[Lesion] = field(default_factory=list)

    def paint_behind(self, canvas: np.ndarray, disc: np.ndarray) -> None:
        """The lesions that lie under the vessels. They leave the disc, whose mask is given, as it is."""
        behind = [spots for spots in self.scene.lesions if not spots.form.in_front]
        if not behind:
            return
        outline = self.scene.disc
        reach_mm = np.hypot(*outline.outline(np.linspace(0, 2 * np.pi, 24)).T).max() + _DISC_EDGE_MM
        painted = [spots.grains.T for spots in behind if spots.contrasts.any()]
        if not any((abs(at) < reach_mm + REACH * np.maximum(abs(a), b.real)).any() for at, a, b in painted):
            return self._paint(canvas, behind, disc)
        (rows, columns), x, y = self.view.patch(0j, reach_mm)
        patch, before = canvas[:, rows, columns], canvas[:, rows, columns].copy()
        self._paint(canvas, behind, disc)
        changed = (patch != before).any(axis=0)
        depth_mm = (1 - outline.rho(x[changed], y[changed])) * outline.radius_mm
        kept = np.clip(0.5 + depth_mm / (2 * _DISC_EDGE_MM), 0, 1)
        patch[:, changed] += kept * (before[:, changed] - patch[:, changed])

    def paint_in_front(self, canvas: np.ndarray) -> None:
        """The lesions that lie over the vessels and the disc."""
        if in_front := [spots for spots in self.scene.lesions if spots.form.in_front]:
            self._paint(canvas, in_front, np.zeros(self.view.shape, bool))

    def labels(self) -> dict[str, object]:
        """The fields of Truth: a mask of every kind, and the lesions that have pixels in them."""
        masks = {kind: self._masks.get(kind, _no_lesion(self.view.shape)) for kind in LESION_KINDS}
        return {"lesions": masks, "lesion_records": tuple(self._records)}

    def _paint(self, canvas: np.ndarray, lesions: Sequence[Spots], barred: np.ndarray) -> None:
        for spots in lesions:
            kind, name = spots.form.kind, spots.form.name
            if kind not in self._masks:
                self._masks[kind] = np.zeros(self.view.shape, bool)
            retina = _colours_at(self.scene.colours, spots.places)
            sums = paint_spots(canvas, self._masks[kind], barred, spots, retina, self.view).tolist()
            self._records.extend(Lesion(kind, x / area, y / area, area, name) for area, x, y in sums if area)


def _colours_at(colours: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(N, 3) from the nearest nodes of the coarsest lattice."""
    columns, rows = np.rint(Window().to_nodes(np.column_stack([places.real, places.imag]))).astype(np.intp).T
    return colours.reshape(3, -1).T[np.ravel_multi_index((rows, columns), colours.shape[1:], mode="clip")]


@lru_cache(maxsize=4)
def _no_lesion(shape: tuple[int, int]) -> np.ndarray:
    """One read-only mask for every absent kind, so that they cost neither time nor memory."""
    mask = np.zeros(shape, bool)
    mask.flags.writeable = False
    return mask
