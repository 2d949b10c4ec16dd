import io
from dataclasses import fields, replace

import h5py
import numpy as np
import pandas as pd
from PIL import Image

from fundusforge import Dataset, Truth, export, open_dataset, write_dataset
from fundusforge.datasets.types import LAYERS, layers_of


class Held(Dataset):
    def __init__(self, *samples):
        self.samples = samples

    @property
    def ids(self):
        return [sample.id for sample in self.samples]

    def sample(self, index):
        return self.samples[index]


def test_the_table_lists_every_layer_of_truth(toys):
    sample = toys()[0]
    parts = {part.name: getattr(sample.truth, part.name) for part in fields(Truth)}
    assert set(LAYERS) == {name for name, part in parts.items() if getattr(part, "shape", ()) == (30, 44)}


def test_grades_and_ignored_pixels_survive_both_formats(tmp_path, toys):
    sample = toys(graded=True)[0]
    sample = replace(sample, truth=replace(sample.truth, ignored={"vessels": sample.truth.disc}))
    write_dataset(tmp_path / "a.h5", Held(sample), workers=1)
    export(tmp_path / "a.h5", tmp_path / "out", workers=1)
    assert (tmp_path / "out/grades.csv").read_text().split() == ["image,dr_grade,glaucoma", "toy-0,2,0"]
    for name in ("a.h5", "out"):
        truth = open_dataset(tmp_path / name)[0].truth
        assert truth.grades == {"dr_grade": 2, "glaucoma": 0}
        np.testing.assert_equal(layers_of(truth), layers_of(sample.truth))


def test_absent_lesions_take_no_room_and_stay_apart(tmp_path, toys):
    sample, sizes = toys()[0], []
    for count in (1, 41):
        lesions = {f"kind{number}": np.zeros((30, 44), bool) for number in range(count)}
        path = tmp_path / f"{count}.h5"
        write_dataset(path, Held(replace(sample, truth=replace(sample.truth, lesions=lesions))), workers=1)
        sizes.append(path.stat().st_size)
    assert sizes[1] - sizes[0] < 40 * 150  # their names
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["samples/toy-0/lesions/kind40"], np.zeros((30, 44)))
    read = open_dataset(path)[0].truth.lesions
    read["kind3"][0, 0] = True
    assert [kind for kind, mask in read.items() if mask.any()] == ["kind3"]


def test_the_truth_comes_as_a_table_from_any_dataset(tmp_path, toys):
    table = toys(graded=True).to_dataframe(parameters=True)
    row = table.set_index("image").loc["toy-2", ["eye", "fovea_x", "avr", "dr_grade", "disc.size_mm"]]
    assert row.tolist() == ["left", 2.5, 0.75, 2, 1.75]
    write_dataset(tmp_path / "a.h5", toys(graded=True), workers=1)
    pd.testing.assert_frame_equal(open_dataset(tmp_path / "a.h5").to_dataframe(parameters=True), table)


def test_everything_shows_briefly_and_as_a_picture(toys):
    dataset = toys(1000)
    for shown in (dataset, dataset[:3], dataset[0], dataset.photograph(0)):
        assert len(repr(shown)) < 250
        assert np.array(Image.open(io.BytesIO(shown._repr_png_()))).any()
    assert repr(dataset) == "<Toys of 1,000 samples>"
