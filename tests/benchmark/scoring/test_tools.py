"""Other tools' output, made here the way each tool makes it."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from fundusforge import InputError, score
from fundusforge.datasets.formats.pictures import paint_labels, write_png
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
