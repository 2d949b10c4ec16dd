"""Phantoms stand in for the real side here: the instrument must pass their like, and fail spoiled ones."""

import json
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest

from fundusforge import Dataset, InputError, validate
from fundusforge.benchmark.realism.measures.eyes import person_of
from fundusforge.benchmark.realism.records import measure_sample
from fundusforge.benchmark.realism.validation import compare
from fundusforge.datasets.hdf5.writer import write_dataset
from fundusforge.generator.phantoms import phantoms
from fundusforge.geometry.fov import find_fov

EYES, HRF_EYES = 8, 15
CAMERA = "drive"
CHECKS = ("noise", "segmenters", "measures", "patches")


@dataclass
class Held(Dataset):
    samples: list

    @property
    def ids(self):
        return [sample.id for sample in self.samples]

    def sample(self, index):
        return self.samples[index]


@pytest.fixture(scope="module")
def real():
    return list(phantoms(EYES, seed=1, camera=CAMERA))


@pytest.fixture(scope="module")
def clean():
    return list(phantoms(EYES, seed=2, camera=CAMERA))


def measured(samples, checks=CHECKS):
    return [measure_sample(sample, find_fov(sample.image).diameter_px, checks) for sample in samples]


@pytest.fixture(scope="module")
def records(real, clean):
    return measured(real), measured(clean)


def repainted(sample, image):
    image = np.where(sample.truth.fov[..., None], np.clip(np.rint(image), 0, 255), sample.image)
    return replace(sample, image=image.astype(np.uint8))


def added_noise(samples):
    random = np.random.default_rng(0)
    return [repainted(sample, random.normal(sample.image, 2)) for sample in samples]


def no_texture(samples):
    def flatten(sample):
        keep = (sample.truth.fov & (sample.truth.coverage == 0)).astype(np.float32)
        sums, weights = (cv2.GaussianBlur(a, (0, 0), 6) for a in (sample.image * keep[..., None], keep))
        return np.where(keep[..., None], sums / np.maximum(weights, 1e-6)[..., None], sample.image)

    return [repainted(sample, flatten(sample)) for sample in samples]


def streaks(samples):
    random = np.random.default_rng(0)

    def streaked(sample):
        lines = np.zeros(sample.image.shape[:2], np.uint8)
        for start in random.integers(0, 584, (1200, 2)):
            cv2.line(
                lines, start.tolist(), (start + random.integers(-25, 26, 2)).tolist(), 255, 1, cv2.LINE_AA
            )
        return sample.image * (1 - cv2.GaussianBlur(lines, (0, 0), 0.6)[..., None] / 255 * (0.08, 0.25, 0.15))

    return [repainted(sample, streaked(sample)) for sample in samples]


def aucs(real_records, other_records):
    rows = compare(real_records, other_records, ["patches"], draws=1, workers=1)
    return {row.name.removeprefix("auc_"): row.result.value for row in rows}


def test_unspoiled_phantoms_pass(records):
    real_records, clean_records = records
    assert {row.verdict for row in compare(clean_records, clean_records, CHECKS[:-1])} == {"pass"}
    assert max(aucs(real_records, clean_records).values()) <= 0.75


@pytest.mark.parametrize(
    ("spoil", "failing", "affected"),
    [
        (added_noise, {"noise_variance", "band_1"}, ("background", "vessel", "disc")),
        (no_texture, {"band_1", "band_2", "band_4"}, ("background", "vessel")),
        (streaks, {"line_fpr", "frangi_fpr", "line_dice"}, ("background",)),
    ],
)
def test_spoiled_phantoms_fail(records, clean, spoil, failing, affected):
    spoiled = measured(spoil(clean))
    assert failing <= {row.name for row in compare(records[1], spoiled, CHECKS[:-1]) if row.verdict == "fail"}
    found = aucs(records[0], spoiled)
    assert min(found[kind] for kind in affected) > 0.9, found


def test_doubled_widths_fail(records):
    doubled = {"vessels.artery_scale": 2, "vessels.vein_scale": 2}
    spoiled = measured(phantoms(EYES, seed=2, camera=CAMERA, overrides=doubled), ["measures"])
    failed = {row.name for row in compare(records[1], spoiled, ["measures"]) if row.verdict == "fail"}
    assert {"vessel_share", "width_p90_px", "width_p99_px"} <= failed
    # At full size: in a small picture half of the vessels measure one pixel, and cannot be ranked by width.
    # With as many eyes as HRF has: fewer teach too little of how healthy calibres vary.
    sides = phantoms(HRF_EYES, seed=1), phantoms(HRF_EYES, seed=2, overrides=doubled)
    assert aucs(*(measured(side, ["patches"]) for side in sides))["vessel"] > 0.9


