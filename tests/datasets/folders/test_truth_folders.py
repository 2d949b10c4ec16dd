"""Nothing in a folder of truth is passed over in silence, and grades are read under their usual headings."""

import numpy as np
import pytest

from fundusforge import InputError, import_dataset, open_dataset
from fundusforge.datasets.formats.pictures import write_png

Y, X = np.indices((40, 60))
DISC, CUP = np.hypot(X - 30, Y - 20) < 12, np.hypot(X - 30, Y - 20) < 5
LINES = np.uint8((Y == 5) + 2 * (Y == 30))
PHOTOGRAPH = np.dstack([X, Y, X]).astype(np.uint8)


def fill(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, "utf-8") if isinstance(content, str) else write_png(
            root / name, content
        )
    return root


@pytest.mark.parametrize("spare", ["vessels/eye2_by_ann.png", "vessels/m002.png", "vessels/new-eye2.png"])
def test_misnamed_truth_stops_the_truth_but_not_the_photograph(spare, tmp_path):
    photographs = dict.fromkeys(["images/eye1.png", "images/eye2.png"], PHOTOGRAPH)
    dataset = open_dataset(fill(tmp_path, {**photographs, "vessels/eye1.png": LINES, spare: LINES}))
    assert dataset[0].truth.vessels.sum() == 120 and dataset.photograph(1).id == "eye2"
    with pytest.raises(InputError, match=f"eye2 has no true vessels, while {spare[8:]}"):
        dataset[1]


def test_all_that_is_not_read_is_named(tmp_path, caplog):
    unread = [
        "images/b.cr2",
        "images/more/c.png",
        "vesels/a.png",
        "disc/old/a.png",
        "marks.xlsx",
        "notes.csv",
    ]
    files = {
        "images/a.png": PHOTOGRAPH,
        "disc/a.png": DISC,
        "disc/z.png": DISC,
        "README.md": "",
        "disc/.x": "",
    }
    files["measurements.csv"] = "image,avr,grader\na,0.7,Ann\ny,0.6,Ann"
    (sample,) = open_dataset(fill(tmp_path, files | dict.fromkeys(unread, "")))
    assert sample.truth.measurements == {"avr": 0.7}
    for name in (
        "b.cr2",
        "images/more/",
        "vesels/",
        "disc/old/",
        "marks.xlsx",
        "notes.csv",
        "z.png, y",
        "grader",
    ):
        assert name in caplog.text
    assert "README" not in caplog.text and ".x," not in caplog.text


def test_a_tidy_folder_gives_no_note(tmp_path, caplog):
    open_dataset(
        fill(tmp_path, {"images/a.png": PHOTOGRAPH, "Optic Disc/a.png": DISC, "lesions/MA/a.png": CUP})
    )
    assert not caplog.text


def test_a_mask_that_lacks_a_class_is_read_as_the_others_in_its_folder(tmp_path):
    photographs = dict.fromkeys(["images/a.png", "images/b.png"], PHOTOGRAPH)
    for folder in ("cup", "disc", "masks"):
        masks = {f"{folder}/a.png": np.uint8(DISC), f"{folder}/b.png": np.uint8(DISC) + CUP}
        first, second = open_dataset(fill(tmp_path / folder, photographs | masks), codes="7=vessels")
        assert np.array_equal(first.truth.disc, DISC) and not first.truth.cup.any()
        assert np.array_equal(second.truth.cup, CUP)


def test_arteries_and_veins_give_the_vessels(tmp_path):
    for folder in ("av", "labels"):
        (sample,) = open_dataset(
            fill(tmp_path / folder, {"images/a.png": PHOTOGRAPH, f"{folder}/a.png": LINES})
        )
        assert np.array_equal(sample.truth.vessels, LINES > 0) and np.array_equal(
            sample.truth.artery_vein, LINES
        )


def test_declared_codes_reach_the_imported_file(cli, tmp_path):
    kinds = np.where(CUP, np.uint8(255), LINES)
    folder = fill(tmp_path / "real", {"images/a.png": PHOTOGRAPH, "lesions/a.png": kinds})
    refused = cli("import", folder, tmp_path / "a.h5", "--workers", 1)
    assert refused.returncode and "0, 1, 2, 255" in refused.stderr and "--truth-codes" in refused.stderr
    truth = import_dataset(folder, tmp_path / "b.h5", codes="1=drusen,2=he,255=ignore", workers=1)[0].truth
    assert np.array_equal(truth.lesions["haemorrhage"], LINES == 2) and np.array_equal(
        truth.ignored["drusen"], CUP
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("130.3 um,70%", [130.3, 0.7]), ("0.13mm,0.7", [130, 0.7]), ('"130,5 µm",', [130.5, np.nan])],
)
def test_units_in_cells(cells, expected, tmp_path):
    fill(tmp_path, {"images/a.png": PHOTOGRAPH, "measurements.csv": f"image,CRAE (µm),avr\na,{cells}"})
    assert open_dataset(tmp_path)[0].truth.measurements == pytest.approx(
        dict(zip(("crae_um", "avr"), expected, strict=True)), nan_ok=True
    )


