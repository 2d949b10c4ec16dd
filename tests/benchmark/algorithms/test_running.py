import csv
import shlex
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fundusforge import InputError, load_algorithm, run, score, score_prediction
from fundusforge.benchmark.algorithms.answers import as_prediction

EXAMPLES = Path(__file__).parents[3] / "examples" / "scoring"
TROUBLED = """
import os, signal, time
from pathlib import Path

def segment(photograph):
    print("chatter")
    here = Path(__file__).parent
    with (here / "calls").open("a") as calls:
        calls.write(photograph.id[-1])
    if not (here / "mended").exists():
        match photograph.id:
            case "eye_1": raise ValueError("no luck")
            case "eye_2": os.kill(os.getpid(), signal.SIGKILL)
            case "eye_3": time.sleep(60)
            case "eye_4": return None
    return photograph.image[..., 0] == 130
"""


def command(script, *words):
    return shlex.join([sys.executable, str(script), *words])


def test_a_function_may_raise_crash_hang_or_decline_and_the_run_resumes(eyes, tmp_path):
    (tmp_path / "troubled.py").write_text(TROUBLED)
    name, data, output = f"{tmp_path}/troubled.py:segment", eyes[:6], tmp_path / "out"
    failures = run(name, data, output, time_limit_s=2, workers=1).failures
    assert list(failures) == ["eye_1", "eye_2", "eye_3", "eye_4"]
    for failure, words in zip(
        failures.values(), ("no luck", "crashed", "time limit", "declined"), strict=True
    ):
        assert words in failure
    scores = score(data, output, workers=1)
    assert scores.mean("vessels_dice") == pytest.approx(2 / 6)
    assert [failure.reason for failure in scores["out"].failures] == list(failures.values())
    assert scores["out"].values["seconds"][3] >= 2
    with pytest.raises(InputError, match="--resume"):
        run(name, data, output)
    with pytest.raises(InputError, match="another dataset"):
        run(name, eyes, output, resume=True)
    (tmp_path / "mended").touch()
    assert run(name, data, output, resume=True, workers=1).kept == 2
    assert (tmp_path / "calls").read_text() == "012345" + "1234"
    assert score(data, output, workers=1).mean("vessels_dice") == 1
    (output / "run.csv").unlink()
    with pytest.raises(InputError, match="did not finish"):
        score(data, output)


def test_an_algorithm_that_cannot_start_leaves_nothing(eyes, tmp_path):
    for name, words in (
        ("no_such_module:f", "cannot be loaded"),
        ("no-such-program {image} {output}", "no program"),
        (command("x", "{image}"), "needs"),
        (command("x", "{image}") + " > {output}", "no shell"),
        ("vesselfinder", "Unknown algorithm"),
    ):
        with pytest.raises(InputError, match=words):
            run(name, eyes, tmp_path / "out", workers=1)
        assert not (tmp_path / "out").exists()


def test_a_closure_runs_in_memory_and_is_told_the_scale(eye):
    fovea = eye.truth.landmarks.fovea
    with closing(
        load_algorithm(lambda image, um_per_px: {"fovea": fovea, "crae_um": um_per_px})
    ) as algorithm:
        values = score_prediction(eye, algorithm.attempt(eye.photograph).prediction)
    assert (values["fovea_error_px"], values["crae_um_predicted"]) == (0, 70)


def test_answers_take_their_natural_forms():
    assert as_prediction((3, 4), "disc").landmarks.disc.tolist() == [3, 4]
    assert as_prediction(np.eye(3), "disc").disc.shape == (3, 3)
    assert list(as_prediction(np.eye(3), "drusen").lesions) == ["drusen"]
    assert as_prediction({"eye": "OD", "crossings": []}).landmarks.eye == "right"
    for answer in ("text", {"vesels": np.eye(3)}, np.eye(3) - 0.5, {"widths": [(1, 2)]}):
        with pytest.raises(InputError):
            as_prediction(answer)


def test_the_examples_agree(cli, exported, tmp_path):
    algorithms = {
        "function": f"{EXAMPLES}/function.py:segment",
        "one": command(EXAMPLES / "one_image.py", "{image}", "{output}"),
        "whole": command(EXAMPLES / "whole_folder.py", "{images}", "{output_dir}"),
    }
    for name, algorithm in algorithms.items():
        done = cli("run", algorithm, exported, "-o", tmp_path / name, "--match", "eye_[01]", "--workers", 1)
        assert "2 of 2" in done.stdout
    scores = score(exported, [tmp_path / name for name in algorithms], match="eye_[01]", workers=1)
    dice = [scores.mean("vessels_dice", name) for name in algorithms]
    assert dice[0] > 0.5 and dice == pytest.approx([dice[0]] * 3, abs=0.01)
    assert scores.mean("disc_within_r", "whole") == 1 and not scores.notes
    printed = subprocess.check_output([sys.executable, EXAMPLES / "in_memory.py", exported], text=True)
    assert printed.startswith("Mean Dice 1.000")


