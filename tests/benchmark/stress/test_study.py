import csv
import json
import shlex
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from fundusforge import InputError, Prediction, open_dataset, phantoms, stress
from fundusforge.benchmark.algorithms.base import Algorithm, Attempt
from fundusforge.datasets.formats.records import centre_landmarks

EXAMPLES = Path(__file__).parents[3] / "examples" / "scoring"
EYES, CAMERA = 6, "96x80"
STEADY = {"optics.exposure_stops": 0, "view.rotation_deg": 0, "view.shift_x_mm": 0, "view.shift_y_mm": 0}
SMALL = {"camera": CAMERA, "overrides": STEADY, "workers": 1}
HAZE, DARK, TURN = "optics.haze=0,0.3", "optics.exposure_stops=0,-1,-4", "view.rotation_deg=0,1,90"


@cache
def unchanged(eye):
    return phantoms(EYES, seed=0, camera=CAMERA, overrides=STEADY)[eye]


class Rote(Algorithm):
    """Recites each unchanged eye's landmarks. In dim light it omits the fovea, and in the dark it fails."""

    name = "<b>rote</b>"

    def __init__(self, stop_after=None):
        self.seen, self.stop_after = {}, stop_after

    def attempts(self, photographs):
        for photograph in photographs:
            if len(self.seen) == self.stop_after:
                raise KeyboardInterrupt
            self.seen[photograph.id] = photograph.image
            known = unchanged(int(photograph.id[-6:]))
            light, true = photograph.image.mean() / known.image.mean(), known.truth.landmarks
            landmarks = (
                centre_landmarks(true.disc, true.fovea) if light > 0.85 else centre_landmarks(true.disc)
            )
            if light > 0.5:
                yield Attempt(photograph.id, Prediction(landmarks=landmarks), 0.0)
            else:
                yield Attempt(photograph.id, None, 0.0, "too dark")


@pytest.fixture(autouse=True)
def without_plots(monkeypatch):
    """They take most of a small study's time. The study of `done` is made before this, and has them."""
    monkeypatch.setattr("fundusforge.benchmark.stress.report.effect_plot", lambda *_: "")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder, algorithm = tmp_path_factory.mktemp("study"), Rote()
    return stress(algorithm, folder, factors=[HAZE, TURN, DARK], n=EYES, **SMALL), folder, algorithm


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_breaking_levels_and_harm_are_the_known_ones(done):
    dark, turn, haze = done[0].effects.values()
    assert [each.factor.key for each in (dark, turn, haze)] == [c.split("=")[0] for c in (DARK, TURN, HAZE)]
    assert (dark.breaking_level("fovea_found"), dark.breaking_level("disc_found")) == (-1, -4)
    assert (dark.breaking_level(), turn.breaking_level(), haze.breaking_level()) == (-1, 90, None)
    assert dark.harms["fovea_found"].mean == pytest.approx(3.5 / 4)
    assert dark.harms["disc_found"].mean == pytest.approx(1.5 / 4)
    assert dark.harm.mean == pytest.approx(2.5 / 4)
    assert haze.harm.high == 0


def test_a_share_of_hits_has_wilsons_interval(done):
    first, _, last = (reading.score for reading in done[0].effects["view.rotation_deg"].curves["disc_found"])
    for score, hits in ((first, EYES), (last, 0)):
        assert (score.low, score.high) == pytest.approx(binomtest(hits, EYES).proportion_ci(method="wilson"))


def test_errors_are_in_microns(done):
    turned = done[0].effects["view.rotation_deg"].curves["disc_found"][2]
    arms_um = [1000 * unchanged(eye).parameters["eye.disc_fovea_mm"] for eye in range(EYES)]
    assert turned.error_um.mean == pytest.approx(np.sqrt(2) * np.mean(arms_um))
    assert turned.score.count == EYES


def test_the_files_agree_and_failures_are_reported(done):
    _, folder, algorithm = done
    assert len(algorithm.seen) == EYES * 6  # the three reference levels are the unchanged eyes
    per_image = rows(folder / "per_image.csv")
    assert len(per_image) == EYES * 9
    assert {row["disc_found"] for row in per_image if row["failure"] == "too dark"} == {"0.0"}
    broken = {(row["level"], row["metric"]) for row in rows(folder / "curves.csv") if row["broken"] == "1"}
    assert broken == {("90.0", "disc_found"), ("-1.0", "fovea_found")} | {
        ("-4.0", metric) for metric in ("disc_found", "fovea_found")
    }
    document = json.loads((folder / "stress.json").read_text(encoding="utf-8"))
    assert [factor["breaks_at"] for factor in document["factors"]] == [-1, 90, None]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "too dark (6)" in page
    assert (folder / "figures" / "optics-haze.pdf").read_bytes().startswith(b"%PDF")
    assert done[0].to_dataframe()["mean"].tolist() == [float(r["mean"]) for r in rows(folder / "curves.csv")]
    assert len(repr(done[0])) < 100
    assert "<b>rote" not in page


