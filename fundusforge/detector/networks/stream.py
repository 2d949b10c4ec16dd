"""Samples as the arrays that a PyTorch ``DataLoader`` batches."""

from dataclasses import dataclass

import numpy as np

from fundusforge.datasets.types import Dataset
from fundusforge.geometry.graph import ARTERY, VEIN


@dataclass(frozen=True)
class TrainingStream:
    """A map-style dataset for ``torch.utils.data.DataLoader``, which itself needs no PyTorch.

    Over `phantoms`, each item is drawn when it is asked for, and depends on its index alone. So workers
    never repeat each other, under fork or spawn, and the batches do not depend on how many there are.

    An item holds ``image``, (3, H, W) float32 from 0 to 1, and whichever of these the sample has: ``fov``,
    ``vessels``, ``arteries``, ``veins``, ``disc`` and ``cup``, (1, H, W) float32; ``landmarks``, (16, 2)
    float32; and ``visible``, (16,) bool.
    """

    samples: Dataset

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        sample = self.samples[int(index)]
        truth = sample.truth
        masks = {"fov": truth.fov, "vessels": truth.vessels, "disc": truth.disc, "cup": truth.cup}
        if truth.artery_vein is not None:
            masks |= {"arteries": truth.artery_vein & ARTERY > 0, "veins": truth.artery_vein & VEIN > 0}
        item = {name: mask[None].astype(np.float32) for name, mask in masks.items() if mask is not None}
        if truth.landmarks is not None:
            item |= {
                "landmarks": truth.landmarks.points.astype(np.float32),
                "visible": truth.landmarks.visible,
            }
        return {"image": np.ascontiguousarray(sample.image.transpose(2, 0, 1)) / np.float32(255), **item}
