import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from fundusforge import InputError, Prediction, open_dataset, score, score_prediction
from fundusforge.benchmark.scoring.tasks.catalogue import FIXED_TASKS
from fundusforge.datasets.folders.writer import truth_as_prediction, write_sample, write_tables
from fundusforge.datasets.formats.pictures import write_png
from fundusforge.datasets.observers import Observer, as_observed
from fundusforge.datasets.renaming import Renamed
from fundusforge.generator.phantoms import phantoms


def assert_perfect(scores):
    entrant = scores.entrants[0]
    assert not entrant.failures and not scores.notes
    for task in scores.tasks:
        values = [(metric, entrant.column(metric.name)) for metric in task.metrics]
        values += [
            (metric, np.array([scores.pooled(entrant)[metric.name]])) for metric in task.pooled_metrics
        ]
        for metric, column in values:
            if metric.better and not metric.name.endswith("_observer"):  # they draw other masks
                expected = float(metric.better == "higher")
                assert column[~np.isnan(column)] == pytest.approx(expected, abs=1e-9), metric.name


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def masks_in(folder, eyes, layer="vessels", name="{}.png"):
    for eye in eyes:
        write_png(folder / name.format(eye.id), getattr(eye.truth, layer))
    return folder


def test_an_export_is_perfect_against_its_dataset_and_against_itself(eyes, exported):
    for data in (eyes, exported):
        scores = score(data, exported, workers=1)
        assert len(scores.tasks) == 14
        assert_perfect(scores)
        assert scores.entrants[-1].role == "baseline"


def test_truth_needs_no_photographs(exported, tmp_path):
    shutil.copytree(exported, tmp_path / "truth", ignore=shutil.ignore_patterns("images"))
    assert_perfect(score(tmp_path / "truth", exported, tasks="vessels", workers=1))
    with pytest.raises(InputError, match="no images folder"):
        open_dataset(tmp_path / "truth")


def test_pooled_values_agree_with_scikit_learn(eyes):
    random = np.random.default_rng(0)
    maps = [np.uint8(random.integers(0, 180, eye.truth.fov.shape) + 70 * eye.truth.vessels) for eye in eyes]
    given = {eye.id: Prediction(vessels=maps[i] / 255 if i % 2 else maps[i]) for i, eye in enumerate(eyes)}
    scores = score(eyes[:3], {"noisy": given}, threshold=0.6, workers=1)
    true = np.concatenate([eye.truth.vessels[eye.truth.fov] for eye in eyes[:3]])
    levels = np.concatenate([each[eyes[0].truth.fov] for each in maps[:3]])
    assert scores.mean("pooled_vessels_roc_auc") == pytest.approx(metrics.roc_auc_score(true, levels))
    assert scores.mean("pooled_vessels_pr_auc") == pytest.approx(
        metrics.average_precision_score(true, levels)
    )
    assert scores.mean("pooled_vessels_dice") == pytest.approx(metrics.f1_score(true, levels / 255 >= 0.6))


def test_froc_counts_false_lesions_at_each_threshold(eyes):
    given = {}
    for eye in eyes:
        probability = eye.truth.lesions["haemorrhage"] * np.where(np.arange(200) > 120, 0.9, 0.3)
        probability[10, 10] = 0.6
        given[eye.id] = Prediction(lesions={"haemorrhage": probability})
    scores = score(eyes, {"lesions": given}, workers=1)
    assert scores.mean("pooled_haemorrhage_froc") == pytest.approx((3 * 0.5 + 4 * 1) / 7)
    assert scores.mean("pooled_haemorrhage_precision") == pytest.approx(4 / 12)
    assert scores.mean("pooled_haemorrhage_recall") == 0.5


def test_a_missing_file_counts_unless_left_out_on_request(eyes, tmp_path):
    folder = masks_in(tmp_path / "mine", eyes[2:], name="{}_SEG.PNG")
    scores = score(eyes, folder, workers=1)
    assert scores.mean("vessels_dice") == 0.75
    assert [(each.image, each.reason) for each in scores["mine"].failures] == [
        (f"eye_{i}", "missing") for i in "01"
    ]
    for options in ({"only_predicted": True}, {"match": "EYE_[23]"}):
        scores = score(eyes, folder, workers=1, **options)
        assert (scores.mean("vessels_dice"), scores.notes) == (1, [])


def test_bare_files_need_a_task_only_where_they_are_ambiguous(eyes, exported, tmp_path):
    cups = masks_in(tmp_path / "round", eyes, "cup")
    with pytest.raises(InputError, match="--task"):
        score(eyes, cups, workers=1)
    assert score(eyes, cups, tasks="cup", workers=1).mean("cup_dice") == 1
    shutil.copytree(exported / "artery_vein", tmp_path / "coloured")
    assert score(eyes, tmp_path / "coloured", workers=1).mean("artery_vein_accuracy") == 1
    table = tmp_path / "points.csv"
    table.write_text("Image No;X- Coordinate;Y - Coordinate\nEYE_0.jpg;120;92,5\n")
    with pytest.raises(InputError, match="--task"):
        score(eyes, table, workers=1)
    assert score(eyes[:1], table, tasks="fovea", workers=1).mean("fovea_error_px", "points") == 2.5


