import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fundusforge import InputError, load_algorithm, run, score, stress
from fundusforge.benchmark.algorithms.base import Algorithm, Attempt
from fundusforge.benchmark.algorithms.provenance import MOST_FOLDER_FILES
from fundusforge.datasets.types import Prediction

PROJECT = {
    "mine.py": "import helpers.colour\nfrom pathlib import Path\nW = Path(__file__).with_name('net.onnx')\n"
    "def find(image):\n    from late import x\n    open('settings.yaml'), 'models'\n",
    "helpers/__init__.py": "",
    "helpers/colour.py": "from . import deep",
    "helpers/deep.py": "",
    "late.py": "",
    "net.onnx": "",
    "settings.yaml": "weights: 'my weights/best.pt'",
    "my weights/best.pt": "",
    "models/fold1/last.pt": "",
}
OTHERS = {"unused.py": "", "notes.txt": "", "go.sh": 'python "$HERE/mine.py" "$@" 2> run.log', "run.log": ""}


class Dark(Algorithm):
    name = "dark"

    def __init__(self, part="vessels"):
        self.seen, self.part = [], part

    def attempts(self, photographs):
        for photograph in photographs:
            self.seen.append(photograph.id)
            yield Attempt(photograph.id, Prediction(**{self.part: photograph.image[..., 0] == 130}), 0.0)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("algorithm", "further"),
    [
        ("mine.py:find", set()),
        ("mine:find", set()),
        (f"{shlex.quote(sys.executable)} mine.py {{image}} {{output}}", set()),
        (f"{shlex.quote(sys.executable)} -m mine --also=notes.txt {{image}} {{output}}", {"notes.txt"}),
        ("sh go.sh {image} {output}", {"go.sh"}),
    ],
)
def test_an_algorithms_files_are_found_without_running_it(algorithm, further):
    write(PROJECT | OTHERS)
    found = {os.path.relpath(name) for name in load_algorithm(algorithm).files()}
    assert {name for name in found if not name.startswith("..")} == set(PROJECT) | further


def test_a_named_folder_of_data_is_not_the_algorithm():
    write({"mine.py": "'data', '.', '..'"} | {f"data/{n}.png": "" for n in range(MOST_FOLDER_FILES + 1)})
    assert [Path(name).name for name in load_algorithm("mine.py:find").files()] == ["mine.py"]


def test_a_change_to_any_file_that_the_function_used_stops_a_resume(eyes):
    files = {
        "mine.py": "import importlib, pathlib\n"
        "def find(image):\n"
        "    importlib.import_module('la' + 'te')\n"
        "    open('calls.txt', 'a').close()\n"
        "    return image[..., 0] == int(pathlib.Path(f'fold{1}.txt').read_text())\n",
        "late.py": "",
        "fold1.txt": "130",
    }
    write(files | {"calls.txt": ""})
    run("mine.py:find", eyes[:1], "out", workers=1)
    for name, text in files.items():
        Path(name).write_text(text + " ")
        with pytest.raises(InputError, match=f"{name} has changed; --overwrite"):
            run("mine.py:find", eyes[:1], "out", resume=True, workers=1)
        Path(name).write_text(text)
    write({"calls.txt": "its own log"})
    assert run("mine.py:find", eyes[:1], "out", resume=True, workers=1).kept == 1


def test_a_closure_is_known_by_its_values():
    def closure(level):
        return lambda image: image > level

    first, same, other = (load_algorithm(closure(level)).plan() for level in (1, 1, 2))
    assert first == same != other


def test_a_changed_photograph_and_a_lost_prediction_are_done_again(eyes):
    run(Dark(), eyes[:4], "out", workers=1)
    flipped, scaled = replace(eyes[0], image=eyes[0].image[::-1]), replace(eyes[1], um_per_px=5.0)
    changed = type(eyes)((flipped, scaled, eyes[2], eyes[3]))
    Path("out/vessels/eye_2.png").unlink()
    assert run(again := Dark(), changed, "out", resume=True, workers=1).kept == 1
    assert again.seen == ["eye_0", "eye_1", "eye_2"]
    assert (score(changed, "out", workers=1)["out"].values["vessels_dice"] == 1).tolist() == [0, 1, 1, 1]


def test_overwrite_replaces_the_earlier_run_and_nothing_else(eyes):
    run(Dark(), eyes[:3], "out", workers=1)
    write({"out/notes.txt": "mine"})
    with pytest.raises(InputError, match="cannot be loaded"):
        run("no_such_module:find", eyes[:1], "out", overwrite=True)
    for name in ("out/landmarks.csv", "out/vessels/eye_1.png"):
        before = Path(name).read_bytes() if Path(name).exists() else b""
        write({name: "edited"})
        with pytest.raises(InputError, match=f"{name} .*even --overwrite leaves it"):
            run(Dark("disc"), eyes[:1], "out", overwrite=True, workers=1)
        Path(name).write_bytes(before)
    assert len(list(Path("out/vessels").iterdir())) == 3
    run(Dark("disc"), eyes[:1], "out", overwrite=True, workers=1)
    assert {path.name for path in Path("out").iterdir()} == {".run", "disc", "notes.txt", "run.csv"}
    with pytest.raises(InputError, match="not an empty folder"):
        run(Dark(), eyes[:1], ".", overwrite=True)


def test_an_empty_answer_is_counted_as_a_failure_and_the_mended_function_resumes(cli, exported):
    arguments = "run", "mine.py:find", exported, "-o", "out", "--match", "eye_0", "--workers", 1
    write({"mine.py": "def find(image):\n    return {}\n"})
    done = cli(*arguments)
    assert (done.returncode, "0 of 1" in done.stdout) == (1, True)
    write({"mine.py": "def find(image):\n    return image[..., 0] == 130\n"})
    assert "1 of 1" in cli(*arguments, "--resume").stdout


def test_stress_does_not_resume_with_other_weights_nor_replace_a_users_file(monkeypatch):
    monkeypatch.setattr("fundusforge.benchmark.stress.report.effect_plot", lambda *_: "")
    write({"mine.py": "import numpy\ndef find(image):\n    return image[..., 1] < numpy.load('w' + '.npy')"})
    options = {"factors": "optics.haze=0,0.3", "n": 1, "camera": "96x80", "worst": 0, "workers": 1}
    np.save("w.npy", 60)
    stress("mine.py:find", "out", **options)
    np.save("w.npy", 70)
    with pytest.raises(InputError, match=r"w\.npy has changed"):
        stress("mine.py:find", "out", resume=True, **options)
    write({"out/curves.csv": "my own"})
    with pytest.raises(InputError, match="even --overwrite leaves it"):
        stress("mine.py:find", "out", overwrite=True, **options)
