"""`learn` on phantoms of a camera whose numbers are known, so that the right answer is too."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from fundusforge import InputError, learn, load_profile, open_dataset, phantoms
from fundusforge.datasets.observers import Observer, observed
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.fields.quilting import quilt
from fundusforge.generator.imaging.jpeg import tables_of
from fundusforge.generator.imaging.view import View
from fundusforge.generator.learning.camera.light import Lighting
from fundusforge.generator.learning.locating import label
from fundusforge.generator.learning.registration import register
from fundusforge.generator.learning.retina.cleaning import cleaned
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.retina.background import paint_background

CLINIC = {
    **{"camera.width_px": 720, "camera.height_px": 600, "camera.field_share": 0.8, "camera.offset": 0.04},
    **{"camera.offset_down": 0, "camera.field_deg": 40, "camera.notch": 1.2, "camera.notch_deg": 130},
    **{"camera.surround": 12, "camera.red_gain": 0.7, "camera.green_gain": 1.5, "camera.noise": 3},
    **{"camera.jpeg_quality": 0, "optics.blur_um": 22, "view.shift_x_mm": -1.2, "view.shift_y_mm": 0},
}
TABLES = np.arange(2, 130).reshape(2, 64) // 16 + 2
OBSERVER = Observer(1.3, 5, 2.5)


def teachers(count):
    return phantoms(count, seed="teachers", profile="drive", overrides=CLINIC)


def median(profile, key):
    setting = profile.camera[key]
    return PARAMETERS[key].draw(setting, 0.5) if isinstance(setting, dict) else setting


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Six JPEG files, and the masks that an observer drew of them."""
    folder = tmp_path_factory.mktemp("clinic")
    for name in ("images", "vessels"):
        (folder / name).mkdir()
    for index, sample in enumerate(teachers(6)):
        Image.fromarray(sample.image).save(
            folder / f"images/{index}.jpg", qtables=TABLES.tolist(), subsampling="4:2:2"
        )
        Image.fromarray(observed(sample, OBSERVER).truth.vessels).save(folder / f"vessels/{index}.png")
    return folder


@pytest.fixture(scope="module")
def twin(clinic, tmp_path_factory):
    path = tmp_path_factory.mktemp("twin") / "clinic.profile"
    return learn(clinic, path, workers=1), path


def test_the_camera_is_recovered(twin):
    profile = load_profile(twin[1])
    tolerances = {"camera.field_deg": 2.5, "camera.notch": 0.25, "camera.notch_deg": 3, "camera.surround": 1}
    tolerances |= {"camera.noise": 0.6, "optics.blur_um": 7, "view.shift_x_mm": 0.2, "view.shift_y_mm": 0.2}
    for key in (*tolerances, "camera.width_px", "camera.height_px", "camera.field_share", "camera.offset"):
        assert median(profile, key) == pytest.approx(CLINIC[key], abs=tolerances.get(key, 0.005)), key
    assert np.array_equal(
        tables_of(profile.camera["camera.jpeg_quality"], profile.camera["camera.jpeg_tables"]), TABLES
    )
    assert profile.camera["camera.chroma"] == "4:2:2"


def test_the_twin_has_its_teachers_colour_calibres_and_observer(twin):
    def summary(dataset, observer):
        rows = [
            (
                *s.image[s.truth.fov].mean(axis=0),
                s.truth.measurements["crve_px"],
                observed(s, observer).truth.vessels.sum(),
            )
            for s in dataset
        ]
        return np.mean(rows, axis=0)

    profile, path = twin
    assert summary(phantoms(12, seed=1, profile=path), profile.observer) == pytest.approx(
        summary(teachers(6), OBSERVER), rel=0.15
    )
    assert profile.observer.least_clarity == pytest.approx(OBSERVER.least_clarity, rel=0.25)
    assert "vessels" not in profile.model_labelled and "disc" in profile.model_labelled
    assert "too few" in profile.notes[-1] and cv2.imread(f"{path}.png").shape[1] > 2000


