import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from fundusforge import find_fov, load_profile, open_dataset, phantoms
from fundusforge.generator.loading import BUNDLED

SIZES = {
    "hrf": (3504, 2336),
    "drive": (565, 584),
    "chase": (999, 960),
    "idrid": (4288, 2848),
    "fives": (2048, 2048),
}
EQUIPMENT = ("camera.", "view.", "optics.")


def small(camera, n=1, profile=None):
    width, height = (round(side * 200 / SIZES[camera][0]) for side in SIZES[camera])
    return phantoms(
        n,
        seed=5,
        camera=camera,
        profile=profile,
        overrides={"camera.width_px": width, "camera.height_px": height},
    )


@pytest.mark.parametrize("camera", BUNDLED)
def test_a_camera_has_its_size_and_leaves_the_eye_alone(camera):
    settings = load_profile(camera).camera
    assert all(key.startswith(EQUIPMENT) for key in settings) and set(settings) == set(load_profile().camera)
    assert (settings["camera.width_px"], settings["camera.height_px"]) == SIZES[camera]
    shapes = []
    for sample in (small(camera)[0], small("hrf")[0]):
        points = sample.truth.landmarks.points * sample.um_per_px
        shapes.append(np.hypot(*(points - points[0]).T))
    np.testing.assert_allclose(*shapes, atol=0.01)


def test_the_documented_commands_and_camera(cli, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "cameras.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"^fundusforge (.*)", page.replace("-n 4", "-n 1"), re.MULTILINE):
        assert cli(*shlex.split(command)).returncode == 0
    assert open_dataset("poor.h5")[0].parameters["optics.haze"] == 0.6
    Path("mine.toml").write_text(page.split("```toml")[1].split("```")[0], encoding="utf-8")
    assert phantoms(1, seed=0, camera="mine.toml")[0].image.shape == (960, 1280, 3)


def test_chase_is_disc_centred():
    for sample in small("chase", 4):
        assert np.hypot(*(sample.truth.landmarks.disc - (100, 96))) < 15


@pytest.mark.parametrize(
    ("camera", "folder"), [("chase", "CHASE_DB1"), ("drive", "DRIVE"), ("idrid", "IDRiD/localisation")]
)
def test_colour_and_framing_are_the_databases(real_data, camera, folder):
    def look(image):
        image = np.ascontiguousarray(image[:: image.shape[1] // 200, :: image.shape[1] // 200])
        fov = find_fov(image)
        return *np.median(image[fov.mask], axis=0), fov.diameter_px / image.shape[1]

    photographs = open_dataset(real_data / folder)
    real = np.array(
        [
            look(photographs.photograph(i).image)
            for i in range(0, len(photographs), 1 + len(photographs) // 14)
        ]
    )
    drawn = np.mean([look(sample.image) for sample in small(camera, 20, camera)], axis=0)
    assert (np.abs(drawn - real.mean(axis=0))[:3] < real.std(axis=0, ddof=1)[:3]).all()
    assert drawn[3] == pytest.approx(real[:, 3].mean(), abs=0.01)