def test_a_folder_tool_that_crashes_on_one_image_loses_only_that(eyes, tmp_path):
    (tmp_path / "tool.py").write_text(
        "import sys, os\n"
        "names = os.listdir(sys.argv[1])\n"
        "assert 'eye_2.png' not in names, 'too dark'\n"
        "rows = ''.join(f'{name},1.1\\n' for name in names if name != 'eye_0.png')\n"
        "open(sys.argv[2] + '/results.csv', 'w').write('Name,Tortuosity\\n' + rows)\n"
    )
    done = run(command(tmp_path / "tool.py", "{images}", "{output_dir}"), eyes[:4], tmp_path / "out")
    assert list(done.failures) == ["eye_0", "eye_2"] and "too dark" in done.failures["eye_2"]
    with (tmp_path / "out" / "measurements.csv").open() as file:
        assert list(csv.reader(file)) == [["image", "tortuosity"], ["eye_1", "1.1"], ["eye_3", "1.1"]]


def test_a_command_sees_one_copy_and_no_shell(eyes, tmp_path):
    (tmp_path / "tool.py").write_text(
        "import sys, os, time\n"
        "image, output, name, word = sys.argv[1:]\n"
        "assert word == '$HOME;*' and os.listdir(os.path.dirname(image)) == [name + '.png']\n"
        "time.sleep(60 * (name == 'eye_1'))\n"
        "open(output, 'w').write(f'image,fovea_x,fovea_y\\n{name},120,90\\n')\n"
    )
    tool = command(tmp_path / "tool.py", "{image}", "{output}", "{id}", "$HOME;*")
    done = run(tool, eyes[:2], tmp_path / "out", time_limit_s=2, workers=1)
    assert done.failures == {"eye_1": "ran past the time limit of 2 s"}
    assert score(eyes[:1], tmp_path / "out").mean("fovea_error_px") == 0


def test_a_bundled_algorithm_in_two_workers(exported, tmp_path):
    assert not run("mean-shape", exported, tmp_path / "out", match="eye_[01]", workers=2).failures
    assert len((tmp_path / "out" / "landmarks.csv").read_text().splitlines()) == 3


def test_grades_take_their_natural_forms():
    answer = as_prediction({"dr_grade": np.eye(5)[[3]], "glaucoma": np.True_, "quality": 1, "avr": 0.7})
    assert (answer.grades["dr_grade_p3"], answer.grades["glaucoma"], answer.grades["quality"]) == (1, 1, 1)
    assert answer.measurements == {"avr": 0.7}
    assert as_prediction(0.25, "glaucoma").grades == {"glaucoma": 0.25}
    for wrong in (2, {"dr_grade": 9}, {"dr_grade": [0.5, 0.5]}, {"dr_grade": "bad"}, {"grades": {"dr": 1}}):
        with pytest.raises(InputError):
            as_prediction(wrong)


def test_a_function_and_a_command_may_grade(eyes, tmp_path):
    graded = type(eyes)(
        tuple(replace(eye, truth=replace(eye.truth, grades={"dr_grade": 2})) for eye in eyes[:2])
    )
    (tmp_path / "tool.py").write_text(
        "import sys\nopen(sys.argv[2], 'w').write(f'image,dr_grade\\n{sys.argv[3]},2\\n')"
    )
    run(lambda image: 3, graded, tmp_path / "function", task="dr_grade", workers=1)
    run(command(tmp_path / "tool.py", "{image}", "{output}", "{id}"), graded, tmp_path / "tool", workers=1)
    scores = score(graded, [tmp_path / "function", tmp_path / "tool"], workers=1)
    assert [scores.mean("dr_grade_error", name) for name in ("function", "tool")] == [1, 0]


@pytest.mark.parametrize("code", [(0, 1, 2), (255, 128, 0), (0, 128, 255)])
def test_a_function_may_return_disc_and_cup_in_one_mask(eye, code):
    classes = eye.truth.disc.astype(int) + eye.truth.cup
    for answer in (np.uint8(code)[classes], np.eye(3, dtype="f4")[classes].transpose(2, 0, 1)):
        values = score_prediction(eye, as_prediction(answer, "disc"))
        assert (values["disc_dice"], values["cup_dice"]) == (1, 1)


def test_arteries_and_veins_are_vessels_and_other_classes_must_be_declared(eyes, tmp_path):
    eye = eyes[1]
    assert score_prediction(eye, eye.truth.artery_vein, "vessels")["vessels_dice"] == 1
    kinds = 2 * eye.truth.lesions["haemorrhage"] + eye.truth.cup
    with pytest.raises(InputError, match="--codes"):
        as_prediction(kinds, "lesions")
    run(
        lambda _: kinds,
        eyes[1:2],
        tmp_path / "out",
        task="lesions",
        codes="1=drusen,2=haemorrhage",
        workers=1,
    )
    assert score(eyes[1:2], tmp_path / "out", workers=1).mean("haemorrhage_f1") == 1
