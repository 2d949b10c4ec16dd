import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fundusforge import Dataset, InputError, Prediction, Sample, Truth, score, score_prediction


class Graded(Dataset):
    def __init__(self, **columns):
        self.columns = columns

    @property
    def ids(self):
        return [f"eye{index:03}" for index in range(len(next(iter(self.columns.values()))))]

    def sample(self, index):
        truth = Truth(grades={name: values[index] for name, values in self.columns.items()})
        return Sample(f"eye{index:03}", np.zeros((1, 1, 3), np.uint8), truth, None, "ab"[index % 2])


def answers(**columns):
    return {each.id: Prediction(grades=each.truth.grades) for each in Graded(**columns)}


def noisy(seed, count=60):
    """True retinopathy grades, and a grader's probabilities of each level, with ties among them."""
    random = np.random.default_rng(seed)
    true = random.permutation(np.arange(count) % 5)
    odds = np.exp(-np.abs(np.arange(5) - (true + random.normal(0, 0.9, count).round(1))[:, None]))
    return true, odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_agrees_with_scikit_learn(seed):
    true, chances = noisy(seed)
    given = answers(**{f"dr_grade_p{level}": chances[:, level] for level in range(5)})
    scores = score(Graded(dr_grade=true), {"net": given}, workers=1)
    called, referable = chances.argmax(axis=1), chances[:, 2:].sum(axis=1)
    fpr, tpr, _ = metrics.roc_curve(true >= 2, referable, drop_intermediate=False)
    expected = {
        "dr_grade_kappa": metrics.cohen_kappa_score(true, called, weights="quadratic"),
        "dr_grade_correct": metrics.accuracy_score(true, called),
        "dr_grade_roc_auc_from_4": metrics.roc_auc_score(true == 4, chances[:, 4]),
        "dr_grade_brier": ((chances - np.eye(5)[true]) ** 2).sum(axis=1).mean(),
        "referable_dr_roc_auc": metrics.roc_auc_score(true >= 2, referable),
        "referable_dr_kappa": metrics.cohen_kappa_score(true >= 2, called >= 2),
        "referable_dr_sensitivity": metrics.recall_score(true >= 2, called >= 2),
        "referable_dr_specificity": metrics.recall_score(true < 2, called < 2),
        "referable_dr_sensitivity_at_90": tpr[fpr <= 0.1].max(),
        "referable_dr_brier": metrics.brier_score_loss(true >= 2, referable),
    }
    assert {name: scores.mean(name) for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_class_and_its_probability_are_each_used_for_what_they_say():
    truth = Graded(glaucoma=[0, 0, 1, 1])
    chances = [0.15, 0.15, 0.15, 0.95]
    both = score(truth, {"a": answers(glaucoma=[0, 0, 1, 1], glaucoma_probability=chances)}, workers=1)
    assert (both.mean("glaucoma_correct"), both.mean("glaucoma_roc_auc")) == (1, 0.75)
    assert both.mean("glaucoma_calibration_error") == pytest.approx((0.55 + 0.05) / 4)
    alone = {"a": answers(glaucoma=chances)}
    assert score(truth, alone, workers=1).mean("glaucoma_sensitivity") == 0.5
    assert score(truth, alone, threshold=0.1, workers=1).mean("glaucoma_sensitivity") == 1


def test_a_regression_is_rounded_for_kappa_and_not_for_the_area():
    scores = score(Graded(dr_grade=[0, 1, 4]), {"a": answers(dr_grade=[-0.3, 0.4, 4.6])}, workers=1)
    assert scores.entrants[0].values["dr_grade_predicted"].tolist() == [0, 0, 4]
    assert scores.mean("dr_grade_roc_auc_from_1") == 1


def test_a_missing_grade_is_the_farthest_one():
    given = answers(dr_grade=[0, 1, 3, 4])
    del given["eye002"]
    scores = score(Graded(dr_grade=[0, 1, 3, 4]), {"a": given}, workers=1)
    worst = metrics.cohen_kappa_score([0, 1, 3, 4], [0, 1, 0, 4], labels=range(5), weights="quadratic")
    assert scores.mean("dr_grade_kappa") == pytest.approx(worst)
    assert {(each.image, each.reason) for each in scores["a"].failures} == {("eye002", "missing")}


@pytest.mark.parametrize(
    ("grades", "words"),
    [
        ({"dr_grade": 5}, "from 0 to 4"),
        ({"referable_dr_probability": 87}, "between 0 and 1"),
        ({"dr_grade_p0": 0.9, "dr_grade_p1": 0.9}, "add up to 1.8"),
    ],
)
def test_impossible_grades_are_refused(grades, words):
    with pytest.raises(InputError, match=f"eye000.*{words}"):
        score(Graded(dr_grade=[2]), {"a": {"eye000": Prediction(grades=grades)}}, workers=1)


def test_one_level_in_every_eye_is_ranked_by_accuracy():
    rivals = {"a": answers(glaucoma=[0.1] * 8), "b": answers(glaucoma=[0.9] * 8)}
    scores = score(Graded(glaucoma=[0] * 8), rivals, workers=1)
    assert scores.headline(scores.tasks[0]).name == "glaucoma_correct"
    assert [place.rank for place in scores.standings(scores.tasks[0])] == [1, 2]


def test_one_image_is_scored_without_a_set(eye):
    sample = replace(eye, truth=replace(eye.truth, grades={"dr_grade": 3}))
    values = score_prediction(sample, Prediction(grades={"dr_grade": 2}))
    assert (values["dr_grade_correct"], values["dr_grade_error"], values["referable_dr_correct"]) == (0, 1, 1)


def test_the_report_of_graders(tmp_path):
    true, chances = noisy(0)
    rivals = {"guess": answers(dr_grade=np.arange(60) % 3), "net": answers(dr_grade=chances.argmax(axis=1))}
    scores = score(Graded(dr_grade=true), rivals, tmp_path, workers=1)
    summary = pd.read_csv(tmp_path / "summary.csv")
    pd.testing.assert_frame_equal(summary, scores.to_dataframe(), check_dtype=False)
    kappa = summary.set_index(["algorithm", "metric"]).loc["net", "dr_grade_kappa"]
    assert kappa["low"] < kappa["mean"] == kappa["pooled"] < kappa["high"] and kappa["count"] == 60
    document = json.loads((tmp_path / "scores.json").read_text())
    board, net = document["leaderboards"]["grades/dr_grade"], document["algorithms"]["net"]
    assert [(row["algorithm"], row["metric"], row["rank"]) for row in board] == [
        ("net", "dr_grade_kappa", 1),
        ("guess", "dr_grade_kappa", 2),
    ]
    called = chances.argmax(axis=1)
    assert net["confusion"]["dr_grade"] == metrics.confusion_matrix(true, called).tolist()
    odd = metrics.cohen_kappa_score(true[1::2], called[1::2], labels=range(5), weights="quadratic")
    assert net["by_population"]["dr_grade_kappa"]["b"]["mean"] == pytest.approx(odd)
    assert scores.shortfalls({"dr_grade_kappa": 0.5})[0].startswith("guess")


def test_among_rivals_an_impossible_grade_fails_its_image_alone():
    rivals = {"a": answers(dme_grade=[0, 7, 2]), "b": answers(dme_grade=[0, 1, 2])}
    (failure,) = score(Graded(dme_grade=[0, 1, 2]), rivals, workers=1)["a"].failures
    assert failure.image == "eye001" and "dme_grade is 7" in failure.reason
