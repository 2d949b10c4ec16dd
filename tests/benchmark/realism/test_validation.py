"""Small sketched eyes stand in for both sides: the instrument must pass their like, and fail spoiled ones."""

import json
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import pytest

from fundusforge import Dataset, InputError, Sample, Truth, phantoms, score_prediction, validate
from fundusforge.benchmark.algorithms.base import Algorithm, Attempt
from fundusforge.benchmark.realism import likeness
from fundusforge.benchmark.realism.measures.eyes import eye_at_scale, person_of
from fundusforge.benchmark.realism.records import measure_sample
from fundusforge.benchmark.realism.validation import compare
from fundusforge.datasets.hdf5.writer import write_dataset
from fundusforge.datasets.observers import Observer, as_observed, fingerprint
from fundusforge.datasets.types import Prediction

EYES, SIDE, FIELD = 8, 256, 244
CHECKS = ("noise", "segmenters", "measures", "patches")


@dataclass
class Held(Dataset):
    samples: list
    described: dict = field(default_factory=dict)

    @property
    def ids(self):
        return [sample.id for sample in self.samples]

    @property
    def description(self):
        return self.described

    def sample(self, index):
        return self.samples[index]


class Darker(Algorithm):
    """Calls a pixel a vessel if it is this much darker than its surroundings."""

    def __init__(self, step, declines=()):
        self.name, self.step, self.declines = f"darker-{step}", step, declines

    def attempts(self, photographs):
        for photograph in photographs:
            green = photograph.image[..., 1]
            found = Prediction(vessels=cv2.medianBlur(green, 21) - green.astype(int) > self.step)
            yield Attempt.of(photograph.id, None if photograph.id in self.declines else found, 0.0)


def sketch(seed, *, noise=1.0, texture=1.0, streaks=30, widths=1, contrast=1.0):
    """An eye of its own, whose traits are spread evenly over any few seeds running."""
    random, trait = np.random.default_rng(seed), seed * 0.618 % 1
    y, x = np.mgrid[:SIDE, :SIDE]
    fov, disc = np.hypot(x - 128, y - 128) < FIELD / 2, np.hypot(x - 60, y - 128) < 15
    vessels, lines = np.zeros((2, SIDE, SIDE), np.uint8)
    for index, heading in enumerate(np.linspace(-2.2, 2.2, 8 + seed % 4)):
        steps = 6 * np.exp(1j * (heading + np.cumsum(random.normal(0, 0.1, 40))))
        path = (60 + 128j + np.cumsum(steps))[:, None].view(float).astype(np.int32)
        cv2.polylines(vessels, [path], False, 1, widths * (2, 2, 3)[index % 3])
    shade = 1 + texture * (0.1 + 0.1 * trait) * cv2.GaussianBlur(random.normal(size=fov.shape), (0, 0), 2)
    colour, depth = np.add((165, 85, 35), 10 * trait), contrast * (0.35 - 0.1 * trait)
    grain = random.normal(0, noise, (SIDE, SIDE, 3))
    for start in random.integers(0, SIDE, (streaks, 2)):
        cv2.line(lines, start.tolist(), (start + random.integers(-25, 26, 2)).tolist(), 1)
    shade *= cv2.GaussianBlur((1 + 0.4 * disc) * (1 - depth * (vessels | lines)), (0, 0), 0.7)
    image = np.rint(fov[..., None] * (shade[..., None] * colour + grain)).clip(0, 255).astype(np.uint8)
    truth = Truth(fov=fov, vessels=fov & (vessels > 0), disc=disc)
    return Sample(f"eye-{seed}", image, truth, 60.0, parameters={"seed": seed})


def sketches(first, count=EYES, **spoiling):
    return [sketch(first + index, **spoiling) for index in range(count)]


def measured(samples, checks=CHECKS):
    return [measure_sample(sample, FIELD, checks) for sample in samples]


def unlabelled(samples):
    return [replace(sample, truth=replace(sample.truth, vessels=None)) for sample in samples]


@pytest.fixture(scope="module")
def real():
    return measured(sketches(0))


@pytest.fixture(scope="module")
def clean():
    return sketches(100, 4)


@pytest.fixture(autouse=True)
def no_network_at_hand(monkeypatch):
    monkeypatch.setattr(likeness, "is_at_hand", lambda _: False)


def test_other_eyes_of_the_same_kind_pass(real):
    rows = compare(real, measured(sketches(100)), CHECKS, draws=1, workers=1)
    assert all(row.within_limits for row in rows), [row.name for row in rows if not row.within_limits]


