"""Files of each format's first version, which every later release must still open."""

from pathlib import Path

from fundusforge import load_model, load_profile, phantoms

FROZEN = Path(__file__).parent / "frozen"


def test_a_profile_of_version_1_still_draws_phantoms():
    profile = load_profile(FROZEN / "version-1.profile")
    assert round(profile.um_per_px, 3) == 4.811 and profile.sources[0]["name"] == "HRF"
    sample = phantoms(1, seed=0, camera="96x64", profile=FROZEN / "version-1.profile")[0]
    red, green, blue = sample.image[sample.truth.fov].mean(axis=0)
    assert red > green > blue > 0


def test_a_detector_model_of_version_1_still_opens():
    model = load_model(FROZEN / "version-1.model")
    assert model.record == {"note": "a format sample, not trained"}
    assert model.shape.mean[1].tolist() == [2, 3] and model.appearance.offsets[-1] == 16
