import gzip
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fundusforge import InputError, open_dataset
from fundusforge.datasets.folders.pairing import Pairing
from fundusforge.datasets.folders.writer import layer_path


def make(root, *names):
    """Picture number i has its first i + 1 pixels white."""
    for index, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * (np.arange(48).reshape(6, 8) <= index))).save(root / name)
    return root


def test_names_pair_through_case_extensions_and_suffixes():
    pairing = Pairing(["01_test", "21_training", "a", "a_mask", "x.1", "test_IDRiD_001", "007", "é"])
    meanings = {
        **dict.fromkeys(["01_manual1.gif", "01_TEST_seg", r"C:\out\01_test.tif", "01"], "01_test"),
        **{"A_bin_seg": "a", "a_mask_pred": "a_mask", "x.1.png": "x.1", "idrid_001": "test_IDRiD_001"},
        **{"7": "007", "007_seg": "007", "E\N{COMBINING ACUTE ACCENT}.png": "é"},
        **dict.fromkeys(["1_test", "21_test", "ab", "a_2", "x"]),
    }
    assert {name: pairing.find(name, Path()) for name in meanings} == meanings
    assert "ambiguous" in pairing.files([Path("a.png"), Path("a_seg.png")])[2]["a"]
    with pytest.raises(InputError, match="ambiguous"):
        Pairing(["train_1_A", "test_1_A"]).find("1_A", Path())


def test_drive(tmp_path):
    test = [
        "images/01_test.tif",
        "1st_manual/01_manual1.gif",
        "2nd_manual/01_manual2.gif",
        "mask/01_test_mask.gif",
    ]
    make(tmp_path / "test", *test)
    make(tmp_path / "training", "images/21_training.tif", "1st_manual/21_manual1.gif")
    dataset = open_dataset(tmp_path)
    truth = dataset["01_test"].truth
    assert (sorted(dataset.ids), dataset.description["layout"]) == (["01_test", "21_training"], "DRIVE")
    assert [truth.vessels.sum(), truth.second_observer.sum(), truth.fov.sum()] == [2, 3, 4]
    assert open_dataset(tmp_path / "training")[0].truth.second_observer is None


