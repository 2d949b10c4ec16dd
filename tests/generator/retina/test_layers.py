"""The kernels and formulas that the layers are built from, against slow and obvious versions."""

from itertools import combinations

import numpy as np
import pytest

from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.fields.strokes import draw_strokes
from fundusforge.generator.vessels.calibres import branch_deviation
from fundusforge.generator.vessels.crossings import find_crossings
from fundusforge.geometry.graph import VesselGraph


def test_noise_is_white_and_fixed_to_its_places():
    noise = white_noise(5, (2, 300, 300))
    assert abs(noise.mean()) < 0.01 and noise.std() == pytest.approx(1, abs=0.01)
    for other in (noise[::-1], np.roll(noise, 1, 1), np.roll(noise, 1, 2), white_noise(6, noise.shape)):
        assert abs(np.mean(noise * other)) < 0.015
    assert np.array_equal(white_noise(5, (2, 40, 50), -10, 20)[:, 10:], noise[:, :30, 20:70])


def test_smooth_noise_agrees_between_windows():
    whole, part = Window(2, 0, 0, (300, 300)), Window(2, 30, 50, (20, 20))
    assert whole.smooth_noise(1, 0.1).std() == pytest.approx(1, abs=0.06)
    assert np.allclose(whole.smooth_noise(1, 0.1)[30:50, 50:70], part.smooth_noise(1, 0.1), atol=1e-5)


@pytest.mark.parametrize("degrees", [0, 30, 100, 225])
def test_a_stroke_has_its_direction_and_its_ink(degrees):
    window, plane = Window(4, 50, 50, (1, 1)), np.zeros((1, 201, 201), np.float32)
    to_pixels = np.array([[100.0, 0, 100], [0, 100, 100], [0, 0, 1]])
    direction = np.full((1, 1), np.exp(1j * np.radians(degrees)))
    draw_strokes(plane, to_pixels, window, np.full((1, 1), 3.0), direction, (0.6, 0.02, 0), (1,), 0)
    assert plane.sum() == pytest.approx(3 * 2 * 60 * 2 / 3, rel=0.02)
    y, x = np.indices(plane.shape[1:])
    axis = np.linalg.eigh(np.cov(x.ravel(), y.ravel(), aweights=plane.ravel()))[1][:, 1]
    assert abs((axis @ (1, 1j) / direction[0, 0]).imag) < 0.2


def test_a_bent_stroke_keeps_its_ink_and_leaves_its_line():
    window, planes = Window(4, 50, 50, (1, 1)), np.zeros((2, 1, 201, 201), np.float32)
    to_pixels = np.array([[100.0, 0, 100], [0, 100, 100], [0, 0, 1]])
    for plane, bend in zip(planes, (0, 0.3), strict=True):
        draw_strokes(plane, to_pixels, window, np.ones((1, 1)), np.ones((1, 1)), (0.6, 0.02, bend), (1,), 0)
    straight, bent = (np.linalg.eigvalsh(np.cov(np.nonzero(plane[0])))[0] for plane in planes)
    assert planes[1].sum() == pytest.approx(planes[0].sum(), rel=1e-4)
    assert straight < 0.5 < bent


def test_branching_angles_of_the_model():
    assert np.degrees(2 * branch_deviation(1.0, 1.0)) == pytest.approx(74.9, abs=0.1)
    assert np.degrees(branch_deviation(0.01, 1.0)) == pytest.approx(90, abs=1)
    assert np.degrees(branch_deviation(1.0, 0.01)) == pytest.approx(0, abs=1)


def test_crossings_are_those_of_every_pair_of_pieces():
    walks = np.cumsum(np.random.default_rng(1).normal(size=(4, 30, 2)), axis=1).astype(np.float32)
    graph = VesselGraph(
        walks.reshape(-1, 2), np.ones(120), np.arange(5) * 30, np.arange(8).reshape(4, 2), np.ones(4)
    )
    expected = set()
    for i, j in combinations([index for index in range(120) if index % 30 < 29], 2):
        a, b, c, d = graph.points[[i, i + 1, j, j + 1]]
        shares = np.linalg.solve(np.column_stack([b - a, c - d]), c - a)
        if i // 30 != j // 30 and ((shares > 0) & (shares < 1)).all():
            expected.add((i, j))
    assert len(expected) > 5 and set(map(tuple, find_crossings(graph)[1].tolist())) == expected
