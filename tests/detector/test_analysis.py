import csv

import cv2
import numpy as np
import pytest
from PIL import Image

from fundusforge import InputError, analyse, measure, measure_images, open_dataset, phantoms, segment


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


@pytest.fixture(scope="module")
def sample():
    overrides = {"view.centre": 0.4, "disc.cup_ratio": 0.6}
    return phantoms(1, seed="analysis", camera="1100x900", overrides=overrides)[0]


@pytest.fixture(scope="module")
def found(sample):
    return analyse(sample)


def test_every_part_agrees_with_the_truth(sample, found):
    truth = sample.truth
    assert dice(found.vessels > 127, truth.vessels) > 0.8
    assert dice(found.disc, truth.disc) > 0.9
    assert dice(found.cup, truth.cup) > 0.75
    both = (found.artery_vein > 0) & truth.vessels
    assert np.mean(found.artery_vein[both] == truth.artery_vein[both]) > 0.85
    for points, true in ((found.crossings, truth.crossings), (found.bifurcations, truth.bifurcations)):
        assert np.median(np.linalg.norm(points[:, None, :2] - true[:, :2], axis=2).min(axis=1)) < 4
    for column in ("crae_um", "crve_um", "avr", "vessel_density", "vertical_cdr"):
        assert found.measurements[column] == pytest.approx(truth.measurements[column], rel=0.15)
    assert found.measurements["tortuosity"] == pytest.approx(truth.measurements["tortuosity"], abs=0.02)


def test_microns_need_a_scale_that_is_known_or_stated(cli, sample, tmp_path):
    Image.fromarray(sample.image).save(tmp_path / "eye.png")

    def row(name, *options):
        assert cli("measure", tmp_path / "eye.png", "-o", tmp_path / name, *options).returncode == 0
        return next(csv.DictReader((tmp_path / name).read_text().splitlines()))

    plain = row("plain.csv")
    assumed = row("assumed.csv", "--assume-disc-mm", sample.parameters["disc.diameter_mm"])
    assert (plain["scale"], plain["crae_um"], assumed["scale"]) == ("unknown", "", "assumed")
    assert float(assumed["crae_um"]) == pytest.approx(float(plain["crae_px"]) * sample.um_per_px, rel=0.08)


@pytest.mark.parametrize(
    ("scale", "cause"),
    [
        ({"um_per_px": 0.0188}, "microns per pixel, not 0.0188"),
        ({"um_per_px": 18_800}, "not 18800"),
        ({"um_per_px": -1}, "not -1"),
        ({"um_per_px": 3}, "makes the disc 0.* mm wide"),
        ({"assume_disc_mm": 1840}, "mm, not 1840"),
    ],
)
def test_a_scale_that_fits_no_eye_is_refused(sample, scale, cause):
    with pytest.raises(InputError, match=cause):
        measure(sample.image, **scale)


def test_a_squashed_picture_gives_the_same_eye_in_its_own_pixels(sample, found):
    size, scale = (640, 900), np.array([640 / 1100, 1])
    squashed = analyse(cv2.resize(sample.image, size, interpolation=cv2.INTER_AREA), sample.um_per_px)
    assert squashed.landmarks.eye == found.landmarks.eye
    assert squashed.landmarks.points[:2] == pytest.approx(found.landmarks.points[:2] * scale, abs=5)
    assert dice(squashed.disc, cv2.resize(found.disc.view(np.uint8), size) > 0) > 0.93
    assert dice(squashed.vessels > 127, cv2.resize(found.vessels, size) > 127) > 0.8
    for column in ("avr", "vertical_cdr", "vessel_density", "tortuosity"):
        assert squashed.measurements[column] == pytest.approx(found.measurements[column], rel=0.12)
    assert "crae_um" not in squashed.measurements


def test_calibres_are_withheld_where_the_picture_cuts_the_zone(sample, tmp_path):
    marks, cut = sample.truth.landmarks, sample.image.copy()
    cut[: round(marks.disc[1] - 1.5 * marks.disc_radius_px)] = 0
    for name, image in (("cut", cut), ("whole", sample.image)):
        Image.fromarray(image).save(tmp_path / f"{name}.png")
    table = measure_images(tmp_path, overlays=tmp_path / "seen", workers=1).to_dataframe()
    cut, whole = table.loc["cut"], table.loc["whole"]
    assert (whole["status"], whole["zone_in_view"], whole["veins_used"] >= 4) == ("ok", 1, True)
    assert (cut["status"], cut["veins_used"]) == ("partial", 0) and "measuring zone" in cut["note"]
    assert cut["zone_in_view"] == pytest.approx(0.705, abs=0.03)
    assert cut[["crae_px", "crve_px", "avr"]].isna().all() and cut["tortuosity"] > 1
    assert {path.name for path in (tmp_path / "seen").iterdir()} == {"cut.png", "whole.png"}


def test_real_vessels(real_data):
    (sample,) = open_dataset(real_data / "CHASE_DB1", "*01L")
    assert dice(segment(sample.image) > 127, sample.truth.vessels) > 0.75


@pytest.mark.parametrize(
    "fault", [{"optics.defocus_um": 80}, {"optics.defocus_um": 200}, {"optics.motion_um": 300}]
)
def test_blurred_vessels_are_not_measured(cli, tmp_path, fault):
    Image.fromarray(phantoms(1, seed="blurred", camera="700x680", overrides=fault)[0].image).save(
        tmp_path / "eye.png"
    )
    assert cli("measure", tmp_path / "eye.png", "-o", tmp_path / "out.csv").returncode == 0
    row = next(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert row["crve_px"] == row["tortuosity"] == "" and "blurred" in row["note"]
    assert row["status"] == "partial"
    assert 0 < float(row["vertical_cdr"]) < 1