def test_stare(tmp_path):
    make(tmp_path, "pictures/im0001.ppm", "one/im0001.ah.ppm", "two/im0001.vk.ppm")
    plain = tmp_path / "one/im0001.ah.ppm"
    plain.with_suffix(".ppm.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    (sample,) = open_dataset(tmp_path)
    assert (sample.id, sample.truth.vessels.sum(), sample.truth.second_observer.sum()) == ("im0001", 2, 3)


def test_fives_whose_splits_reuse_names(tmp_path):
    for split in ("train", "test"):
        make(tmp_path / split, "Original/1_A.png", "Ground truth/1_A.png")
    assert open_dataset(tmp_path).ids == ["train_1_A", "test_1_A"]
    (sample,) = open_dataset(tmp_path / "test")
    assert (sample.id, sample.population, sample.truth.vessels.sum()) == ("1_A", "amd", 2)


def test_idrid_as_officially_released(tmp_path):
    masks = "2. All Segmentation Groundtruths/a. Training Set"
    images = "1. Original Images/a. Training Set"
    names = [f"{masks}/1. Microaneurysms/IDRiD_01_MA.tif", f"{masks}/5. Optic Disc/IDRiD_01_OD.tif"]
    make(tmp_path / "A. Segmentation", *names, f"{images}/IDRiD_01.jpg")
    for x, split in enumerate(["a. Training Set", "b. Testing Set"]):
        for part in ("B. Disease Grading", "C. Localization"):
            make(tmp_path / part, f"1. Original Images/{split}/IDRiD_001.jpg")
        for y, name in enumerate(["OD", "Fovea"]):
            table = (
                tmp_path / "C. Localization/2. Groundtruths" / f"IDRiD_{name}_Center_{split[3:]}_Markups.csv"
            )
            table.parent.mkdir(exist_ok=True)
            table.write_text(f"Image No,X- Coordinate,Y - Coordinate,,,\nIDRiD_001,{x + y},{y},,,\n,,,,,\n")
    dataset = open_dataset(tmp_path)
    assert dataset.ids == ["train_IDRiD_01", "train_IDRiD_001", "test_IDRiD_001"]
    assert [mask.sum() for mask in (*dataset[0].truth.lesions.values(), dataset[0].truth.disc)] == [
        1,
        0,
        0,
        0,
        2,
    ]
    landmarks = dataset[2].truth.landmarks
    assert (landmarks.points[:2].tolist(), landmarks.eye) == ([[1, 0], [2, 1]], "left")
    assert open_dataset(tmp_path / "A. Segmentation").ids == ["IDRiD_01"]


def test_drishti_as_officially_released(tmp_path):
    maps = "Training/GT/drishtiGS_002/SoftMap/drishtiGS_002_"
    make(
        tmp_path,
        "Training/Images/drishtiGS_002.png",
        "Test/Images/drishtiGS_001.png",
        f"{maps}cupsegSoftmap.png",
    )
    votes = np.uint8([0, 0, 0, 64, 128, 191, 255, 255] * 6).reshape(6, 8)
    Image.fromarray(votes).save(tmp_path / f"{maps}ODsegSoftmap.png")
    dataset = open_dataset(tmp_path)
    truth = dataset["drishtiGS_002"].truth
    assert (dataset.description["layout"], len(dataset)) == ("Drishti-GS", 2)
    assert (truth.disc.sum(), truth.cup.sum()) == (18, 3)


def test_hrf_as_officially_released(tmp_path):
    (sample,) = open_dataset(make(tmp_path, "images/01_dr.JPG", "manual1/01_dr.tif", "mask/01_dr_mask.tif"))
    assert (sample.population, sample.truth.fov.sum(), sample.truth.landmarks) == ("diabetic", 3, None)
    assert open_dataset(tmp_path).description["layout"] == "HRF"
    assert open_dataset(make(tmp_path, "images/mine.png")).description["layout"] == "folder"


def test_hrf_keeps_the_expert_whom_the_image_bears_out(real_data):
    dataset = open_dataset(real_data / "HRF")
    discs = [dataset[name].truth.landmarks.disc.tolist() for name in ("02_g", "02_dr", "11_h")]
    assert discs == [[873, 1107], [2763, 1149], [2913.5, 1126]]


def test_plain_photographs(tmp_path):
    make(tmp_path, "b.PNG", "a.1.jpg", "._a.png", "im0001.png", "sub/b.png")
    assert open_dataset(tmp_path).ids == ["a.1", "b", "im0001"]
    assert open_dataset([tmp_path / "b.PNG", tmp_path / "a.1.jpg"], match="B*").ids == ["b"]
    for source, match, cause in (
        ([tmp_path, tmp_path / "sub"], None, "both have the ID b"),
        (tmp_path, "z*", "No ID matches"),
        (tmp_path / "absent", None, "no such file"),
    ):
        with pytest.raises(InputError, match=cause):
            open_dataset(source, match)


def test_a_database_further_down_hides_no_photograph(tmp_path):
    make(tmp_path, "mine.png", "chase/Image_01L.jpg", "chase/Image_01L_1stHO.png")
    assert open_dataset(tmp_path).ids == ["mine"]
    assert open_dataset(tmp_path / "chase").ids == ["Image_01L"]


def test_a_mask_of_another_size_than_its_photograph_is_refused(tmp_path):
    make(tmp_path, "images/a.png", "vessels/a.png")
    Image.new("L", (3, 2)).save(tmp_path / "vessels/a.png")
    with pytest.raises(InputError, match=r"3x2.*8x6"):
        open_dataset(tmp_path)[0]


@pytest.mark.parametrize(("layer", "name"), [("disc", "../a"), ("lesions/..", "a"), ("disc", "")])
def test_no_name_leads_out_of_the_folder(layer, name, tmp_path):
    with pytest.raises(InputError):
        layer_path(tmp_path, layer, name)
