import csv

import numpy as np
import pytest

from fundusforge import InputError, Prediction, stress
from fundusforge.benchmark.algorithms.base import Algorithm, Attempt
from fundusforge.benchmark.stress import study as studies
from fundusforge.benchmark.stress.design import Design
from fundusforge.benchmark.stress.factors import chosen_factors
from fundusforge.benchmark.stress.responses import flip_table, turning_table

FACTORS = ("disc.cup_ratio=0.3,0.5,0.9", "optics.haze=0,0.3,0.6", "camera=96x96,128x96")
SMALL = {"n": 2, "camera": "96x96", "worst": 1, "workers": 1}


class Scripted(Algorithm):
    """Refers a cup of 0.5, the first eye in thick haze, and whatever is wider than high."""

    name = "scripted"

    def __init__(self):
        cup, haze, _ = Design(
            2, "0", "96x96", "healthy", {}, None, chosen_factors(FACTORS), ()
        ).levels.values()
        self.referred = {*cup[1].phantoms.ids, *cup[2].phantoms.ids, haze[2].phantoms.ids[0]}

    def attempts(self, photographs):
        for photograph in photographs:
            refers = photograph.id in self.referred or photograph.image.shape[1] > 96
            yield Attempt(photograph.id, Prediction(grades={"glaucoma": 0.9 if refers else 0.2}), 0.0)


def test_a_graders_turning_levels_and_flips_are_the_known_ones(tmp_path):
    study = stress(Scripted(), tmp_path, factors=FACTORS, **SMALL)
    cup, haze, camera = (own["glaucoma"] for own in study.responses.values())
    assert (cup.turning_level(), cup.turning_level(true=True)) == (0.5, 0.9)
    assert (camera.turning_level(), haze.turning_level(true=True)) == ("128x96", None)
    assert [each.flipped.sum(0).tolist() for each in (cup, haze, camera)] == [[0, 2, 0], [0, 0, 1], [0, 2]]
    assert "disc.cup_ratio  glaucoma  0.5         0.9" in turning_table(study.responses).plain()
    assert "1 of 2 (at 0.6)" in flip_table(study.responses).plain().splitlines()[-1]
    with (tmp_path / "responses.csv").open() as file:
        saved = [float(row["predicted_share"]) for row in csv.DictReader(file)]
    assert saved == study.to_dataframe("responses")["predicted_share"].tolist() == [0, 1, 1, 0, 0, 0.5, 0, 1]
    assert {"camera.pdf", "camera.png", "camera-grades.png"} <= {p.name for p in tmp_path.glob("figures/*")}
    assert "What it takes" in study._repr_html_()
    assert "Glaucoma 1, truly 0" in (tmp_path / "stress.json").read_text()
    with pytest.raises(InputError, match="no table"):
        study.to_dataframe("grades")


@pytest.mark.parametrize(
    ("answer", "expected"), [({"grades": {"glaucoma": 0}}, True), ({"vessels": np.eye(96) > 0}, False)]
)
def test_the_default_study_has_the_graders_factors_only_for_a_grader(tmp_path, monkeypatch, answer, expected):
    class Fixed(Algorithm):
        name = "fixed"

        def attempts(self, photographs):
            return (Attempt(photograph.id, Prediction(**answer), 0.0) for photograph in photographs)

    def stop(bench, design, *_):
        raise KeyboardInterrupt(set(design.levels))

    monkeypatch.setattr(studies, "_study", stop)
    with pytest.raises(KeyboardInterrupt) as stopped:
        stress(Fixed(), tmp_path, **SMALL)
    names = stopped.value.args[0]
    assert "haze" in names and ({"cup", "microaneurysms", "pigment", "camera"} <= names) == expected
