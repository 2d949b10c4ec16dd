"""Small hand-drawn eyes with every kind of truth."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest

from fundusforge import Dataset, Landmarks, Sample, Truth, VesselGraph
from fundusforge.datasets.folders.writer import write_sample, write_tables
from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import ARTERY, VEIN

SHAPE = (160, 200)


@dataclass(frozen=True)
class Eyes(Dataset):
    samples: tuple

    @property
    def ids(self):
        return [sample.id for sample in self.samples]

    def sample(self, index):
        return self.samples[index]


def circle(centre, radius):
    y, x = np.ogrid[: SHAPE[0], : SHAPE[1]]
    return (x - centre[0]) ** 2 + (y - centre[1]) ** 2 <= radius**2


def draw_eye(index):
    disc, fovea = np.array([50.0 + index, 84.0]), np.array([120.0, 90.0 - index])
    forks = [(95, 45 + index), (95, 120)]
    ends = [(disc, forks[0]), (forks[0], (140, 28)), (forks[0], (150, 62))]
    ends += [(disc, forks[1]), (forks[1], (135, 135)), (forks[1], (160, 105))]
    widths, kinds = [5, 3, 3, 7, 5, 3], [ARTERY] * 3 + [VEIN] * 3
    graph = VesselGraph(
        np.concatenate([np.linspace(start, end, 40) for start, end in ends]).astype(np.float32),
        np.repeat(widths, 40).astype(np.float32),
        np.arange(0, 241, 40, dtype=np.int32),
        np.array([(0, 1), (1, 2), (1, 3), (4, 5), (5, 6), (5, 7)], np.int32),
        np.array(kinds, np.uint8),
    )
    fov, labels = circle((100, 80), 76), np.zeros(SHAPE, np.uint8)
    for line, width, kind in zip(ends, widths, kinds, strict=True):
        labels |= cv2.line(np.zeros(SHAPE, np.uint8), *np.int32(line).tolist(), kind, width - 1) * fov
    image = np.where(fov[..., None], np.uint8([190, 100, 50]), np.uint8(0))
    image[circle(disc, 12)], image[labels > 0] = (250, 220, 150), (130, 50, 30)
    arch = graph.points[:80].astype(float), graph.points[120:200].astype(float)
    edge = disc + np.array([(12, 0), (0, -12), (-12, 0), (0, 12)])
    points = np.vstack([disc, fovea, edge, arch[0][20:70:10], arch[1][20:70:10]])
    truth = Truth(
        fov=fov,
        vessels=labels > 0,
        artery_vein=labels,
        disc=circle(disc, 12),
        cup=circle(disc, 4 + index % 3),
        lesions={"haemorrhage": (circle((130, 75), 4) | circle((110, 100), 2)) & bool(index % 2)},
        graph=graph,
        bifurcations=morphometry.bifurcations(graph, fov),
        crossings=np.array([[disc[0], disc[1]]])[: index % 2],
        landmarks=Landmarks(points, np.arange(16) != 15, "left", 12.0, arch),
        measurements={"tortuosity": 1.1 + index / 100, "crae_um": 150.0 - index**2},
    )
    return Sample(f"eye_{index}", image, truth, 70.0, ("healthy", "diabetic")[index % 2])


@pytest.fixture(scope="session")
def eyes():
    return Eyes(tuple(map(draw_eye, range(8))))


@pytest.fixture(scope="session")
def eye(eyes):
    return eyes[1]


@pytest.fixture(scope="session")
def exported(eyes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout") / "exported"
    write_tables(folder, [write_sample(folder, sample) for sample in eyes])
    return folder
