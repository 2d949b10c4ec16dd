import csv

import cv2
import numpy as np
import pytest

from fundusforge import grade, phantoms
from fundusforge.datasets.formats.pictures import read_pixels, write_png
from fundusforge.detector.grading import cup_margin


def eye(population, camera="800x700", **overrides):
    settings = {"view.centre": 0.6} | {key.replace("__", "."): value for key, value in overrides.items()}
    return phantoms(1, seed="grading", camera=camera, population=population, overrides=settings)[0]


@pytest.fixture(scope="module")
def diabetic():
    return eye("diabetic-severe", "1200x1200", camera__field_deg=38)


def test_the_command_tells_disease_from_health_and_gives_its_reasons(cli, diabetic, tmp_path):
    samples = {
        "healthy": eye("healthy", disc__cup_ratio=0.3),
        "diabetic": diabetic,
        "glaucoma": eye("glaucoma"),
    }
    for name, sample in samples.items():
        write_png(tmp_path / f"in/{name}.png", sample.image)
    result = cli("grade", tmp_path / "in", "-o", tmp_path / "grades.csv", "--workers", 1)
    assert result.returncode == 0 and "not a diagnosis" in result.stdout
    rows = {row["image"]: row for row in csv.DictReader((tmp_path / "grades.csv").read_text().splitlines())}
    for name, row in rows.items():
        assert (row["status"], row["amd_grade"]) == ("ok", "")
        for column in ("referable_dr", "glaucoma"):
            assert int(row[column]) == samples[name].truth.grades[column]
            assert int(row[column]) == round(float(row[f"{column}_probability"]))
    assert "haemorrhage" in rows["diabetic"]["reasons"] and "cup/disc" in rows["glaucoma"]["reasons"]


def test_a_picture_that_hides_the_retina_is_not_called_healthy():
    graded = grade(eye("healthy", optics__defocus_um=160, optics__haze=0.6))
    assert graded.grades["quality"] == 2
    assert "referable_dr" not in graded.grades and "too poor" in graded.withheld["referable_dr"]


def test_a_grade_needs_its_part_of_the_eye_in_view():
    graded = grade(eye("healthy", view__centre=-0.1, view__shift_x_mm=0, camera__field_deg=22))
    assert "glaucoma" in graded.grades and "dme_grade" in graded.withheld


@pytest.mark.parametrize("ratio", [0.3, 0.6, 0.8])
def test_the_margin_is_the_cups_size_against_the_rules_limit(ratio):
    disc, cup = (
        cv2.circle(np.zeros((300, 300), "f4"), (150, 150), r, 1, -1) for r in (100, round(100 * ratio))
    )
    assert cup_margin(disc, cup) == pytest.approx(np.log(ratio / 0.7), abs=0.03)


def test_segment_writes_a_map_for_each_kind_of_lesion(cli, diabetic, tmp_path):
    write_png(tmp_path / "eye.png", diabetic.image)
    assert cli("segment", tmp_path / "eye.png", "-o", tmp_path / "out", "--lesions").returncode == 0
    assert len(list((tmp_path / "out/lesions").glob("*/eye.*"))) == 5
    for kind in ("haemorrhage", "hard_exudate"):
        found = read_pixels(tmp_path / f"out/lesions/{kind}/eye.png") > 127
        true = diabetic.truth.lesions[kind]
        assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.5
