"""Other tools' output, made here the way each tool makes it."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage.color import label2rgb

from fundusforge import InputError, score
from fundusforge.datasets.formats.pictures import paint_labels, write_png
from fundusforge.datasets.predictions.finding import read_submission
from fundusforge.datasets.predictions.tools import load_tool
from fundusforge.geometry.graph import ARTERY, VEIN


def test_automorph(eye, eyes, tmp_path):
    def square(layer):  # a circle at row 78, column 103, of radius 90: cut off above and below
        return np.pad(layer[:, 13:193], ((10, 10), (0, 0), (0, 0))[: layer.ndim])

    truth, results = eye.truth, tmp_path / "Results"
    write_png(results / "M2/binary_vessel/raw/eye_1.png", square(truth.vessels * np.uint8(200)))
    write_png(results / "M2/artery_vein/raw/eye_1.png", square(paint_labels(truth.artery_vein)))
    disc_cup = np.where(truth.cup, VEIN, ARTERY * truth.disc).astype(np.uint8)
    write_png(results / "M2/optic_disc_cup/raw/eye_1.png", square(paint_labels(disc_cup)))
    (results / "M0").mkdir()
    (results / "M0/crop_info.csv").write_text("Name,centre_w,centre_h,radius\neye_1.png,78,103,90\n")
    scores = score(eyes[1:3], tmp_path, tool="automorph", workers=1)
    for metric in ("vessels_dice", "artery_vein_accuracy", "disc_dice", "cup_dice", "disc_found"):
        assert scores.entrants[0].values[metric].tolist() == [1, 0]  # it dropped the second image


def test_vascx(eye, eyes, tmp_path):
    scale = 1024 / 152
    to_square = np.array([[scale, 0, 512 - scale * 100], [0, scale, 512 - scale * 80]])
    layer = cv2.warpAffine(eye.truth.artery_vein, to_square, (1024, 1024), flags=cv2.INTER_NEAREST)
    write_png(tmp_path / "artery_vein/eye_1.png", layer)
    write_png(tmp_path / "vessels/eye_1.png", np.minimum(layer, 1))
    x, y = to_square @ [*eye.truth.landmarks.fovea, 1]
    (tmp_path / "fovea.csv").write_text(f",mean_x,mean_y\neye_1,{x},{y}\n")
    bounds = "{'center': (np.float64(100.0), np.float64(80.0)), 'radius': np.float64(76.0), 'x': exit()}"
    (tmp_path / "bounds.csv").write_text(f'id,success,bounds\neye_1,True,"{bounds}"\neye_2,False,\n')
    scores = score(eyes[1:2], tmp_path, tool="vascx")
    assert scores.mean("vessels_dice") == scores.mean("artery_vein_accuracy") == 1
    assert scores.mean("fovea_error_px") == pytest.approx(0, abs=1e-9)


def test_lwnet(eye, eyes, tmp_path):
    write_png(tmp_path / "vessels/eye_1_seg.png", np.where(eye.truth.vessels, 120, 20).astype(np.uint8))
    write_png(tmp_path / "vessels/eye_1_bin_seg.png", eye.truth.vessels)
    assert score(eyes[1:2], tmp_path / "vessels", tool="lwnet").mean("vessels_dice") == 0
    assert score(eyes[1:2], tmp_path / "vessels", tool="lwnet", threshold=0.42).mean("vessels_dice") == 1
    with pytest.raises(InputError, match="ambiguous"):
        score(eyes, tmp_path / "vessels")
    softmax = np.uint8([(250, 3, 2), (80, 95, 80), (10, 100, 145), (0, 128, 127)])[eye.truth.artery_vein]
    write_png(tmp_path / "av/eye_1_seg.png", softmax)
    assert score(eyes[1:2], tmp_path / "av", tool="lwnet").mean("artery_vein_artery_dice") == 1
    write_png(tmp_path / "av/eye_1_bin_seg.png", paint_labels(eye.truth.artery_vein))
    assert score(eyes[1:2], tmp_path / "av", tool="lwnet").mean("artery_vein_accuracy") == 1


def test_a_users_own_description(eye, eyes, tmp_path):
    write_png(tmp_path / "out/eye_1.png", np.where(eye.truth.cup, 0, 255).astype(np.uint8))
    description = tmp_path / "mine.toml"
    colours = "colours = { inside = [[0, 0, 0]], background = [[255, 255, 255]] }"
    description.write_text(f'[[masks]]\ntask = "cup"\nfiles = "out/*"\n{colours}\n')
    assert score(eyes[1:2], tmp_path, tool=description).mean("cup_dice") == 1
    description.write_text('[[masks]]\ntask = "cup"\nfiles = "../*"\n')
    with pytest.raises(InputError, match=r"masks\.0\.files"):
        score(eyes, tmp_path, tool=description)


def test_the_documented_description_is_valid(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "folders.md").read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(page.split("```toml")[1].split("```")[0])
    assert load_tool(tmp_path / "mine.toml").frame.side_px == 512


def test_lwnet_on_a_dataset_and_under_todays_scikit_image(eye, eyes, tmp_path):
    write_png(tmp_path / "vessels/DRIVE/experiments/wnet/eye_1.png", eye.truth.vessels * np.uint8(230))
    assert score(eyes[1:2], tmp_path / "vessels", tool="lwnet").mean("vessels_dice") == 1
    labels = eye.truth.artery_vein % 3
    painted = np.uint8(255 * label2rgb(labels, colors=["black", "red", "blue"]))
    softmax = np.uint8([(250, 3, 2), (80, 95, 80), (10, 100, 145)])[labels] * eye.truth.fov[..., None]
    for soft, hard in (("eye_1.png", "eye_1_binary.png"), ("eye_1_seg.png", "eye_1_bin_seg.png")):
        write_png(tmp_path / soft / hard, painted)
        with pytest.raises(InputError):
            score(eyes[1:2], tmp_path / soft, tool="lwnet")
        write_png(tmp_path / soft / soft, softmax)
        found = read_submission(tmp_path / soft, ["eye_1"], tool="lwnet").filed["eye_1"].load(labels.shape)
        assert np.array_equal(found.artery_vein, labels * eye.truth.fov)


def test_automorphs_measurements(tmp_path):
    results = tmp_path / "Results"
    (results / "M0").mkdir(parents=True)
    (results / "M3").mkdir()
    circles = "a.png,100,150,90,0.2,4\nb.png,50,150,100,0.2,4\n"  # whole, and cut off 50 px above its centre
    (results / "M0/crop_info.csv").write_text(
        f"Name,centre_w,centre_h,radius,Scale,Scale_resolution\n{circles}"
    )
    header = "Name,Disc_height,CDR_vertical,CDR_horizontal,Vessel_density,Vessel_density_zone_b"
    header += ",CRAE_Knudtson_zone_b,CRVE_Knudtson_zone_b,AVR_Knudtson_zone_b,CRAE_Knudtson_zone_c\n"
    (results / "M3/Macular_Features.csv").write_text(f"{header}a.png,9,0.4,0.5,0.1,0.01,140,200,0.7,150\n")
    (results / "M3/Disc_Features.csv").write_text(f"{header}b.png,9,-1,-1,0.1,0.01,,,1.0,\n")

    def measured(source, name, **options):
        return read_submission(source, ["a", "b"], **options).filed[name].load((200, 300)).measurements

    calibres = {"crae_um": 140, "crve_um": 200, "crae_px": 7, "crve_px": 10, "avr": 0.7, "vertical_cdr": 0.4}
    expected = pytest.approx({**calibres, "vessel_density": 0.4 / np.pi}, rel=1e-3)
    assert measured(tmp_path, "a", tool="automorph") == expected
    assert measured(results / "M3/Macular_Features.csv", "a") == expected
    cut, field = measured(results / "M3", "b", tool="automorph"), 2 * np.pi / 3 + 3**0.5 / 4
    assert cut["vessel_density"] == pytest.approx(0.4 / field, rel=0.01)
    assert np.isnan([cut["avr"], cut["vertical_cdr"]]).all()
    alone = measured((results / "M3/Macular_Features.csv").rename(tmp_path / "mine.csv"), "a")
    assert (alone["crae_um"], alone["vessel_density_of_square"], "vessel_density" in alone) == (
        140,
        0.1,
        False,
    )
    with pytest.raises(InputError, match="--from automorph"):
        measured(tmp_path, "a")


def test_vascx_as_its_notebooks_write_it(real_data, tmp_path):
    for ours, theirs in {"artery_vein": "av", "disc": "discs", "bounds.csv": "meta.csv"}.items():
        (tmp_path / theirs).symlink_to(real_data / "vascx-output" / ours)
    with pytest.raises(InputError, match="--from vascx"):
        read_submission(tmp_path, ["04_g"])
    first, second = (
        read_submission(folder, ["04_g"], tool="vascx").filed["04_g"].load((2336, 3504))
        for folder in (tmp_path, real_data / "vascx-output")
    )
    assert first.disc.any() and np.array_equal(first.disc, second.disc)
    assert np.array_equal(first.artery_vein, second.artery_vein)
