import cv2
import numpy as np
import pytest

from fundusforge import InputError, Sample, Truth, open_dataset, phantoms
from fundusforge.generator.learning.lesions import measure_lesions


def discs(*circles):
    mask = np.zeros((400, 500), np.uint8)
    for x, y, radius in circles:
        cv2.circle(mask, (x, y), radius, 1, -1)
    return mask > 0


def test_known_circles_give_their_size_contrast_and_clusters():
    lesions = discs((200, 200, 10), (240, 200, 20), (330, 260, 15))
    image = discs((250, 200, 190))[..., None] * np.array([150, 80, 40], np.uint8)
    image[lesions] = (150, 120, 40)
    sample = Sample("a", image, Truth(lesions={"hard_exudate": lesions, "drusen": discs()}))
    found = measure_lesions([sample, Sample("b", image, Truth(lesions={"drusen": discs()}))], um_per_px=10)
    exudates = found["hard_exudate"]
    assert sorted(exudates["diameter_um"]) == pytest.approx([200, 300, 400], rel=0.02)
    assert exudates["contrast"] == pytest.approx([0.5] * 3)
    assert exudates["roughness"] == pytest.approx([1.15] * 3, abs=0.1)
    assert (exudates["count"], sorted(exudates["cluster"]), found["drusen"]["count"]) == (
        [3, 0],
        [1, 2],
        [0, 0],
    )
    with pytest.raises(InputError, match="a needs a scale"):
        measure_lesions([sample])


def test_phantoms_have_the_sizes_and_outlines_of_photographs_that_were_held_out(real_data):
    real = measure_lesions(open_dataset(real_data / "IDRiD" / "lesions")[1::4], 920 / 261)
    counts = {"lesions.microaneurysms": 100, "lesions.dot_haemorrhages": 70, "lesions.hard_exudates": 250}
    made = measure_lesions(phantoms(1, seed=0, camera="idrid", overrides=counts))
    for kind in ("microaneurysm", "haemorrhage", "hard_exudate"):
        for measure in ("diameter_um", "roughness"):
            assert 1 / 1.3 < np.median(made[kind][measure]) / np.median(real[kind][measure]) < 1.3, (
                kind,
                measure,
            )