@pytest.mark.parametrize(
    ("spoiling", "check", "failing", "affected"),
    [
        ({"noise": 5}, "noise", {"noise_variance"}, ("background", "vessel", "disc")),
        ({"texture": 0}, "measures", {"band_2", "band_4"}, ("background",)),
        ({"streaks": 400}, "segmenters", {"line_fpr", "frangi_fpr", "line_dice"}, ("background",)),
        ({"widths": 3}, "measures", {"vessel_share", "width_p90_px", "width_p99_px"}, ("vessel",)),
    ],
)
def test_spoiled_eyes_fail(real, spoiling, check, failing, affected):
    checks = [check, "patches"]
    rows = compare(real[:6], measured(sketches(100, 6, **spoiling), checks), checks, draws=1, workers=1)
    assert failing <= {row.name for row in rows if not row.within_limits}
    assert min(row.result.value for row in rows if row.name.removeprefix("auc_") in affected) > 0.9


def test_the_command_writes_a_report_and_replaces_only_its_own(cli, tmp_path, clean):
    write_dataset(tmp_path / "<real>.h5", Held(clean[:2]), workers=1)
    write_dataset(tmp_path / "noisy.h5", Held(sketches(0, 3, noise=5)), workers=1)
    (tmp_path / "mine.py").write_text("def find(image):\n    return image[..., 1] < 75\n")
    arguments = ["validate", tmp_path / "noisy.h5", "--real", tmp_path / "<real>.h5", "-o", tmp_path / "out"]
    arguments += ["--limit", 2, "--workers", 1, "--check", "noise"]
    result = cli(*arguments, "--strict", "--check", "rank", "--algorithm", f"{tmp_path}/mine.py:find")
    assert result.returncode == 1
    assert all(text in result.stdout for text in ("fail  Noise variance", "first 2 of the 3", "Real rank"))
    saved = json.loads((tmp_path / "out/validation.json").read_text())
    noise = next(row for row in saved["rows"] if row["check"] == "noise")
    assert noise["value"] == pytest.approx(noise["phantom"] / noise["real"])
    assert (noise["verdict"], saved["passed"]) == ("fail", False)
    assert saved["algorithms"][0]["metric"] == "vessels_dice"
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "&lt;real&gt;.h5" in page
    assert "data:image/jpeg" in page
    assert (tmp_path / "out/figures/algorithms.pdf").exists()
    assert cli(*arguments).returncode == 2
    assert cli(*arguments, "--overwrite").returncode == 0
    assert not (tmp_path / "out/figures/algorithms.pdf").exists()


def test_algorithms_scores_error_and_order_are_those_of_scoring_them(clean):
    faint, algorithms = sketches(0, 4, contrast=0.5), [Darker(step) for step in (5, 12, 18)]
    result = validate(Held(faint), Held(clean), algorithms=algorithms, checks=["algorithms"], workers=1)
    real, made = (
        np.mean(
            [
                [
                    score_prediction(eye, each.attempt(eye.photograph).prediction)["vessels_dice"]
                    for eye in side
                ]
                for each in algorithms
            ],
            axis=1,
        )
        for side in (clean, faint)
    )
    assert [each.row.real.value for each in result.forecasts] == pytest.approx(real)
    assert [each.row.result.value for each in result.forecasts] == pytest.approx(made - real)
    assert [each.phantom_rank for each in result.forecasts] == (1 + np.argsort(np.argsort(-made))).tolist()
    assert result["vessels_dice_error"].result.value == pytest.approx(np.abs(made - real).mean())
    agreeing = [(real[i] > real[j]) == (made[i] > made[j]) for i, j in ((0, 1), (0, 2), (1, 2))]
    assert result["vessels_dice_tau"].result.value == pytest.approx(2 * np.mean(agreeing) - 1)
    assert result["vessels_dice_tau"].verdict == result["vessels_dice_error"].verdict == "fail"
    assert result.to_dataframe().set_index("name").loc["vessels_dice_error", "limits_high"] == 0.025
    assert len(repr(result)) < 200 and "<table" in result._repr_html_()


def test_a_missing_answer_counts_as_the_worst_and_is_told(clean):
    both = [Darker(12), Darker(12, declines=[eye.id for eye in clean[1:]])]
    result = validate(Held(sketches(0, 2)), Held(clean), algorithms=both, checks=["algorithms"], workers=1)
    whole, patchy = (each.row.real.value for each in result.forecasts)
    assert patchy == pytest.approx(whole / 4, abs=0.02)
    assert "no answer for 3 of the 4 pictures of the real" in result.notes[-1]


