import csv

import numpy as np
import pytest
from PIL import Image

from fundusforge import InputError, analyse, measure, open_dataset, phantoms, segment


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


@pytest.fixture(scope="module")
def sample():
    overrides = {"view.centre": 0.4, "disc.cup_ratio": 0.6}
    return phantoms(1, seed="analysis", camera="1100x900", overrides=overrides)[0]


def test_every_part_agrees_with_the_truth(sample):
    found, truth = analyse(sample.image, sample.um_per_px), sample.truth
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
    with pytest.raises(InputError, match="above 0"):
        measure(sample.image, -1)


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
    assert 0 < float(row["vertical_cdr"]) < 1