def test_real_tiles_give_most_of_the_texture_and_both_constraints_reject_some(twin):
    def texture(overrides):
        scene = phantoms(1, seed=2, profile=twin[1], overrides=overrides).scene(0)
        canvas = paint_background(scene, View.of(scene.drawn)).transpose(1, 2, 0)[100:500, 190:590]
        return scene, canvas - cv2.GaussianBlur(canvas, (0, 0), 12)

    (scene, whole), (_, modelled) = (
        texture({}),
        texture(dict.fromkeys(("retina.mottle", "retina.capillaries"), 0)),
    )
    assert twin[0].real_tiles and np.var(whole - modelled) > 0.5 * np.var(whole)
    rejected = quilt(twin[0].mottle.dictionary, scene.guide, Window().at_level(2), 0).rejected
    assert rejected.min() > 0


def test_a_vessel_and_a_lesion_that_the_masks_miss_are_kept_out_of_the_tiles():
    sample = teachers(1)[0]
    missed = cv2.line(np.zeros(sample.truth.fov.shape, np.uint8), (300, 130), (470, 190), 1)
    missed = cv2.circle(missed, (380, 440), 5, 1, -1) > 0
    marked = replace(sample, image=(sample.image * (1 - 0.2 * missed[..., None])).astype(np.uint8))
    eye = register(label(marked, None), Lighting(285, np.ones(3), 0.5), 6.8)
    kept = cleaned(eye).background
    assert (
        kept[missed].mean() < 0.2 * eye.background[missed].mean() and kept.sum() > 0.6 * eye.background.sum()
    )


def test_the_guide_from_bare_photographs_to_a_forecast(clinic, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for path in sorted((clinic / "images").iterdir())[:2]:
        (tmp_path / "photos" / path.name).write_bytes(path.read_bytes())
    Image.fromarray(phantoms(1, seed=0, profile="drive")[0].image).save("photos/other_camera.png")
    Image.new("RGB", (720, 600), "white").save("photos/blank.png")
    Path("mine.py").write_text("def segment(image):\n    return image[..., 1] < 60\n")
    page = (Path(__file__).parents[2] / "docs" / "forecasting.md").read_text(encoding="utf-8")
    said = []
    for command in re.findall(r"^fundusforge (.*)", page.split("## With")[0].replace("-n 100", "-n 2"), re.M):
        said.append(cli(*shlex.split(command, comments=True), "--workers", 1))
        assert said[-1].returncode == 0, said[-1].stderr
    for words in (
        "2 photographs of 720x600",
        "Model-labelled",
        "blank was left out",
        "several cameras",
        "too few",
    ):
        assert words in said[0].stdout
    assert "other_camera (565x584" in said[0].stdout and load_profile("clinic.profile").observer is None
    assert open_dataset("twins.h5")[0].image.shape == (600, 720, 3) and Path("forecast/report.html").is_file()
    again = cli("learn", "photos", "-o", "mine.py", "--overwrite")
    assert again.returncode == 2 and Path("mine.py").read_text().startswith("def")


def test_statistics_hold_no_tile_and_no_eye(clinic, twin):
    private = learn(clinic, statistics_only=True, workers=1)
    assert not private.real_tiles and len(private.colour_modes) == 2 < len(twin[0].colour_modes)
    assert not np.isin(private.eyes[:, 0], twin[0].eyes[:, 0]).any()


def test_what_cannot_be_learned_is_refused_with_its_cause(tmp_path):
    Image.new("RGB", (300, 300), "grey").save(tmp_path / "wall.png")
    with pytest.raises(InputError, match=r"no photograph can be learned from\. wall was left out"):
        learn(tmp_path, workers=1)
    with pytest.raises(InputError, match="6 are needed"):
        learn(teachers(1), statistics_only=True, workers=1)
    with pytest.raises(InputError, match="is it in um"):
        learn(teachers(1), um_per_px=0.024, workers=1)


def test_real_photographs_teach_their_camera(real_data):
    profile = learn(open_dataset(real_data / "CHASE_DB1", "*_01?"), workers=1)
    assert 8 < profile.um_per_px < 12 and profile.sources[0]["citation"].startswith("Fraz")
    assert (profile.camera["view.centre"], profile.camera["camera.jpeg_quality"]) == (0, 75)
