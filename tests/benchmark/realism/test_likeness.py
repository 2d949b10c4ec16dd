import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from fundusforge import InputError, validate
from fundusforge.benchmark.realism import likeness


def rows(real, made):
    people = ([str(index) for index in range(len(side))] for side in (real, made))
    return likeness.likeness_rows(real, made, *people)


@pytest.mark.parametrize(
    ("shift", "scale", "verdicts"), [(0, 1, "pass pass"), (1, 1, "fail pass"), (0, 0.8, "pass fail")]
)
def test_distance_and_spread_are_their_definitions(shift, scale, verdicts):
    random = np.random.default_rng(0)
    real, made = random.normal(size=(20, 30)), random.normal(shift, scale, (25, 30))
    distance, spread = rows(real, made)
    energy = 2 * cdist(real, made).mean() - pdist(real).mean() - pdist(made).mean()
    assert distance.result.value == pytest.approx(energy / pdist(real).mean())
    assert distance.result.interval[0] < distance.result.value < distance.result.interval[1]
    assert spread.result.value == pytest.approx(np.median(pdist(made)) / np.median(pdist(real)))
    assert f"{distance.verdict} {spread.verdict}" == verdicts


def test_the_square_shows_no_rim_wherever_the_field_lies():
    y, x = np.mgrid[:1000, :1500]
    image = (np.hypot(x - 650, y - 500) < 480)[..., None] * np.uint8([180, 90, 40])
    square = likeness.inner_square(image)
    assert square.shape == (224, 224, 3)
    assert (square == (180, 90, 40)).all()


def test_the_check_runs_a_network_from_a_folder(eyes, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "patch_size": 56}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(tmp_path)
    result = validate(eyes[:3], eyes[:3], checks=["features"], network=tmp_path, workers=1)
    assert [row.result.value for row in result.rows] == pytest.approx([-2 / 3, 1], abs=0.01)


def test_the_missing_extra_is_named(eyes, monkeypatch):
    monkeypatch.setattr(likeness, "_PACKAGES", ("no_such_package",))
    with pytest.raises(InputError, match="`features` extra"):
        validate(eyes, eyes, checks=["features"])
