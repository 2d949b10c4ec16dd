import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import fundusforge
from fundusforge import InputError, detect, mean_shape, phantoms
from fundusforge.geometry.landmarks import ARCH

CENTRED = {"view.shift_x_mm": 0, "view.shift_y_mm": 0}


def eye(side="left", camera="640x500", **overrides):
    settings = (
        CENTRED | {"eye.side": side} | {key.replace("__", "."): value for key, value in overrides.items()}
    )
    return phantoms(1, seed="detection", camera=camera, overrides=settings)[0]


@pytest.fixture(scope="module")
def sample():
    return eye()


def errors_in_radii(found, sample):
    truth = sample.truth.landmarks
    return np.hypot(*(found.points - truth.points).T) / truth.disc_radius_px


def read_rows(path):
    with path.open() as file:
        return {row["image"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "view", [{}, {"view__centre": 0.3, "view__rotation_deg": 20}], ids=["macula", "tilted"]
)
def test_the_default_system_finds_every_part(side, view):
    sample = eye(side, **view)
    found, truth = detect(sample.image), sample.truth.landmarks
    errors = errors_in_radii(found, sample)
    assert found.eye == side
    assert errors[:2].max() < 0.25
    assert np.median(errors[ARCH][truth.visible[ARCH]]) < 0.25
    assert found.disc_radius_px == pytest.approx(truth.disc_radius_px, rel=0.1)
    assert found.confidence > 0.8


@pytest.mark.parametrize(
    ("side", "optimiser"), [("left", "simplex"), ("right", "simplex"), ("right", "powell")]
)
def test_the_papers_system_tells_the_eye_by_its_mirrored_fit(side, optimiser):
    sample = eye(side)
    found = detect(sample.image, system=1, optimiser=optimiser)
    assert found.eye == side
    assert errors_in_radii(found, sample)[:2].max() < 1


def test_the_mean_shape_of_a_right_eye_mirrors_a_left_one(sample):
    left, right = (mean_shape(sample.image, side) for side in ("left", "right"))
    assert errors_in_radii(left, sample)[:2].max() < 2
    assert right.points == pytest.approx(left.points * (-1, 1) + (639, 0), abs=1)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image[..., 1],
        lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2RGBA),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image[:400, :510],
    ],
    ids=["grey", "rgba", "16 bits", "cut"],
)
def test_other_kinds_of_picture(sample, convert):
    assert errors_in_radii(detect(convert(sample.image)), sample)[:2].max() < 0.5


def test_a_picture_without_a_border(sample):
    found = detect(sample.image[110:390, 130:500])
    assert found.fovea + np.array([130, 110]) == pytest.approx(sample.truth.landmarks.fovea, abs=10)


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((300, 400, 3), np.uint8),
        np.full((300, 400, 3), (180, 80, 30), np.uint8),
        np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8),
        cv2.putText(np.full((300, 400), 255, np.uint8), "Referral", (20, 150), 0, 2.5, 0, 5),
        np.ones((1, 1, 3), np.uint8),
    ],
    ids=["black", "orange", "noise", "text", "one pixel"],
)
def test_what_is_no_fundus_is_refused(picture):
    with pytest.raises(InputError, match="fundus photograph"):
        detect(picture)


@pytest.mark.parametrize("part", [np.s_[:, :], np.s_[110:390, 60:500]], ids=["whole", "without rims"])
def test_a_montage_is_refused(sample, part):
    with pytest.raises(InputError, match="montage"):
        detect(np.hstack([sample.image[part], sample.image[part][:, ::-1]]))


def test_too_wide_a_field_is_named():
    sample = eye(camera="500x500", camera__field_deg=60)
    outside = ~cv2.erode(sample.truth.fov.view(np.uint8), None, iterations=6).view(bool)
    middle = np.where(outside[..., None], np.median(sample.image[~outside], axis=0), sample.image)
    wide = np.pad(middle, ((350, 350), (350, 350), (0, 0)), mode="edge").astype(np.uint8)
    with pytest.raises(InputError, match=r"too wide a field: about 1[3-7]0 degrees"):
        detect(wide * cv2.circle(np.zeros_like(wide), (600, 600), 590, (1, 1, 1), -1))
    assert detect(sample).eye == "left"