def test_the_command_writes_a_report_and_json_once(cli, tmp_path, real, clean):
    write_dataset(tmp_path / "<real>.h5", Held(real[:2]), workers=1)
    write_dataset(tmp_path / "noisy.h5", Held(added_noise(clean[:3])), workers=1)
    arguments = ["validate", tmp_path / "noisy.h5", "--real", tmp_path / "<real>.h5", "-o", tmp_path / "out"]
    result = cli(*arguments, "--limit", 2, "--strict", "--workers", 1)
    assert result.returncode == 1
    assert "fail  Noise variance" in result.stdout
    assert "first 2 of the 3" in result.stdout
    saved = json.loads((tmp_path / "out/validation.json").read_text())
    noise = saved["rows"][0]
    assert noise["interval"] == [None, None]  # of two eyes
    assert noise["value"] == pytest.approx(noise["phantom"] / noise["real"])
    assert (noise["verdict"], saved["passed"]) == ("fail", False)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "&lt;real&gt;.h5" in page
    assert "data:image/jpeg" in page
    assert cli(*arguments).returncode == 2


def enlarged(sample):
    image, fov, vessels, disc = (
        layer.repeat(2, axis=0).repeat(2, axis=1)
        for layer in (sample.image, sample.truth.fov, sample.truth.vessels, sample.truth.disc)
    )
    truth = type(sample.truth)(fov=fov, vessels=vessels, disc=disc)
    return replace(sample, image=image, truth=truth, um_per_px=None)


def test_a_larger_side_is_reduced_and_the_result_says_so(clean):
    result = validate(Held(clean[:2]), Held([*map(enlarged, clean[:2])]), checks=["measures"], workers=1)
    assert "2 pictures of the real photographs were reduced" in result.notes[-1]
    for name in ("skeleton_px", "clearance_p95_px", "green"):
        assert result[name].real.value == pytest.approx(result[name].phantom.value, rel=0.05)


def test_a_slightly_narrower_field_is_noted(clean):
    narrower = Held([replace(sample, um_per_px=sample.um_per_px / 1.15) for sample in clean[:2]])
    (note,) = validate(narrower, Held(clean[:2]), checks=["noise"], workers=1).notes
    assert "mm of retina" in note


def test_what_cannot_be_compared_is_refused(clean):
    two = Held(clean[:2])
    narrow = Held([replace(sample, um_per_px=sample.um_per_px / 1.6) for sample in two])
    unlabelled = Held([replace(sample, truth=replace(sample.truth, vessels=None)) for sample in two])
    mixed = Held([enlarged(clean[0]), clean[1]])
    for arguments, options, cause in [
        ([two], {}, "--real"),
        ([two], {"checks": ["patches"]}, "needs real photographs"),
        ([two, two], {"checks": ["nois"]}, "Unknown check"),
        ([two, narrow], {}, "field angle"),
        ([unlabelled, two], {}, "no labelled vessels"),
        ([mixed, mixed], {"checks": ["noise"]}, "one size at a time"),
        ([two[:1], two], {}, "at least 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            validate(*arguments, **options, workers=1)


def test_without_photographs_the_bundled_figures_serve(tmp_path):
    result = validate(phantoms(2, seed=0), checks=["noise"], output=tmp_path / "out", workers=1)
    assert result["noise_variance"].real.value == pytest.approx(0.02, abs=1e-4)
    assert "Phantoms alone" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("01_h", "02_h", True),
        ("02_h", "03_h", False),
        ("01_h", "02_g", False),
        ("Image_01L", "Image_01R", True),
        ("Image_01R", "Image_02L", False),
        ("16_left", "16_right", True),
    ],
)
def test_people_are_told_from_ids(clean, one, other, together):
    people = {person_of(replace(clean[0], id=name, parameters={})) for name in (one, other)}
    assert (len(people) == 1) == together
    assert person_of(replace(clean[0], id=one)) != person_of(replace(clean[0], id=other))
