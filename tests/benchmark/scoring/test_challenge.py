import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fundusforge import InputError, Prediction, export, open_dataset, score
from fundusforge.benchmark.scoring.checking import check_submission
from fundusforge.datasets.export.blinding import read_key
from fundusforge.datasets.formats.pictures import write_png

TASKS = ["vessels", "cup"]


def team(folder, eyes, shift=0, parts=TASKS):
    for eye in eyes:
        for part in parts:
            write_png(folder / part / f"{eye.id}.png", np.roll(getattr(eye.truth, part), shift, axis=0))
    return folder


def failures(scores, name):
    return {(each.image, each.part): each.reason for each in scores[name].failures}


def test_a_bad_file_fails_one_image_for_one_team(eyes, tmp_path):
    good, bad = team(tmp_path / "good", eyes, 1), team(tmp_path / "bad", eyes)
    (bad / "vessels" / "eye_2.png").write_bytes(b"not a picture")
    write_png(bad / "cup" / "eye_3.png", np.eye(7, dtype=bool))
    scores = score(eyes, [good, bad], workers=1)
    found = failures(scores, "bad")
    assert set(found) == {("eye_2", "vessels"), ("eye_3", "cup")} and not failures(scores, "good")
    assert "eye_2.png" in found["eye_2", "vessels"] and str(tmp_path) not in found["eye_2", "vessels"]
    assert scores.mean("vessels_dice", "bad") == scores.mean("cup_dice", "bad") == 7 / 8
    with pytest.raises(InputError, match=r"eye_2\.png"):
        score(eyes, bad, workers=1)


def test_a_team_that_cannot_be_read_fails_everything_and_stops_nobody(eyes, tmp_path):
    (tmp_path / "broken.zip").write_bytes(b"PK half a file")
    shutil.make_archive(tmp_path / "zipped", "zip", team(tmp_path / "files", eyes))
    scores = score(eyes, [tmp_path / "broken.zip", tmp_path / "zipped.zip"], workers=1)
    assert [(place.algorithm, place.rank) for place in scores.ranking] == [("zipped", 1), ("broken", 2)]
    assert len(failures(scores, "broken")) == 16 and "broken.zip" in scores.notes[0]
    with pytest.raises(InputError, match="no such file"):
        score(eyes, [tmp_path / "typo.zip", tmp_path / "zipped.zip"], workers=1)


def test_a_skipped_task_fails_even_where_there_is_nothing_to_find(eyes):
    given = {"lazy": {eye.id: Prediction(vessels=eye.truth.vessels) for eye in eyes}}
    scores = score(eyes, given, tasks=["vessels", "haemorrhage"], workers=1)
    assert set(failures(scores, "lazy").values()) == {"the task was skipped"}
    assert (len(scores["lazy"].failures), scores.mean("haemorrhage_f1")) == (8, 0)
    with pytest.raises(InputError, match=r"--task drusen.*no truth"):
        score(eyes, given, tasks=["vessels", "drusen"], workers=1)


def test_the_overall_ranking_weighs_each_task_alike_and_skipping_does_not_pay(eyes, tmp_path):
    teams = [team(tmp_path / "steady", eyes, 1), team(tmp_path / "poor", eyes, 3)]
    teams.append(team(tmp_path / "narrow", eyes, 0, ["vessels"]))
    for tasks in ([], TASKS):
        ranking = score(eyes, teams, tasks=tasks, workers=1).ranking
        assert [(place.algorithm, place.mean_rank) for place in ranking] == [
            ("steady", 1.5),
            ("narrow", 2),
            ("poor", 2.5),
        ]
        assert (ranking[0].first_share, ranking[0].rank_range) == (1, (1, 1))


def test_a_ranking_that_rests_on_one_image_is_unstable(eyes):
    def without(index):
        return {eye.id: eye.truth.vessels for eye in eyes if eye.id != f"eye_{index}"}

    first, second = score(eyes, {"a": without(0), "b": without(1)}, workers=1).ranking
    assert first.rank == second.rank == 1 and first.first_share < 0.8 and first.rank_range == (1, 2)


def test_recorded_crashes_count_under_only_predicted(eyes, tmp_path):
    folder = team(tmp_path / "mine", eyes[:2], parts=["vessels"])
    (folder / "run.csv").write_text("image,seconds,failure\neye_0,1,\neye_1,1,\neye_2,1,MemoryError\n")
    scores = score(eyes, folder, only_predicted=True, workers=1)
    assert failures(scores, "mine") == {("eye_2", "vessels"): "MemoryError"}
    assert (len(scores.ids), scores.mean("vessels_dice")) == (3, 2 / 3)


def test_the_counts_are_those_scored(eyes, tmp_path):
    def spoilt(eye):
        unlabelled = {"vessels": eye.id > "eye_4", "cup": eye.id not in ("eye_1", "eye_4")}
        return replace(eye, truth=replace(eye.truth, **{part: None for part in TASKS if unlabelled[part]}))

    truth = replace(eyes, samples=tuple(map(spoilt, eyes))[::-1])
    scores = score(truth, team(tmp_path / "mine", eyes, 1), tmp_path / "out", worst=1, workers=1)
    assert scores.notes[0].startswith("3 of 8 images have no truth")
    table = pd.read_csv(tmp_path / "out" / "per_image.csv")
    assert table["image"].tolist() == scores.ids == [f"eye_{index}" for index in (4, 3, 2, 1, 0)]
    assert json.loads((tmp_path / "out" / "scores.json").read_text())["images"] == 5
    assert "Dice, n = 5" in scores._repr_html_() and "Dice, n = 2" in scores._repr_html_()