def test_a_very_red_and_a_scarred_eye_are_found(sample):
    scarred, (x, y) = sample.image.copy(), sample.truth.landmarks.fovea.astype(int).tolist()
    cv2.ellipse(scarred, (x + 40, y), (130, 170), 20, 0, 360, (235, 215, 170), -1)
    for image in ((sample.image * (1.15, 0.12, 0.03)).clip(0, 255).astype(np.uint8), scarred):
        assert errors_in_radii(detect(image), sample)[0] < 0.5


def test_a_picture_squashed_to_a_square(sample):
    found = detect(cv2.resize(sample.image[60:440], (224, 224), interpolation=cv2.INTER_AREA))
    points = (found.points + 0.5) * (640 / 224, 380 / 224) + (-0.5, 59.5)
    assert found.eye == "left"
    assert errors_in_radii(replace(found, points=points), sample)[:2].max() < 0.4


def test_overwrite_replaces_only_an_earlier_table(cli, sample, tmp_path):
    photo, table = tmp_path / "eye.png", tmp_path / "out.csv"
    Image.fromarray(sample.image).save(photo)
    assert [cli("detect", photo, "-o", table, "--overwrite").returncode for _ in range(2)] == [0, 0]
    table.write_text(table.read_text().replace("status,note", "status,note,my remarks"))
    for command, path in (("detect", photo), ("detect", table), ("measure", table), ("train", photo)):
        before = path.read_bytes()
        assert cli(command, photo, "-o", path, "--overwrite").returncode == 2
        assert path.read_bytes() == before


def test_an_unknown_system_names_the_known_ones(sample):
    with pytest.raises(InputError, match="networks, 1, 2"):
        detect(sample.image, system=7)


def test_a_batch_goes_on_past_failures(cli, sample, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6  # shown turned clockwise
    Image.fromarray(np.rot90(sample.image)).save(photos / "turned.jpg", exif=exif, quality=95)
    Image.fromarray(eye(view__centre=-0.1, camera__field_deg=22).image).save(photos / "nasal.png")
    Image.new("RGB", (200, 200)).save(photos / "blank.png")
    (photos / "broken.jpg").write_bytes(b"not a picture")

    result = cli(
        "detect", photos, "-o", tmp_path / "out.csv", "--overlays", tmp_path / "seen", "--workers", 1
    )
    rows = read_rows(tmp_path / "out.csv")
    assert result.returncode == 1
    assert "2 of 4 photographs failed" in result.stderr.splitlines()[-1]
    assert [float(rows["turned"][f"disc_{axis}"]) for axis in "xy"] == pytest.approx(
        sample.truth.landmarks.disc, abs=5
    )
    assert (rows["nasal"]["eye"], rows["nasal"]["fovea_x"]) == ("left", "")
    assert rows["nasal"]["note"] == "fovea outside the field of view"
    assert rows["blank"]["disc_x"] == rows["broken"]["disc_x"] == ""
    assert "not a fundus" in rows["blank"]["note"]
    assert "cannot be read" in rows["broken"]["note"]
    assert sorted(path.name for path in (tmp_path / "seen").iterdir()) == ["nasal.png", "turned.png"]
    assert "already exists" in cli("detect", photos, "-o", tmp_path / "out.csv").stderr


def test_the_table_may_lie_among_the_overlays(tmp_path):
    eyes = phantoms(1, seed=0, camera="drive")
    fundusforge.detect_images(eyes, tmp_path / "out" / "landmarks.csv", overlays=tmp_path / "out", workers=1)
    assert {path.suffix for path in (tmp_path / "out").iterdir()} == {".csv", ".png"}


def test_table_2_ranks_the_systems_above_the_mean_shape():
    figures = fundusforge.table2(
        phantoms(1, seed=1, camera="drive", overrides={"view.shift_y_mm": 0.7}), workers=1
    )
    assert list(figures) == [*"123456", "networks", "mean shape"]
    assert (
        max(figures[name]["total_error"] for name in ("1", "networks")) < figures["mean shape"]["total_error"]
    )


def test_real_discs_and_eyes(real_data):
    for sample in fundusforge.open_dataset(real_data / "HRF", ["01_h", "04_dr"]):
        assert errors_in_radii(detect(sample.image), sample)[0] < 0.25
    for name, side in (("Image_02L", "left"), ("Image_03R", "right")):
        assert detect(real_data / "CHASE_DB1" / f"{name}.jpg").eye == side
