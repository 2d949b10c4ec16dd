from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundusforge import InputError, Prediction, score_prediction
from fundusforge.benchmark.scoring.tasks.base import Case
from fundusforge.benchmark.scoring.tasks.catalogue import score_case, tasks_for
from fundusforge.datasets.folders.writer import truth_as_prediction, width_sites
from fundusforge.datasets.formats.records import centre_landmarks
from fundusforge.datasets.predictions.on_disk import parts_of
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN


def outcome(eye, part, **parts):
    return score_case(Case(eye), Prediction(**parts), tasks_for([part], eye.truth.measurements.keys))[part]


def test_a_missing_prediction_fails_every_task_with_the_worst_value(eye):
    tasks = tasks_for(parts_of(truth_as_prediction(eye.truth)), eye.truth.measurements.keys)
    outcomes = score_case(Case(eye), Prediction(), tasks)
    assert len(outcomes) == 14
    for task in tasks:
        value, headline = outcomes[task.part].values[task.metrics[0].name], task.metrics[0]
        assert outcomes[task.part].failure == "missing"
        assert value == 0 if headline.better == "higher" else value >= 1


def test_only_the_field_of_view_is_scored(eye):
    beyond = np.where(eye.truth.fov, eye.truth.vessels, np.nan)
    for vessels in (eye.truth.vessels | ~eye.truth.fov, beyond):
        assert score_prediction(eye, Prediction(vessels=vessels))["vessels_dice"] == 1


def test_empty_and_nan_masks_fail_but_empty_against_empty_is_right(eyes, eye):
    black = np.zeros(eye.image.shape[:2])
    assert outcome(eye, "vessels", vessels=black).failure == "empty"
    assert outcome(eye, "vessels", vessels=black * np.nan).failure == "NaN"
    healthy = outcome(eyes[0], "lesions/haemorrhage", lesions={"haemorrhage": black})
    assert (healthy.failure, healthy.values["haemorrhage_f1"]) == ("", 1)


def test_recall_tells_thin_vessels_from_thick_and_one_region_from_another(eye):
    thick = cv2.morphologyEx(eye.truth.vessels.view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))
    values = score_prediction(eye, Prediction(vessels=thick))
    assert values["vessels_recall_width_2_to_4px"] < 0.2 < 0.8 < values["vessels_recall_width_4_to_8px"]
    values = score_prediction(eye, Prediction(vessels=eye.truth.vessels & (np.arange(200) < 80)))
    assert (values["vessels_recall_disc"], values["vessels_recall_macula"]) == (1, 0)


def test_artery_vein_on_all_and_on_detected_vessels(eye):
    true = eye.truth.artery_vein
    labels = np.where(true == VEIN, 0, ARTERY * (true > 0))
    values = score_prediction(eye, Prediction(artery_vein=labels))
    assert (true == CROSSING).any()
    assert values["artery_vein_accuracy"] == (true == ARTERY).sum() / np.isin(true, (ARTERY, VEIN)).sum()
    assert values["artery_vein_detected_accuracy"] == values["artery_vein_artery_dice"] == 1


def test_cup_to_disc_error(eye):
    values = score_prediction(eye, Prediction(disc=eye.truth.disc, cup=eye.truth.disc))
    assert values["cup_cdr_error"] == pytest.approx(1 - 11 / 25)


def test_landmark_errors_in_every_unit(eye):
    true = eye.truth.landmarks
    values = score_prediction(eye, Prediction(landmarks=replace(true, points=true.points + np.array([3, 4]))))
    assert values["disc_error_px"] == values["fovea_error_px"] == pytest.approx(values["arch_error_px"]) == 5
    assert (values["fovea_error_r"], values["fovea_error_um"]) == (5 / 12, 350)
    assert values["fovea_error_540px"] == pytest.approx(5 * 540 / 152, rel=0.02)
    assert (values["fovea_within_r4"], values["fovea_within_r2"], values["disc_found"]) == (0, 1, 1)
    assert values["arch_curve_distance_px"] < 5


