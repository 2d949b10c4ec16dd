"""What a submission holds is read or named, and a bad file is the fault of its image alone."""

import gc
import pickle
import shutil
import zipfile

import numpy as np
import pytest

from fundusforge import InputError
from fundusforge.datasets.formats.pictures import write_png
from fundusforge.datasets.predictions import zips
from fundusforge.datasets.predictions.finding import read_submission
from fundusforge.datasets.predictions.on_disk import fault_of

SHAPE, IDS = (40, 60), ["a", "b"]
Y, X = np.indices(SHAPE)
DISC, CUP = np.hypot(X - 30, Y - 20) < 12, np.hypot(X - 30, Y - 20) < 5
LINES = np.uint8((Y == 5) + 2 * (Y == 30))


def fill(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, "utf-8") if isinstance(content, str) else write_png(
            root / name, content
        )
    return root


def read(source, image="a", **options):
    return read_submission(source, IDS, **options).filed[image].read(SHAPE)


@pytest.mark.parametrize(
    ("files", "part", "cause"),
    [
        ({"vessels/a.png": LINES, "vessels/b.png": "text"}, "vessels", "b.png: cannot be read"),
        ({"vessels/a.png": LINES, "vessels/b.png": LINES * 9}, "vessels", "0, 9, 18"),
        ({f"disc/{name}.png": DISC for name in ("a", "b", "b_seg")}, "disc_centre", "b.png and b_seg.png"),
        ({"landmarks.csv": "image,fovea_x,fovea_y\na,1,2\nb,one,2"}, "fovea", "line 3: fovea_x"),
        ({"landmarks.csv": "image,fovea_x,fovea_y\na,1,2\nb,1,5,2,5\n,1,1"}, "fovea", "line 3: more cells"),
        ({"grades.csv": "image,glaucoma\nb,0\na,1\nb,1"}, "grades/glaucoma", "lines 2 and 4"),
        ({"measurements.csv": "image,avr\na,1\nb,2 mm"}, "measurements/avr", "line 3: avr"),
        ({"graphs/a.json": '{"segments": []}', "graphs/b.json": "{"}, "widths", "b.json"),
    ],
)
def test_a_bad_file_or_row_is_the_fault_of_its_image(files, part, cause, tmp_path):
    submission = read_submission(fill(tmp_path, {**files, "cup/b.png": CUP}), IDS)
    prediction, faults = submission.filed["b"].read(SHAPE)
    assert part in submission.parts and cause in fault_of(faults, part) and not fault_of(faults, "cup")
    assert np.array_equal(prediction.cup > 0, CUP) and not submission.filed["a"].read(SHAPE)[1]
    with pytest.raises(InputError, match=cause):
        submission.filed["b"].load(SHAPE)


def test_an_unreadable_table_spoils_no_mask(tmp_path):
    with pytest.raises(InputError, match="no header"):
        read(fill(tmp_path, {"landmarks.csv": "1,2"}))
    prediction, faults = read(fill(tmp_path, {"vessels/a.png": LINES}))
    assert prediction.vessels.any() and "landmarks.csv" in fault_of(faults, "fovea")


def test_misnamed_folders_and_tables_are_read_or_named(tmp_path):
    files = {"Vessel/a.png": LINES, "optic_disc/a.png": DISC, "Hard Exudates/a.png": CUP, "cupp/a.png": CUP}
    files |= {
        "Vessel/b.mat": "",
        "stray.png": CUP,
        "log.csv": "epoch,loss\n1,2",
        "Fovea.csv": "id,x,y\na,3,4",
    }
    files |= {"results.csv": "image,avr,model\na,0.7,big"}
    submission = read_submission(fill(tmp_path, files), IDS)
    assert submission.parts == {
        "vessels",
        "disc",
        "disc_centre",
        "lesions/hard_exudate",
        "fovea",
        "measurements/avr",
    }
    for name in ("cupp/", "Vessel/b.mat", "stray.png", "log.csv", "model"):
        assert name in " ".join(submission.notes)


def test_bare_masks_of_several_classes(tmp_path):
    folder = fill(tmp_path / "round", {"a.png": np.uint8([255, 128, 0])[DISC * 1 + CUP]})
    assert np.array_equal(read(folder)[0].cup > 0, CUP) and np.array_equal(read(folder)[0].disc > 0, DISC)
    folder = fill(tmp_path / "lines", {"a.png": LINES})
    assert np.array_equal(read(folder)[0].artery_vein, LINES)
    for options in ({"tasks": ["vessels"]}, {"true_masks": lambda: ["vessels"]}):
        assert np.array_equal(read(folder, **options)[0].vessels > 0, LINES > 0)
    assert np.array_equal(read(folder, codes="1=ma,2=he")[0].lesions["haemorrhage"] > 0, LINES == 2)
    folder = fill(tmp_path / "idrid", {"a_MA.png": CUP, "a_EX.png": DISC})
    assert np.array_equal(read(folder)[0].lesions["microaneurysm"] > 0, CUP)


