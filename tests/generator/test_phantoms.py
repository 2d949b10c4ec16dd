import pickle
import sys

import cv2
import numpy as np
import pytest

from fundusforge import InputError, phantoms
from fundusforge.generator.recipes.parameters import PARAMETERS

SMALL = "200x160"


def test_a_phantom_depends_on_seed_and_index_alone():
    few, many = phantoms(2, seed=0, camera=SMALL), phantoms(50, seed="0", camera=SMALL)
    assert few[1].id == many[1].id and "." not in few[1].id
    assert np.array_equal(few[1].image, pickle.loads(pickle.dumps(many))[1].image)
    assert not np.array_equal(few[0].image, few[1].image)


def test_seeds_recipes_and_the_training_space_give_other_ids_and_eyes():
    datasets = [
        phantoms(1, seed=0, camera=SMALL),
        phantoms(1, seed=1, camera=SMALL),
        phantoms(1, seed=0, camera=SMALL, training=True),
        phantoms(1, camera=SMALL),
        phantoms(1, camera=SMALL),
    ]
    assert len({dataset[0].parameters["eye.disc_fovea_mm"] for dataset in datasets}) == 5
    assert len({dataset.ids[0] for dataset in [*datasets, phantoms(1, seed=0, camera="drive")]}) == 6


def test_every_size_shows_the_same_eye_and_the_same_texture():
    quiet = {"camera.noise": 0, "camera.jpeg_quality": 0, "retina.grain": 0}
    small, large = (phantoms(1, seed=4, camera=size, overrides=quiet)[0] for size in ("500x400", "1500x1200"))
    assert np.allclose(3 * small.truth.landmarks.points + 1, large.truth.landmarks.points, atol=1e-3)
    assert small.truth.measurements["crve_um"] == pytest.approx(large.truth.measurements["crve_um"], rel=1e-4)
    reduced = cv2.resize(large.image, (500, 400), interpolation=cv2.INTER_AREA)
    plain = cv2.erode((small.truth.fov & (small.truth.coverage == 0)).astype(np.uint8), np.ones((9, 9))) > 0
    bands = [
        (cv2.GaussianBlur(green, (0, 0), 1.5) - cv2.GaussianBlur(green, (0, 0), 3))[plain]
        for green in (small.image[..., 1].astype(float), reduced[..., 1].astype(float))
    ]
    assert np.corrcoef(bands)[0, 1] > 0.95


def test_every_parameter_is_recorded():
    assert set(PARAMETERS) < set(phantoms(1, seed=0, camera=SMALL)[0].parameters)


@pytest.mark.parametrize("seed", range(30))
def test_any_valid_settings_give_a_whole_phantom(seed):
    rng = np.random.default_rng(seed)
    numbers = [key for key, parameter in PARAMETERS.items() if not parameter.words]
    settings = {
        key: float(rng.choice([PARAMETERS[key].low, PARAMETERS[key].high]))
        for key in numbers
        if rng.random() < 0.4 and not key.startswith("lesions.") and not key.endswith("_px")
    }
    sample = phantoms(1, seed=seed, camera="161x97", overrides=settings)[0]
    assert sample.image.shape == (97, 161, 3)
    assert np.isfinite(sample.truth.graph.points).all() and (sample.truth.graph.widths > 0).all()
    assert np.isfinite(sample.truth.landmarks.points).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "from 1 to"),
        ({"n": 1, "camera": "9000x90"}, "64 to 8192"),
        ({"n": 1, "seed": " "}, "empty"),
    ],
)
def test_impossible_requests_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        phantoms(**arguments)


def test_a_mixture_can_be_dealt_in_exact_proportions(tmp_path):
    rows = [
        f'[[mix]]\npopulation = "{name}"\nweight = {weight}\n'
        for name, weight in (("healthy", 3), ("glaucoma", 1))
    ]
    (tmp_path / "mix.toml").write_text("".join(rows))
    orders = set()
    for seed in range(5):
        eyes = phantoms(16, seed=seed, population=tmp_path / "mix.toml", exact=True)
        names = tuple(eyes.component(index).name for index in range(16))
        assert names.count("glaucoma") == 4 and type(eyes).from_description(eyes.description) == eyes
        orders.add(names)
    assert len(orders) == 5


def test_an_id_changes_with_the_generators_revision(monkeypatch):
    before = phantoms(1, seed=0)
    ids, description = before.ids, before.description
    monkeypatch.setattr(sys.modules[type(before).__module__], "REVISION", description["revision"] + 1)
    assert phantoms(1, seed=0).ids != ids
    with pytest.raises(InputError, match="only the release that wrote it"):
        type(before).from_description(description)