def test_a_disc_of_the_wrong_size_is_not_found_and_a_mask_gives_a_centre(eye):
    landmarks = centre_landmarks(eye.truth.landmarks.disc, disc_radius_px=20)
    assert score_prediction(eye, Prediction(landmarks=landmarks))["disc_found"] == 0
    mask = np.roll(eye.truth.disc, 2, axis=1)
    mask[0, -1] = True
    assert score_prediction(eye, Prediction(disc=mask))["disc_error_px"] == pytest.approx(2)


def test_widths_from_points_and_from_a_coarse_graph(eye):
    sites, graph = width_sites(eye.truth), eye.truth.graph
    values = score_prediction(eye, Prediction(widths=sites[sites[:, 1] < 84] + (0, 0, 0.5)))
    assert values["widths_success"] == (sites[:, 1] < 84).mean() < 1
    assert (values["widths_bias_px"], values["widths_sd_px"]) == pytest.approx((0.5, 0))
    ends = np.isin(np.arange(240) % 40, (0, 39))
    coarse = replace(graph, points=graph.points[ends], widths=graph.widths[ends], offsets=graph.offsets // 20)
    values = score_prediction(eye, Prediction(graph=coarse))
    assert (values["widths_success"], values["widths_error_px"], values["bifurcations_f1"]) == (1, 0, 1)


def test_a_bifurcation_reported_twice_counts_once(eye):
    values = score_prediction(eye, Prediction(bifurcations=eye.truth.bifurcations[[0, 0], :2]))
    assert values["bifurcations_precision"] == values["bifurcations_recall"] == 0.5


def test_slips_of_format_are_pointed_out(eye):
    truth = eye.truth
    swapped_classes = np.choose(truth.artery_vein, [0, VEIN, ARTERY, CROSSING])
    slips = {
        "inverted": outcome(eye, "vessels", vessels=~truth.vessels),
        "threshold": outcome(eye, "disc", disc=truth.disc * np.uint8(2)),
        "classes look swapped": outcome(eye, "artery_vein", artery_vein=swapped_classes),
        "x and y": outcome(eye, "fovea", landmarks=centre_landmarks(None, truth.landmarks.fovea[::-1])),
        "normalised": outcome(eye, "widths", widths=width_sites(truth) / (200, 160, 1)),
    }
    for words, found in slips.items():
        assert words in found.hints[0]


def test_a_mask_of_another_size_is_resized_only_if_asked_and_never_stretched(eye):
    doubled = Prediction(vessels=eye.truth.vessels.repeat(2, axis=0).repeat(2, axis=1))
    with pytest.raises(InputError, match=r"400x320.*200x160.*--resize"):
        score_prediction(eye, doubled)
    assert score_prediction(eye, doubled, resize=True)["vessels_dice"] == 1
    for shape in ((160, 160), (200, 160)):
        with pytest.raises(InputError, match="aspect ratio"):
            score_prediction(eye, Prediction(vessels=np.ones(shape, bool)), resize=True)


def test_a_speck_does_not_move_the_cup_to_disc_ratio(eye):
    cup = eye.truth.cup.copy()
    cup[5:8, 150] = True
    assert score_prediction(eye, Prediction(disc=eye.truth.disc, cup=cup))["cup_cdr_error"] == 0


def test_pixels_that_the_truth_ignores_count_for_nothing(eye):
    ignored = np.broadcast_to(np.arange(200) > 125, eye.truth.fov.shape)
    masks = {
        "vessels": eye.truth.vessels & ~ignored,
        "haemorrhage": eye.truth.lesions["haemorrhage"] & ~ignored,
    }
    truth = replace(eye.truth, vessels=masks["vessels"], lesions=masks, ignored=dict.fromkeys(masks, ignored))
    wrong = np.roll(masks["vessels"], -1, axis=1)
    given = {"vessels": wrong | ignored, "haemorrhage": masks["haemorrhage"] | ignored}
    values = score_prediction(replace(eye, truth=truth), given)
    background = eye.truth.fov & ~ignored & ~masks["vessels"]
    assert values["vessels_fpr"] == pytest.approx(wrong[background].mean())
    assert values["haemorrhage_f1"] == values["haemorrhage_pr_auc"] == 1