def test_a_faint_map_among_probabilities_is_no_mask(tmp_path):
    fill(tmp_path, {"lesions/drusen/a.png": np.uint8(CUP), "lesions/drusen/b.png": np.uint8(X * Y % 251)})
    assert read(tmp_path)[0].lesions["drusen"].max() == pytest.approx(1 / 255)


@pytest.mark.parametrize(
    ("text", "options", "grades"),
    [
        ("image,dr_grade,dr_grade_p3,glaucoma\na,2.6,0.5,", {}, {"dr_grade": 2.6, "dr_grade_p3": 0.5}),
        (
            "image,referable_dr,referable_dr_probability\na,1,80%",
            {},
            {"referable_dr": 1, "referable_dr_probability": 0.8},
        ),
        ("FileName,Glaucoma Risk\na.jpg,0.3", {}, {"glaucoma_probability": 0.3}),
        ("image,score\na,0.3", {"tasks": ["glaucoma"]}, {"glaucoma_probability": 0.3}),
        (
            "id,prediction,p0\na,1,0.2",
            {"true_masks": lambda: ["grades/dr_grade", "grades/referable_dr"]},
            {"dr_grade": 1, "dr_grade_p0": 0.2},
        ),
    ],
)
def test_predicted_grades(text, options, grades, tmp_path):
    for source in (
        fill(tmp_path / "1", {"grades.csv": text}),
        fill(tmp_path, {"mine.csv": text}) / "mine.csv",
    ):
        prediction, _ = read(source, **options)
        assert (prediction.grades, prediction.measurements) == (grades, {})


@pytest.mark.parametrize(
    "inside", ["vessels/a.png", "team/run 2/vessels/a.png", "a.png", "team\\vessels\\a.png"]
)
def test_a_zip_file_reads_as_its_folder_and_leaves_nothing_behind(inside, tmp_path):
    with zipfile.ZipFile(tmp_path / "team.zip", "w") as archive:
        archive.write(fill(tmp_path, {"a.png": LINES > 0}) / "a.png", inside)
        archive.writestr(inside.replace("a.png", "b.png"), "spoilt here")
        archive.writestr("__MACOSX/._a.png", "")
    path = tmp_path / "team.zip"
    path.write_bytes(path.read_bytes().replace(b"spoilt here", b"bad checksu"))
    filed = read_submission(path, IDS).filed
    assert np.array_equal(pickle.loads(pickle.dumps(filed["a"])).load(SHAPE).vessels > 0, LINES > 0)
    assert filed["b"].read(SHAPE)[1]["vessels"].startswith(str(path))
    folder = filed["a"].origin.folder
    del filed
    gc.collect()
    assert not folder.exists()


def test_bad_zip_files_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "out.zip", "w") as archive:
        archive.writestr("../a.png", "12345")
    shutil.copy(tmp_path / "out.zip", tmp_path / "large.zip")
    fill(tmp_path, {"text.zip": "text"})
    for name, cause in (("out", "outside the archive"), ("text", "cannot be unpacked"), ("large", "4 bytes")):
        monkeypatch.setattr(zips, "MAX_UNPACKED_BYTES", 4 if name == "large" else 99)
        with pytest.raises(InputError, match=rf"{name}\.zip.*{cause}"):
            read(tmp_path / f"{name}.zip")


def test_a_bare_folder_of_arteries_and_veins_answers_the_vessels_too(tmp_path):
    found, _ = read(fill(tmp_path, {"a.png": LINES}), true_masks=lambda: ["vessels", "artery_vein"])
    assert np.array_equal(found.vessels > 0, LINES > 0) and np.array_equal(found.artery_vein, LINES)


def test_the_probabilities_that_run_wrote_are_never_taken_for_classes(tmp_path):
    values = np.array([0, 1, 65535], np.uint16)[LINES]
    fill(tmp_path, {"vessels/a.png": values, "run.csv": "image,seconds,failure\na,1,", ".run/lock": ""})
    assert np.array_equal(read(tmp_path)[0].vessels > 0.5, LINES == 2)
