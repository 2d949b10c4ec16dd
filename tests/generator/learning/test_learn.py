from dataclasses import replace

import numpy as np
import pytest

from fundusforge import InputError, Truth, generate, learn, load_profile, open_dataset, phantoms
from fundusforge.generator.learning.locating import locate

OTHER_CAMERA = {"camera.red_gain": 0.7, "camera.green_gain": 1.4, "vessels.vein_scale": 1.2}


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    path = tmp_path_factory.mktemp("learn") / "teachers.h5"
    return generate(path, 6, seed="teachers", camera="900x800", overrides=OTHER_CAMERA, workers=1), path


def mean_colour(dataset):
    return np.mean([sample.image[sample.truth.fov].mean(axis=0) for sample in dataset], axis=0)


def test_a_profile_reproduces_the_eyes_that_taught_it(teachers, tmp_path, cli):
    dataset, path = teachers
    result = cli("learn", path, "-o", tmp_path / "own.profile", "--workers", 1)
    assert result.returncode == 0 and "330,000 real tiles, 4 clusters" in result.stdout
    pupils = list(phantoms(10, seed=1, camera="450x400", profile=tmp_path / "own.profile"))
    assert mean_colour(pupils) == pytest.approx(mean_colour(dataset), rel=0.12)
    for column in ("crae_um", "crve_um", "vertical_cdr"):
        taught, learned = (
            np.mean([s.truth.measurements[column] for s in side]) for side in (dataset, pupils)
        )
        assert learned == pytest.approx(taught, rel=0.2 if column == "vertical_cdr" else 0.1)

    profile = load_profile(tmp_path / "own.profile")
    private = profile.statistics_only()
    assert profile.real_tiles and not private.real_tiles
    assert len(private.colour_modes) == 1 and not np.isin(private.eyes, profile.eyes[:, :1]).any()

    again = cli("learn", path, "-o", tmp_path / "own.profile")
    assert again.returncode == 2 and "own.profile" in again.stderr


def test_disc_and_fovea_are_found_without_their_labels(teachers):
    for sample in teachers[0]:
        marks, found = (
            sample.truth.landmarks,
            locate(replace(sample, truth=Truth(vessels=sample.truth.vessels))),
        )
        assert abs(found.disc - complex(*marks.disc)) < 0.25 * marks.disc_radius_px
        assert found.disc_radius_px == pytest.approx(marks.disc_radius_px, rel=0.2)
        assert abs(found.fovea - complex(*marks.fovea)) < 0.3 * marks.disc_radius_px


def test_real_discs_are_found_as_in_the_official_download(real_data):
    for sample in open_dataset(real_data / "HRF")[::7]:
        marks, found = (
            sample.truth.landmarks,
            locate(replace(sample, truth=replace(sample.truth, landmarks=None))),
        )
        assert abs(found.disc - complex(*marks.disc)) < 0.3 * marks.disc_radius_px
        assert found.disc_radius_px == pytest.approx(marks.disc_radius_px, rel=0.2)


def test_another_cameras_photographs_teach_a_profile(real_data, tmp_path):
    real = open_dataset(real_data / "CHASE_DB1", "*_0[12]?")
    profile = learn(real, tmp_path / "chase.profile", workers=1)
    assert 7 < profile.um_per_px < 12 and profile.sources[0]["citation"].startswith("Fraz")
    red, green, blue = mean_colour(phantoms(4, seed=0, camera="200x200", profile=tmp_path / "chase.profile"))
    assert red > 2 * green > 4 * blue
    sample = phantoms(1, seed=0, camera="200x200", profile=tmp_path / "chase.profile")[0]
    assert sample.truth.measurements["avr"] == pytest.approx(0.67, abs=0.02)  # it has no artery/vein map


def test_photographs_without_masks_and_too_few_eyes_are_refused(teachers, tmp_path, cli):
    cli("export", teachers[1], tmp_path / "export", "--workers", 1)
    with pytest.raises(InputError, match="no vessel mask"):
        learn(tmp_path / "export" / "images", workers=1)
    with pytest.raises(InputError, match="6 are needed"):
        learn(teachers[0][:3], statistics_only=True)
