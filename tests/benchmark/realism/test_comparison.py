import numpy as np
import pytest
from scipy.stats import kendalltau

from fundusforge.benchmark.realism.classifier import patch_rows, telling_features
from fundusforge.benchmark.realism.comparison import measure_rows, noise_rows, rank_rows
from fundusforge.benchmark.realism.measures.segmenters import SEGMENTERS
from fundusforge.benchmark.realism.records import MeasuredPicture

VALUES = np.linspace(9, 11, 12)


def records(name, values, eyes_each=1):
    return [MeasuredPicture(str(i), str(i // eyes_each), {name: value}) for i, value in enumerate(values)]


def tips_row(real, phantoms):
    return next(
        row for row in measure_rows(records("tips", real), records("tips", phantoms)) if row.name == "tips"
    )


@pytest.mark.parametrize(
    ("shift_sds", "stretch", "verdict"),
    [
        (0, 1, "pass"),
        (0.9, 1.9, "pass"),
        (1.1, 1, "fail"),
        (-1.1, 1, "fail"),
        (0, 0.45, "fail"),
        (0, 2.1, "fail"),
    ],
)
def test_a_measure_must_match_in_mean_and_in_spread(shift_sds, stretch, verdict):
    row = tips_row(VALUES, 10 + (VALUES - 10) * stretch + shift_sds * VALUES.std(ddof=1))
    assert (row.result.value, row.spread_ratio) == pytest.approx((shift_sds, stretch))
    assert row.result.interval[0] < shift_sds < row.result.interval[1]
    assert row.verdict == verdict


def test_what_only_the_phantoms_lack_fails():
    assert tips_row(VALUES, VALUES * np.nan).verdict == "fail"
    assert tips_row(VALUES * np.nan, VALUES).verdict == "not measured"


def test_a_second_eye_of_the_same_people_does_not_narrow_the_interval():
    once, twice = records("noise_variance", VALUES), records("noise_variance", np.repeat(VALUES, 2), 2)
    assert noise_rows(twice, once)[0].real.interval == pytest.approx(noise_rows(once, once)[0].real.interval)


@pytest.mark.parametrize("seed", range(3))
def test_rank_agreement_is_kendalls_tau(seed):
    dice = np.random.default_rng(seed).random((2, len(SEGMENTERS)))
    sides = [
        [MeasuredPicture("a", "a", {f"{n}_dice": d for n, d in zip(SEGMENTERS, side, strict=True)})]
        for side in dice
    ]
    assert rank_rows(*sides)[0].result.value == pytest.approx(kendalltau(*dice).statistic)


def people_with_patches(count, random, *, shift=0.0, personal=0.0):
    """Two eyes each. ``shift`` moves the feature "f0"; ``personal`` is the SD of each person's own offset."""
    made = []
    for person in range(count):
        centre = random.normal(0, personal, 8) + shift * np.eye(8)[0]
        for eye in "LR":
            features = {f"f{i}": mean + random.normal(size=15) for i, mean in enumerate(centre)}
            made.append(MeasuredPicture(f"{person}{eye}", str(person), {}, {"background": features}))
    return made


def test_the_classifier_nears_the_best_possible_auc_and_names_the_cause():
    random = np.random.default_rng(0)
    real, phantoms = people_with_patches(8, random), people_with_patches(16, random, shift=1.5)
    background, vessel, _ = patch_rows(real, phantoms, draws=2, workers=1)
    assert background.result.value == pytest.approx(0.856, abs=0.05)  # the normal CDF of 1.5 / sqrt(2)
    assert background.real.value == pytest.approx(0.5, abs=0.1)
    assert (background.verdict, vessel.verdict) == ("fail", "not measured")
    assert telling_features(real, phantoms, "background")[0].feature == "f0"


def test_knowing_the_people_does_not_help_the_classifier():
    random = np.random.default_rng(0)
    real, phantoms = (people_with_patches(12, random, personal=5) for _ in range(2))
    row = patch_rows(real, phantoms, draws=2, workers=1)[0]
    assert row.result.value < 0.7  # folds by eye would give 1
