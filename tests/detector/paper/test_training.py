from dataclasses import replace

import numpy as np
import pytest

from fundusforge import InputError, detect, load_model, phantoms, train
from fundusforge.benchmark.curriculum import detector_phantoms
from fundusforge.detector.paper import training


def test_a_model_is_trained_saved_and_used(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CLASSIFIER_PIXELS", 20_000)
    path = tmp_path / "own.model"
    assert cli("train", "-o", path, "-n", 12, "--workers", 1).returncode == 0
    assert load_model(path).record["data"]["training"] is True

    sample = detector_phantoms(1, seed=1)[0]  # Training drew from seed 0.
    found, truth = detect(sample.image, system=1, model=path), sample.truth.landmarks
    assert found.eye == truth.eye
    assert np.hypot(*(found.disc - truth.disc)) < truth.disc_radius_px
    assert "already exists" in cli("train", "-o", path).stderr


def test_a_model_of_format_1_opens(real_data):
    model = load_model(real_data.parent / "released/0.1.0/small.model")
    assert model.shape.mean == pytest.approx(load_model().shape.mean, abs=60)


def test_too_few_samples_are_refused():
    with pytest.raises(InputError, match="training needs 10"):
        train(iter(phantoms(2, seed=0, camera="200x200")))


def test_a_model_whose_arrays_disagree_is_refused(tmp_path):
    model = load_model()
    appearance = replace(model.appearance, offsets=model.appearance.offsets * 2)
    replace(model, appearance=appearance).save(tmp_path / "bad.model")
    with pytest.raises(InputError, match=r"bad\.model is a damaged"):
        load_model(tmp_path / "bad.model")
