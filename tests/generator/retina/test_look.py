"""What the modelled layers do to the background."""

import cv2
import numpy as np
import pytest

from fundusforge import phantoms
from fundusforge.generator.imaging.view import View
from fundusforge.generator.retina.background import paint_background


def background(index=0, **retina):
    overrides = {f"retina.{name}": value for name, value in retina.items()}
    scene = phantoms(9, seed="look", camera="500x500", overrides=overrides).scene(index)
    return paint_background(scene, View.of(scene.drawn))


def test_sheen_only_brightens_and_gathers_beside_the_wide_vessels():
    near, far = [], []
    for index, eye in enumerate(phantoms(3, seed="look", camera="500x500")):
        added = (background(index, sheen=2) / background(index, sheen=0))[1] - 1
        assert added[eye.truth.fov].min() > -0.02
        wide = cv2.erode(eye.truth.vessels.view(np.uint8), np.ones((2, 2)))
        beside = cv2.dilate(wide, np.ones((7, 7))) > 0
        near.append(added[beside].mean())
        far.append(added[eye.truth.fov & ~beside].mean())
    assert np.mean(near) > 1.5 * np.mean(far) > 0


def test_the_choroid_is_red_between_pigment_and_dark_in_green_over_sclera():
    plain = background(tessellation=0)
    pigmented, blond = (background(tessellation=2, sclera=sclera) - plain for sclera in (0, 1))
    assert pigmented[0].std() > 10 * pigmented[1].std()
    assert np.corrcoef(pigmented[0].ravel(), blond[1].ravel())[0, 1] < -0.9


def test_maculae_differ_in_size_and_are_darkest_at_the_fovea():
    areas = []
    for index, eye in enumerate(phantoms(8, seed="look", camera="500x500")):
        with_pigment, without = (background(index, macula=each, sheen=0)[1] for each in (1, 0))
        taken = 1 - with_pigment / without
        darkest = np.unravel_index(taken.argmax(), taken.shape)[::-1]
        assert darkest == pytest.approx(eye.truth.landmarks.fovea, abs=250 / eye.um_per_px)
        areas.append(np.sum(taken > taken.max() / 2))
    assert np.log(areas).std() > 0.15