def test_each_worst_cases_command_draws_the_very_picture(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my eyes.toml").write_text("[optics]\nexposure_stops = -4", encoding="utf-8")
    algorithm, overrides = Rote(), {"optics.dust": {"uniform": [1, 8.123456789]}, "camera": {"notch": 1}}
    choices = {"factors": "view.rotation_deg=0,90", "compare": Path("my eyes.toml")}
    stress(algorithm, "out", n=2, seed="a b", camera=CAMERA, overrides=overrides, workers=1, **choices)
    cases = json.loads(Path("out/stress.json").read_text(encoding="utf-8"))["worst_cases"]
    assert any("my eyes" in case["command"] for case in cases)
    for case in cases:
        words = shlex.split(case["command"])
        assert cli(*words[1:], "--workers", 1).returncode == 0
        again = open_dataset(words[2])[-1]
        assert again.id == case["image"]
        assert np.array_equal(again.image, algorithm.seen[again.id])


def test_a_landmark_out_of_view_is_not_scored(tmp_path):
    study = stress(Rote(), tmp_path, factors="camera.field_deg=45,15", n=2, worst=0, **SMALL)
    curves = study.effects["camera.field_deg"].curves
    assert [reading.score.count for reading in curves["disc_found"]] == [2, 0]
    assert [reading.score.count for reading in curves["fovea_found"]] == [2, 2]
    assert "NaN" not in (tmp_path / "stress.json").read_text(encoding="utf-8")


def test_an_interrupted_study_resumes_and_can_be_judged_anew(tmp_path):
    def study(algorithm, name="a", **options):
        return stress(algorithm, tmp_path / name, factors=TURN, n=2, worst=0, **SMALL, **options)

    with pytest.raises(KeyboardInterrupt):
        study(Rote(stop_after=4))
    with pytest.raises(InputError, match="--resume continues"):
        study(Rote())
    for change in ({"seed": 1}, {"population": "myopic"}, {"threshold": 0.3}):
        with pytest.raises(InputError, match=f"another .*{next(iter(change))}"):
            study(Rote(), resume=True, **change)
    study(rest := Rote(), resume=True)
    assert len(rest.seen) == 2
    study(Rote(), "unbroken")
    for name in ("per_image.csv", "curves.csv", "stress.json"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    with pytest.raises(InputError, match="already exists"):
        study(Rote())
    with pytest.raises(InputError, match=r"no metric vessels_dice.*disc_error_um"):
        study(Rote(), resume=True, metrics="vessels_dice")
    anew = study(Rote(stop_after=0), resume=True, metrics="disc_error_um", drop=100)
    assert anew.effects["view.rotation_deg"].curves["disc_error_um"][2].drop.mean > 5000
    study(again := Rote(), overwrite=True)
    assert len(again.seen) == 6


def test_an_algorithm_that_never_answers_stops_the_study_early(tmp_path):
    with pytest.raises(InputError, match="none of the unchanged eyes: too dark"):
        stress(algorithm := Rote(), tmp_path, n=2, **{**SMALL, "overrides": {"optics.exposure_stops": -5}})
    assert len(algorithm.seen) == 2
    assert not list(tmp_path.iterdir())


def test_every_task_can_be_judged(tmp_path):
    class Truthful(Algorithm):
        name = "truthful"

        def attempts(self, photographs):
            for photograph in photographs:
                true = unchanged(0).truth
                parts = {name: getattr(true, name) for name in Prediction.__dataclass_fields__}
                yield Attempt(photograph.id, Prediction(**parts), 0.0)

    study = stress(Truthful(), tmp_path, factors="view.rotation_deg=0,90", n=1, **SMALL)
    curves = study.effects["view.rotation_deg"].curves
    for metric in ("vessels_dice", "artery_vein_accuracy", "cup_dice", "widths_success", "bifurcations_f1"):
        assert curves[metric][0].score.mean > 0.9
        assert curves[metric][1].drop.mean > 0
    assert {"drusen_f1", "avr_relative_error", "arch_found", "laterality_correct"} <= set(curves)


def test_a_program_for_folders_scores_as_its_function_does_on_two_workers(tmp_path):
    options = {"factors": HAZE, "n": 2, "worst": 0, "camera": CAMERA}
    command = shlex.join([sys.executable, str(EXAMPLES / "whole_folder.py")]) + " {images} {output_dir}"
    program = stress(command, tmp_path / "a", **options)
    function = stress(f"{EXAMPLES / 'function.py'}:locate", tmp_path / "b", workers=2, **options)
    assert [each.name for each in program.yardsticks] == ["vessels_dice", "disc_found"]
    errors = [[row["disc_error_um"] for row in rows(tmp_path / name / "per_image.csv")] for name in "ab"]
    assert errors[0] == errors[1]
    assert [each.name for each in function.yardsticks] == ["disc_found"]


def test_a_dask_cluster_gives_the_same_curves(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"factors": HAZE, "n": 2, "worst": 1, "camera": CAMERA}
    algorithm = f"{EXAMPLES / 'function.py'}:segment"
    stress(algorithm, tmp_path / "here", workers=1, **options)
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        stress(algorithm, tmp_path / "there", scheduler=cluster.scheduler_address, **options)
    assert rows(tmp_path / "there" / "curves.csv") == rows(tmp_path / "here" / "curves.csv")