@pytest.mark.parametrize("cell", ["13 px", "about 130", "130 +- 4"])
def test_a_cell_in_another_unit_or_in_words_is_refused(cell, tmp_path):
    fill(tmp_path, {"images/a.png": PHOTOGRAPH, "measurements.csv": f"image,crae_um\na,{cell}"})
    with pytest.raises(InputError, match="line 2: crae_um"):
        open_dataset(tmp_path)[0]


GRADE_TABLES = {
    "image,dr_grade,dme_grade,quality\na,3,,Usable": {"dr_grade": 3, "quality": 1},
    "Image name,Retinopathy grade,Risk of macular edema ,,\na,3,2,,": {"dr_grade": 3, "dme_grade": 2},
    "image,level,Usage\na,1,Public": {"dr_grade": 1},
    "id_code,diagnosis\na,2": {"dr_grade": 2},
    "Image name;Ophthalmologic department;Retinopathy grade\na.tif;Brest;1": {"dr_grade": 1},
    "image_id,adjudicated_dr_grade,adjudicated_dme,adjudicated_gradable\na.png,4,1,1": {"dr_grade": 4},
    "ID,ImgName,Label(Glaucoma=1),Fovea_X,Fovea_Y\n7,a.jpg,1,3,4": {"glaucoma": 1},
    "ImgName,Glaucoma Label\na.jpg,0": {"glaucoma": 0},
    "file,DR,referable,glaucoma\na,Severe,yes,Normal": {"dr_grade": 3, "referable_dr": 1, "glaucoma": 0},
}


@pytest.mark.parametrize("text", GRADE_TABLES)
def test_real_grades_alone_or_beside_their_photographs(text, tmp_path):
    fill(
        tmp_path,
        {"train.csv": text, "train_images/a.png": PHOTOGRAPH, "sample_submission.csv": "id,level\na,0"},
    )
    (alone,), (whole,) = open_dataset(tmp_path / "train.csv", need_images=False), open_dataset(tmp_path)
    assert (alone.id, whole.id, whole.image.shape) == ("a", "a", PHOTOGRAPH.shape)
    assert alone.truth.grades == whole.truth.grades == GRADE_TABLES[text]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,dr_grade\na,5", "line 2: dr_grade is 5"),
        ("image,glaucoma\na,0.4", "level from 0 to 1"),
        ("image,label\na,1", "no column of grades"),
        ("image,dr,dr_grade\na,1,2", "could both be"),
    ],
)
def test_true_grades_that_are_unclear_are_refused(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        open_dataset(fill(tmp_path, {"images/a.png": PHOTOGRAPH, "grades.csv": text}))[0]


def test_idrids_grading_part_alone_and_in_the_whole_release(tmp_path, caplog):
    part = tmp_path / "B. Disease Grading"
    for grade, split in enumerate(["a. Training", "b. Testing"]):
        table = f"Image name,Retinopathy grade,Risk of macular edema ,,\nIDRiD_001,{grade + 3},{grade},,"
        labels = f"2. Groundtruths/{split[:2]} IDRiD_Disease Grading_{split[3:]} Labels.csv"
        fill(part, {f"1. Original Images/{split} Set/IDRiD_001.jpg": PHOTOGRAPH, labels: table})
    for folder in (part, tmp_path):
        dataset = open_dataset(folder)
        assert dataset.description["layout"] == "IDRiD"
        assert dataset["test_IDRiD_001"].truth.grades == {"dr_grade": 4, "dme_grade": 1}
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "count", "part"),
    [
        ("FIVES", 10, "vessels"),
        ("Drishti-GS", 24, "cup"),
        ("DRIVE", 20, "artery_vein"),
        ("IDRiD", 118, "disc"),
    ],
)
def test_real_databases_say_which_they_are(real_data, name, count, part, caplog):
    dataset = open_dataset(real_data / name)
    assert (dataset.description["layout"], len(dataset), caplog.text) == (name, count, "")
    assert getattr(dataset[0].truth, part).any()


def test_true_classes_that_cannot_be_told_are_not_dropped_on_import(tmp_path):
    classes = np.where(X > 2, np.uint8(DISC) + CUP, 255).astype(np.uint8)
    folder = fill(tmp_path / "in", {"images/a.png": PHOTOGRAPH, "masks/a.png": classes})
    assert open_dataset(folder).photograph(0).id == "a"
    with pytest.raises(InputError, match=r"0, 1, 2, 255.*--truth-codes"):
        import_dataset(folder, tmp_path / "a.h5", workers=1)
    assert np.array_equal(open_dataset(folder, codes="1=rim,2=cup,255=ignore")[0].truth.cup, CUP)
