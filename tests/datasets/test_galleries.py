import json

import numpy as np
import pytest

from fundusforge import gallery, truth_overlay, write_dataset
from fundusforge.datasets.formats.pictures import read_image
from fundusforge.datasets.galleries import KIND_COLOURS, LANDMARK_COLOUR


def test_truth_is_drawn_where_it_lies(toys):
    sample = toys(shape=(60, 90))[0]
    overlay, kinds = truth_overlay(sample)[30:], sample.truth.artery_vein[30:]
    for kind, colour in KIND_COLOURS.items():
        assert np.unique(overlay[kinds == kind], axis=0).tolist() == [list(colour)]
    x, y = (3 * sample.truth.landmarks.points[8] + 1).astype(int)
    assert tuple(truth_overlay(sample, 270)[y, x]) == LANDMARK_COLOUR


def test_a_gallery_fills_its_rows_in_order(toys):
    sheet = gallery(toys(3), view="photographs", columns=2, width_px=44)
    np.testing.assert_array_equal(sheet[:30, 44:], toys()[1].image)
    np.testing.assert_array_equal(sheet[len(sheet) // 2 :][:30, :44], toys()[2].image)


@pytest.fixture
def path(tmp_path, toys):
    write_dataset(tmp_path / "a.h5", toys(), workers=1)
    return tmp_path / "a.h5"


def test_show_writes_one_new_picture(path, cli):
    picture = path.with_suffix(".png")
    assert cli("show", path, "-o", picture, "--columns", 1, "--width", 50).returncode == 0
    assert read_image(picture).shape[1] == 100
    assert "already exists" in cli("show", path, "-o", picture).stderr


def test_info_tells_the_count_size_truth_and_seed(path, toys, cli):
    printed = cli("info", path).stdout
    for fact in ("samples: 4", "44x30", "artery_vein", toys().seed):
        assert fact in printed
    assert json.loads(cli("info", path, "--json").stdout)["populations"] == {"santé": 4}
