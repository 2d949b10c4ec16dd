import numpy as np
import pytest

from fundusforge.detector.paper.atlas import CELL_PX, SIDE, Atlas, build_atlas
from fundusforge.detector.paper.centrelines import Centrelines


def test_misfit_matches_a_slow_sum_even_beyond_the_atlas():
    rng = np.random.default_rng(0)
    atlas = Atlas(*(rng.uniform(0, high, (SIDE, SIDE)).astype(np.float32) for high in (6, np.pi)))
    planes = rng.uniform(-100, 700, (2, 300)).astype(np.float32)
    thicknesses, orientations = (rng.uniform(0, high, 300).astype(np.float32) for high in (6, np.pi))
    x, y = np.clip((planes + 0.5) // CELL_PX, 0, SIDE - 1).astype(int)
    turns = np.abs(np.angle(np.exp(2j * (orientations - atlas.orientation[y, x])))) / 2
    expected = np.abs(thicknesses - atlas.thickness[y, x]).sum(), thicknesses @ turns
    assert atlas.misfit(planes.T, thicknesses, orientations) == pytest.approx(expected, rel=1e-4)


def test_holes_are_filled_and_orientations_average_across_zero():
    points = np.repeat([[100.0, 300], [500, 300]], 121, axis=0)
    orientations = np.concatenate([np.resize([0.1, np.pi - 0.1], 121), np.full(121, 1.0)])
    atlas = build_atlas(Centrelines(points, orientations, np.repeat([2.0, 5.0], 121), np.ones(242)))
    assert atlas.thickness[0, [0, -1]] == pytest.approx([2, 5])
    assert np.sin(atlas.orientation[0, [0, -1]]) == pytest.approx([0, np.sin(1)], abs=0.01)
