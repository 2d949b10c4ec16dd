from itertools import product

import cv2
import numpy as np
import pytest

from fundusforge.detector.networks.kinds import _least_cut, tree_kinds
from fundusforge.detector.networks.runtime import Maps
from fundusforge.geometry.graph import ARTERY, VEIN


def test_a_doubtful_stretch_follows_its_vessel_and_a_crossing_vessel_keeps_its_kind():
    artery, vein = np.zeros((2, 200, 300), np.uint8)
    cv2.line(artery, (10, 100), (290, 100), 1, 5)
    cv2.line(vein, (150, 10), (170, 190), 1, 5)
    arterial = np.where(vein, np.float32(-4), np.float32(4))
    arterial[90:110, 40:90] = -1
    maps = Maps(None, np.stack([(artery | vein) * np.float32(10) - 5, arterial, -arterial]))
    kinds = tree_kinds(maps, np.array([-99, -99]), 40)
    assert (kinds[artery > vein] == ARTERY).all() and (kinds[vein > 0] == VEIN).all()


def test_the_paler_of_two_neighbours_is_the_artery_though_the_network_leans_to_vein_for_both():
    logits = np.zeros((3, 200, 300), np.float32)
    logits[0], logits[2, :100], logits[2, 100:] = -5, 1, 7
    logits[0, 88:93] = logits[0, 108:113] = 5
    kinds = tree_kinds(Maps(None, logits), np.array([-99, -99]), 40)
    assert (kinds[90] == ARTERY).all() and (kinds[110] == VEIN).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_cut_is_the_best_of_all_labellings(seed):
    rng = np.random.default_rng(seed)
    evidence, pairs, prices = rng.integers(-5, 6, 7), rng.integers(7, size=(9, 2)), rng.integers(4, size=9)

    def cost(labels):
        return prices @ (labels[pairs[:, 0]] != labels[pairs[:, 1]]) - evidence @ labels

    least = min(cost(np.array(labels)) for labels in product([False, True], repeat=7))
    assert cost(_least_cut(evidence, pairs, prices)) == least
