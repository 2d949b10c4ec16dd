from dataclasses import dataclass

import numpy as np
import pytest

from fundusforge import Dataset, Landmarks, Sample, Truth, VesselGraph
from fundusforge.datasets.hdf5.samples import to_arrays
from fundusforge.datasets.types import Lesion


@dataclass(frozen=True)
class Toys(Dataset):
    """Small samples of arbitrary content with every kind of truth. Their values use no random generator."""

    n: int = 4
    seed: str = "271828182845904523536028747135266249775"
    shape: tuple[int, int] = (30, 44)
    fails_at: int | None = None
    graded: bool = False

    @property
    def ids(self):
        return [f"toy-{index}" for index in range(self.n)]

    @property
    def description(self):
        return {"seed": self.seed}

    def sample(self, index):
        if index == self.fails_at:
            raise KeyboardInterrupt
        y, x = np.indices(self.shape)
        pattern = x * x + 7 * y + index + int(self.seed[-2:])
        vessels = pattern % 5 == 0
        points = np.array([[2, 3], [9, 4], [9, 4], [20, 9], [9, 4], [14, 22]], np.float32) + index
        nodes = np.int32([[0, 1], [1, 2], [1, 3]])
        marks = np.column_stack([np.arange(16) * 2.5, np.arange(16) + 3.0])
        truth = Truth(
            fov=x > 0,
            vessels=vessels,
            coverage=(vessels * 200).astype(np.uint8),
            artery_vein=(vessels * (1 + y % 3)).astype(np.uint8),
            second_observer=pattern % 4 == 0,
            disc=np.hypot(x - 10, y - 12) < 7,
            cup=np.hypot(x - 10, y - 12) < 3,
            lesions={"drusen": np.hypot(x - 30, y - 20) < 2, "haemorrhage": x < 0},
            lesion_records=(Lesion("drusen", 30.0, 20.0, 9.0, "hard"),),
            graph=VesselGraph(points, points[:, 1] / 4, np.int32([0, 2, 4, 6]), nodes, np.uint8([1, 1, 1])),
            widths=np.array([[5.0, 3.5, 1.25]]),
            bifurcations=np.array([[9.0, 4.0, 50.0]]),
            crossings=np.empty((0, 2)),
            landmarks=Landmarks(marks, np.arange(16) < 15, "left", 7.0, (marks[6:11], marks[11:])),
            measurements={"avr": 0.5 + index / 8, "crae_um": float("nan")},
            grades={"dr_grade": 2.0, "glaucoma": 0.0} if self.graded else {},
        )
        image = (pattern[..., None] * [1, 2, 3]).astype(np.uint8)
        return Sample(self.ids[index], image, truth, 24.5, "santé", {"disc.size_mm": 1.75, "eye": "left"})


@pytest.fixture
def toys():
    return Toys


@pytest.fixture
def assert_same():
    """Assert that two datasets have the same IDs and, bit for bit, the same content."""

    def content(sample):
        return {name: (array.shape, array.tobytes()) for name, array in to_arrays(sample).items()}

    def check(first, second):
        assert list(first.ids) == list(second.ids)
        for one, other in zip(first, second, strict=True):
            assert content(one) == content(other)

    return check