def test_predictions_that_cannot_be_scored_are_refused(eyes, exported, tmp_path):
    with pytest.raises(InputError, match=r"no prediction pairs.*other-eye_0"):
        score(eyes, masks_in(tmp_path / "strangers", eyes, name="other-{}.png"))
    with pytest.raises(InputError, match="no truth"):
        score(exported / "images", exported / "vessels", workers=1)
    with pytest.raises(InputError, match="Unknown task"):
        score(eyes, exported, tasks="vesels")


def test_algorithms_of_one_name_are_told_apart(eyes, tmp_path):
    folders = [masks_in(tmp_path / name / "out", eyes[:1]) for name in "ab"]
    assert [entrant.name for entrant in score(eyes[:1], folders).entrants] == ["a/out", "b/out"]


def test_the_report(eyes, exported, tmp_path):
    hostile = "=<b>50%_off</b>|$x$"
    spoilt = {}
    for eye in eyes[1:]:
        true, tortuosity = eye.truth.landmarks, eye.truth.measurements["tortuosity"]
        spoilt[eye.id] = replace(
            truth_as_prediction(eye.truth),
            vessels=np.roll(eye.truth.vessels, 2, axis=0),
            landmarks=replace(true, points=true.points + 3),
            measurements={"tortuosity": 3 * tortuosity, "tortuosity_density": tortuosity**2},
        )
    score(eyes, {hostile: spoilt, "exact": exported}, tmp_path, worst=1, workers=1)
    document = json.loads((tmp_path / "scores.json").read_text())
    board = document["leaderboards"]["vessels"]
    assert [(row["algorithm"], row["rank"]) for row in board] == [("exact", 1), (hostile, 2)]
    own = document["algorithms"][hostile]
    assert own["by_population"]["vessels_dice"]["healthy"]["count"] == 4
    assert own["agreement"]["tortuosity_density"] == {
        "count": 7,
        "spearman": pytest.approx(1),
        "true_column": "tortuosity",
    }
    assert "tortuosity of 3.42 for a true 1.14" in document["notes"][0]
    per_image = rows(tmp_path / "per_image.csv")
    assert [row["algorithm"] for row in per_image] == [f"'{hostile}"] * 8 + ["exact"] * 8
    assert (per_image[0]["vessels_dice"], per_image[0]["failed"][:7]) == ("0.0", "vessels")
    assert {row["image"] for row in rows(tmp_path / "failures.csv")} == {"eye_0"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "&lt;b&gt;" in page and "mean shape (baseline)" in page
    assert page.count('src="') == page.count('src="data:image/') > 10
    assert r"50\%\_off\textless{}/b\textgreater{}\textbar{}\$" in (tmp_path / "tables.tex").read_text("utf-8")
    assert r"\</b\>\|\$x\$" in (tmp_path / "tables.md").read_text("utf-8")


def test_the_command_serves_continuous_integration_and_overwrites_nothing(cli, exported, tmp_path):
    command = ("score", exported, exported / "disc", "-o", tmp_path, "--match", "eye_0", "--workers", 1)
    assert cli(*command, "--fail-under", "disc_dice=1", "--fail-under", "disc_error_px=0.5").returncode == 0
    assert "already exists" in cli(*command).stderr
    failed = cli(*command, "--overwrite", "--task", "disc", "--fail-under", "disc_dice=1.5")
    assert failed.returncode == 1 and "disc_dice is 1, which is worse than 1.5" in failed.stderr
    assert "disc_dice" in cli(*command, "--overwrite", "--fail-under", "disk_dice=1").stderr


def test_chase_second_observer(real_data):
    scores = score(real_data / "CHASE_DB1", workers=1)
    assert round(scores.mean("vessels_dice", "second observer"), 3) == 0.761


def test_vascx_output(real_data):
    output = real_data / "vascx-output"
    scores = score(real_data / "HRF", output, tool="vascx", only_predicted=True, tasks="vessels", workers=1)
    assert scores.entrants[0].values["vessels_dice"].round(2).tolist() == [0.77, 0.77]
    with pytest.raises(InputError, match="--from vascx"):
        score(real_data / "HRF", output)


def test_an_export_of_phantoms_is_perfect(tmp_path):
    dataset = phantoms(2, seed=0, camera="drive")
    write_tables(tmp_path, [write_sample(tmp_path, sample) for sample in dataset])
    scores = score(dataset, tmp_path, workers=1)
    assert set(FIXED_TASKS) < set(scores.tasks)
    assert_perfect(scores)


def test_a_blind_submission_is_scored_with_its_key(cli, exported, tmp_path):
    blind, key = tmp_path / "blind", tmp_path / "key.json"
    assert cli("export", exported, blind, "--blind", "--key", key, "--workers", 1).returncode == 0
    given = {each.id: Prediction(vessels=each.image[..., 0] == 130) for each in open_dataset(blind)}
    assert score(exported, {"blind": given}, key=key, workers=1).mean("vessels_dice") == 1


def test_the_remarks_of_our_own_tables_are_no_measurements(eyes, tmp_path):
    path = tmp_path / "found.csv"
    path.write_text(
        "image,disc_x,disc_y,confidence,um_per_px,note\n" + "".join(f"{i},50,50,0.9,28,\n" for i in eyes.ids)
    )
    scores = score(eyes, path, workers=1)
    assert scores.mean("disc_error_px") > 0 and not [note for note in scores.notes if "not scored" in note]


def test_answers_in_memory_may_be_bare_masks(eyes):
    scores = score(eyes, {"mine": {eye.id: eye.truth.disc for eye in eyes}}, tasks="disc", workers=1)
    assert scores.mean("disc_dice") == 1
    with pytest.raises(KeyError, match="Choose from disc_dice"):
        scores.mean("dice")
    with pytest.raises(InputError, match="under their algorithm's name"):
        score(eyes, {eye.id: eye.truth.vessels for eye in eyes})
    assert score_prediction(eyes[0], eyes[0].truth.vessels)["vessels_dice"] == 1
    assert score_prediction(eyes[0], eyes[0].truth.cup, "cup")["cup_dice"] == 1
    with pytest.raises(InputError, match="Unknown part 'vesels'"):
        score_prediction(eyes[0], None, ["vesels"])


@pytest.mark.parametrize("binary", [False, True])
def test_idrids_area_follows_its_definition(eyes, binary):
    true = np.stack([eye.truth.lesions["haemorrhage"] for eye in eyes])
    grey = np.uint8(np.random.default_rng(0).integers(0, 129, true.shape) + 127 * np.roll(true, 3, axis=2))
    grey = np.uint8(255) * (grey > 160) if binary else grey
    called = [grey.astype(int) >= level for level in range(0, 257, 8)]
    recall = [mask[true].mean() for mask in called]
    precision = [true[mask].mean() if mask.any() else 1 for mask in called]
    given = {eye.id: {"haemorrhage": own} for eye, own in zip(eyes, grey, strict=True)}
    scores = score(eyes, {"mine": given, "blank": {"eye_0": {"haemorrhage": grey[0] * 0}}}, workers=1)
    assert scores.mean("pooled_haemorrhage_pr_auc_idrid") == pytest.approx(metrics.auc(recall, precision))
    assert scores.mean("pooled_haemorrhage_pr_auc_idrid", "blank") == pytest.approx(true.mean())


def test_observer_labels_are_scored_on_request_and_reported_beside_exact_ones(eyes, tmp_path):
    drawn = Renamed(eyes, range(2), eyes.ids[:2], {"observer": vars(Observer(1.5))})
    given = {"mine": {eye.id: eye.truth.vessels for eye in as_observed(drawn)}}
    exact = score(drawn, given, tmp_path, worst=0, workers=1)
    observed = score(drawn, given, labels="observer", workers=1)
    assert exact.mean("vessels_dice") == observed.mean("vessels_dice_exact") < 0.9
    assert observed.mean("vessels_dice") == exact.mean("vessels_dice_observer") == 1
    assert "observer labels compare with published" in (tmp_path / "report.html").read_text("utf-8")
    assert score(as_observed(drawn), given, workers=1).labels is None
    with pytest.raises(InputError, match="observer"):
        score(eyes, given, labels="observer", workers=1)


def test_scores_show_briefly_and_come_as_tables(eyes, exported):
    scores = score(eyes, exported, tasks="cup", workers=1)
    assert repr(scores) == "<Scores of exported on the dataset: images=8, tasks=1>"
    assert len(repr(scores["exported"])) < 80 and "<table" in scores._repr_html_()
    assert scores.to_dataframe().set_index("metric").loc["cup_dice", "mean"] == 1
    assert scores.to_dataframe(per_image=True)["image"].tolist() == eyes.ids


def test_declared_codes_reach_the_truth_and_the_predictions(cli, eye, tmp_path):
    vessels, unknown = eye.truth.vessels, ~eye.truth.fov
    write_png(tmp_path / "truth" / "images" / "a.png", eye.image)
    write_png(tmp_path / "truth" / "vessels" / "a.png", np.uint8(np.where(unknown, 255, vessels)))
    coded = np.uint8(np.where(vessels, 3, 7 * eye.truth.cup))
    write_png(tmp_path / "mine" / "vessels" / "a.png", coded)
    command = ("score", tmp_path / "truth", tmp_path / "mine", "-o", tmp_path / "out", "--workers", 1)
    codes = {"truth_codes": "1=vessels,255=ignore", "codes": "3=vessels,7=background"}
    options = ("--truth-codes", codes["truth_codes"], "--codes", codes["codes"])
    assert cli(*command, *options, "--fail-under", "vessels_dice=1").returncode == 0
    assert score(tmp_path / "truth", {"mine": {"a": coded}}, workers=1, **codes).mean("vessels_dice") == 1
