"""Samples as the arrays that a PyTorch ``DataLoader`` batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.types import Dataset
from fundusforge.detector.networks.specification import LESION_KINDS
from fundusforge.geometry.graph import ARTERY, VEIN


@dataclass(frozen=True)
class TrainingStream:
    """A map-style dataset for ``torch.utils.data.DataLoader``, which itself needs no PyTorch.

    Over `phantoms`, each item is drawn when it is asked for, and depends on its index alone. So workers
    never repeat each other, under fork or spawn, and the batches do not depend on how many there are.

    An item holds ``id``; ``image``, (3, H, W) float32 from 0 to 1; ``grades``, a float32 for each column of
    grades.csv, NaN where unknown; and whichever of these the sample has: ``fov``, ``vessels``, ``arteries``,
    ``veins``, ``disc`` and ``cup``, (1, H, W) float32; ``lesions``, such a mask by kind; ``landmarks``,
    (16, 2) float32; and ``visible``, (16,) bool.

    Parameters
    ----------
    samples
        Phantoms, or any other dataset.
    lesion_kinds
        The kinds whose masks are wanted. By default microaneurysms, haemorrhages, exudates and drusen.

    Examples
    --------
    >>> item = fundusforge.TrainingStream(fundusforge.phantoms(9, seed=0, camera="200x160"))[3]
    >>> item["image"].shape, item["lesions"]["haemorrhage"].shape, float(item["grades"]["dr_grade"])
    ((3, 160, 200), (1, 160, 200), 0.0)
    """

    samples: Dataset
    lesion_kinds: Sequence[str] = LESION_KINDS

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = self.samples[int(index)]
        truth = sample.truth
        masks = {"fov": truth.fov, "vessels": truth.vessels, "disc": truth.disc, "cup": truth.cup}
        if truth.artery_vein is not None:
            masks |= {"arteries": truth.artery_vein & ARTERY > 0, "veins": truth.artery_vein & VEIN > 0}
        item: dict[str, Any] = _planes(masks) | {
            "id": sample.id,
            "lesions": _planes({kind: truth.lesions.get(kind) for kind in self.lesion_kinds}),
            "grades": {column: np.float32(truth.grades.get(column, np.nan)) for column in GRADE_LEVELS},
        }
        if truth.landmarks is not None:
            item |= {
                "landmarks": truth.landmarks.points.astype(np.float32),
                "visible": truth.landmarks.visible,
            }
        return {"image": np.ascontiguousarray(sample.image.transpose(2, 0, 1)) / np.float32(255), **item}


def _planes(masks: dict[str, np.ndarray | None]) -> dict[str, Any]:
    return {name: mask[None].astype(np.float32) for name, mask in masks.items() if mask is not None}