def test_phantoms_are_compared_through_their_observers_labels():
    exact = phantoms(2, seed=0, camera="256x256")
    made = Held(list(exact), {"observer": vars(Observer(widening=2))})
    options = {"algorithms": Darker(5), "checks": ["measures"], "workers": 1}
    result = validate(made, Held(list(as_observed(made))), **options)
    assert result["vessel_share"].result.value == result.forecasts[0].row.result.value == 0
    assert validate(made, Held(list(exact)), **options)["vessel_share"].result.value > 1


def test_without_labels_the_checks_that_need_none_run_and_scores_are_a_forecast(clean, monkeypatch):
    monkeypatch.setattr("fundusforge.benchmark.realism.validation.DRAWS", 1)
    result = validate(Held(clean[2:]), Held(unlabelled(clean[:2])), algorithms=Darker(12), workers=1)
    names = {row.name for row in result.rows}
    assert {"noise_variance", "band_2", "green", "auc_background"} <= names
    assert not names & {
        "vessel_share",
        "contrast_thin",
        "line_dice",
        "tortuosity",
        "auc_vessel",
        "kendall_tau",
    }
    assert any("no vessel labels" in note for note in result.notes)
    (forecast,) = result.forecasts
    assert forecast.row.verdict == "not measured" and forecast.row.phantom.value > 0.5
    assert "1 more have no verdict" in result.headline


def test_pictures_without_labels_are_left_out_of_the_rows_that_need_them(clean):
    result = validate(
        Held(clean[:2]), Held(clean[:2] + unlabelled(clean[2:3])), checks=["measures"], workers=1
    )
    assert result["vessel_share"].result.value == 0 != result["green"].result.value
    assert "use 2 of the 3 pictures" in result.notes[-1]


@pytest.mark.parametrize(
    ("seen", "sources", "fitted"),
    [([1], [], True), ([2], ["DRIVE"], False), ([], ["DRIVE"], True), ([], ["HRF"], False)],
)
def test_the_classifier_has_no_verdict_on_photographs_that_the_profile_saw(
    clean, monkeypatch, seen, sources, fitted
):
    monkeypatch.setattr(
        "fundusforge.benchmark.realism.classifier._fit_and_score", lambda *given: given[2][:, 0]
    )
    profile = {
        "photographs": [fingerprint(clean[index].image) for index in seen],
        "sources": [{"name": name} for name in sources],
    }
    made, real = Held(clean[2:], {"profile": profile}), Held(clean[:2], {"layout": "DRIVE"})
    result = validate(made, real, checks=["patches"], workers=1)
    assert result.fitted == fitted == ("fitted on these" in result.headline)
    assert {row.verdict == "no verdict" for row in result.rows} == {fitted}
    assert not (fitted and result.passed)


def enlarged(sample):
    image, fov, vessels, disc = (
        layer.repeat(2, axis=0).repeat(2, axis=1)
        for layer in (sample.image, sample.truth.fov, sample.truth.vessels, sample.truth.disc)
    )
    return replace(sample, image=image, truth=Truth(fov=fov, vessels=vessels, disc=disc), um_per_px=None)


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
    mixed = Held([enlarged(clean[0]), clean[1]])
    for arguments, options, cause in [
        ([two], {}, "--real"),
        ([two], {"checks": ["patches"]}, "needs real photographs"),
        ([two], {"algorithms": "line"}, "needs real photographs"),
        ([two, two], {"checks": ["algorithms"]}, "--algorithm"),
        ([two, two], {"checks": ["nois"]}, "Unknown check"),
        ([two, narrow], {}, "field angle"),
        ([two, Held(unlabelled(two))], {"checks": ["shapes"]}, "no labelled vessels"),
        ([mixed, mixed], {"checks": ["noise"]}, "one size at a time"),
        ([two[:1], two], {}, "at least 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            validate(*arguments, **options, workers=1)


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


def test_pixels_that_the_labels_ignore_are_not_measured_as_bare_retina(clean):
    whole, ignored = clean[0], np.indices((SIDE, SIDE))[0] < SIDE // 3
    truth = replace(whole.truth, vessels=whole.truth.vessels & ~ignored, ignored={"vessels": ignored})
    partial = eye_at_scale(replace(whole, truth=truth), FIELD)
    assert np.array_equal(partial.fov, eye_at_scale(whole, FIELD).fov & ~ignored)