@pytest.fixture(scope="module")
def blind(exported, tmp_path_factory):
    """A blind copy, and its eyes with their truth."""
    folder = tmp_path_factory.mktemp("challenge") / "blind"
    export(exported, folder, blind=True, workers=1)
    truth = open_dataset(exported)
    return folder, [replace(truth[own], id=name) for name, own in read_key(f"{folder}.key.json").ids.items()]


def test_with_a_key_the_output_tells_nothing_of_single_images(blind, exported, tmp_path):
    (folder, hidden), public = blind, tmp_path / "board"
    empty = np.zeros_like(hidden[0].truth.fov)
    probe = {e.id: Prediction(vessels=e.truth.cup, lesions={"haemorrhage": empty}) for e in hidden}
    probe[hidden[0].id] = replace(probe[hidden[0].id], measurements={"crae_um": 0.0})
    options = {"key": f"{folder}.key.json", "worst": 1, "workers": 1}
    score(exported, {"probe": {"eye_0": empty}}, public, worst=1, workers=1)
    score(exported, {"probe": probe}, public, overwrite=True, **options)

    files = {path.name: path.read_bytes() for path in public.rglob("*") if path.is_file()}
    assert (
        not {"per_image.csv", "measurements.pdf"} & set(files) and b"image/jpeg" not in files["report.html"]
    )
    named = {name for name, content in files.items() if any(e.id.encode() in content for e in hidden)}
    assert named == {"failures.csv"} and not any(b"eye_" in content for content in files.values())
    # Empty masks fail exactly where there is a haemorrhage, and one answer's error is its true value.
    assert set(pd.read_csv(public / "failures.csv")["part"]) == {"measurements/crae_um"}
    assert "crae_um_error" not in set(pd.read_csv(public / "summary.csv")["metric"])
    own = json.loads(files["scores.json"])["algorithms"]["probe"]
    assert own["agreement"]["crae_um"]["bias"] is None and not own["by_population"]

    private = folder.with_name("blind.results") / "board"
    assert len(pd.read_csv(private / "per_image.csv")) == 8
    assert "image/jpeg" in (private / "report.html").read_text("utf-8")


def test_no_secret_may_lie_in_the_public_folder_and_no_report_is_of_one_hidden_image(
    blind, exported, tmp_path
):
    folder, hidden = blind
    given, key = {"probe": {hidden[0].id: hidden[0].truth.vessels}}, f"{folder}.key.json"
    for output, private in ((folder.parent, None), (exported.parent, None), (tmp_path, tmp_path / "inside")):
        with pytest.raises(InputError, match="is private"):
            score(exported, given, output, key=key, private=private, workers=1)
    with pytest.raises(InputError, match="give their truth away"):
        score(exported, given, tmp_path, key=key, only_predicted=True, workers=1)


def test_a_format_is_checked_without_truth(cli, blind, tmp_path):
    folder, hidden = blind
    mine = team(tmp_path / "mine", hidden)
    assert cli("score", folder, mine, "--check", "--workers", 1).returncode == 0
    assert "--check" in cli("score", folder, mine, "-o", tmp_path / "out", "--workers", 1).stderr
    (mine / "cup" / f"{hidden[0].id}.png").rename(mine / "cup" / "stray.png")
    write_png(mine / "vessels" / f"{hidden[1].id}.png", np.eye(9, dtype=bool))
    (check,) = check_submission(folder, mine, tasks=[*TASKS, "fovea"], workers=1)
    for words, problem in zip(("9x9", hidden[0].id, "fovea", "stray.png"), check.problems, strict=True):
        assert words in problem
    assert cli("score", folder, mine, "--check", "--workers", 1).returncode == 1


def test_overwrite_spares_what_score_did_not_write(eyes, tmp_path):
    (tmp_path / "summary.csv").write_text("my own notes")
    with pytest.raises(InputError, match=r"summary\.csv"):
        score(eyes, {"a": {"eye_0": eyes[0].truth.vessels}}, tmp_path, overwrite=True, workers=1)
    assert (tmp_path / "summary.csv").read_text() == "my own notes"


def test_a_bad_cell_fails_its_image_and_a_bad_table_is_never_passed_over(eyes, tmp_path):
    teams = [team(tmp_path / name, eyes, parts=["vessels"]) for name in ("cell", "table")]
    cells = "".join(f"{eye.id},{'high' if eye.id == 'eye_5' else 1.1}\n" for eye in eyes)
    (teams[0] / "measurements.csv").write_text(f"image,tortuosity\n{cells}")
    (teams[1] / "measurements.csv").write_bytes(b"\0\1 no table")
    scores = score(eyes, teams, tasks=["vessels", "measurements"], workers=1)
    assert list(failures(scores, "cell")) == [("eye_5", "measurements/tortuosity")]
    assert ["measurements.csv" in reason for reason in failures(scores, "table").values()] == [True] * 8
    with pytest.raises(InputError, match=r"measurements\.csv"):
        score(eyes, teams[1], workers=1)
    assert "measurements.csv" in check_submission(eyes, teams[1], workers=1)[0].problems[0]
