from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundusforge import InputError, Sample, Truth, open_dataset, phantoms
from fundusforge.generator.learning.lesions import fit_lesions
from fundusforge.generator.lesions.statistics import QUANTILES, REFERENCE_DIAMETER_MM, bundled_statistics
from fundusforge.generator.profile import COLOUR_FLOOR

QUARTILES = [QUANTILES.index(quantile) for quantile in (0.25, 0.5, 0.75)]


def discs(*circles):
    mask = np.zeros((800, 900), np.uint8)
    for x, y, radius in circles:
        cv2.circle(mask, (x, y), radius, 1, -1)
    return mask > 0


def test_known_circles_give_their_size_colour_and_place():
    disc, lesions = discs((700, 400, 92)), discs((300, 449, 10), (340, 449, 20), (260, 449, 15))
    image = discs((450, 400, 390))[..., None] * np.array([150, 80, 40], np.uint8)
    image[lesions] = (150, 120, 40)
    sample = Sample("a", image, Truth(disc=disc, lesions={"hard_exudate": lesions}))
    fitted = fit_lesions([sample])["hard_exudate"]
    assert fitted.diameters_mm[QUARTILES[1]] == pytest.approx(0.3, rel=0.02)
    assert fitted.colour == pytest.approx([0, np.log((120 + COLOUR_FLOOR) / (80 + COLOUR_FLOOR)), 0])
    assert (fitted.centre_mm, fitted.spread_mm[1]) == pytest.approx((4.03, 0.04), abs=0.01)
    assert (fitted.joining, fitted.gap_mm, *fitted.counts) == pytest.approx((2 / 3, 0.4, 3, 3, 3), abs=0.01)
    with pytest.raises(InputError, match="a needs a mask of the disc"):
        fit_lesions([replace(sample, truth=Truth(disc=disc))])


def test_phantoms_give_back_idrids_sizes():
    overrides = {"camera.width_px": 1072, "camera.height_px": 712, "camera.jpeg_quality": 0}
    overrides |= {"lesions.soft_exudates": 10, "lesions.hard_exudates": 100}
    fitted = fit_lesions(
        phantoms(3, seed=0, population="diabetic-severe", camera="idrid", overrides=overrides)
    )
    for kind, real in bundled_statistics().items():
        areas = (np.array(fitted[kind].diameters_mm) / real.diameters_mm)[QUARTILES] ** 2
        assert (np.abs(np.log(areas)) < np.log(1.5)).all(), kind
        size = real.diameters_mm[QUARTILES[1]] / REFERENCE_DIAMETER_MM  # soft exudates are never that small
        ours, theirs = (one.colour[1] * size**one.colour_power for one in (fitted[kind], real))
        assert 0.5 < ours / theirs < 2, kind


def test_real_masks_resemble_the_bundled_statistics(real_data):
    fitted = fit_lesions(open_dataset(real_data / "IDRiD" / "lesions", "*_25"))
    for kind, bundled in bundled_statistics().items():
        assert fitted[kind].diameters_mm[QUARTILES[1]] == pytest.approx(
            bundled.diameters_mm[QUARTILES[1]], 0.6
        )
        assert fitted[kind].colour[1] * bundled.colour[1] > 0
