import cv2
import numpy as np
import pytest

from fundusforge.geometry.skeleton import (
    inscribed_radii,
    neighbour_counts,
    pixel_branches,
    thin,
    vessel_branches,
)


def drawn(*lines, width=7):
    mask = np.zeros((120, 160), np.uint8)
    for start, end in lines:
        cv2.line(mask, start, end, 1, width)
    return mask > 0


def branches_of(mask):
    return vessel_branches(thin(mask), inscribed_radii(mask))


def test_a_bar_thins_to_its_middle_row():
    mask = np.zeros((21, 60), bool)
    mask[7:14, 5:55] = True
    assert np.argwhere(thin(mask)[:, 15:45])[:, 0].tolist() == [10] * 30
    assert inscribed_radii(mask)[10, 30] == pytest.approx(4)


def test_a_line_that_leaves_the_picture_has_one_tip():
    skeleton = np.zeros((9, 12), bool)
    skeleton[4, :8] = True
    assert np.argwhere(neighbour_counts(skeleton) == 1).tolist() == [[4, 7]]


@pytest.mark.parametrize("seed", range(5))
def test_branches_step_from_neighbour_to_neighbour_over_the_whole_skeleton(seed):
    ends = np.random.default_rng(seed).integers(0, 120, (6, 2, 2)).tolist()
    skeleton = thin(drawn(*ends, width=3))
    covered = np.zeros_like(skeleton)
    for branch in pixel_branches(skeleton):
        assert (np.abs(np.diff(branch.pixels, axis=0)).max(axis=1) == 1).all()
        covered[branch.pixels[:, 1], branch.pixels[:, 0]] = True
    assert np.array_equal(covered, skeleton)


def test_a_fork_has_three_branches_at_one_node():
    branches = branches_of(drawn(((10, 60), (80, 60)), ((80, 60), (150, 20)), ((80, 60), (150, 100))))
    assert len(branches) == 3
    assert len(set.intersection(*({branch.first, branch.last} for branch in branches))) == 1


@pytest.mark.parametrize("other", [((80, 5), (80, 115)), ((20, 10), (140, 110)), ((15, 22), (145, 98))])
def test_a_crossing_is_two_vessels_and_no_node(other):
    branches = branches_of(drawn(((10, 60), (150, 60)), other))
    assert len(branches) == 2
    assert sorted(np.ptp(branch.pixels[:, 1]) > 50 for branch in branches) == [False, True]


def test_a_bump_on_the_outline_is_no_branch():
    mask = drawn(((10, 60), (150, 60)), width=15)
    mask[49:54, 78:83] = True
    assert len(pixel_branches(thin(mask))) == 3
    assert len(branches_of(mask)) == 1
