"""Masks with several classes give the layer that is asked for, as truth and as prediction."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from fundusforge import InputError, Prediction
from fundusforge.datasets.formats.masks.codes import parse_codes
from fundusforge.datasets.formats.masks.files import MaskFile
from fundusforge.datasets.formats.pictures import paint_labels
from fundusforge.datasets.predictions.arrays import bare_masks, decode_masks

Y, X = np.indices((90, 120))
DISC, CUP = np.hypot(X - 70, Y - 40) < 25, np.hypot(X - 73, Y - 38) < 12
RIM, PARTS = DISC & ~CUP, DISC.astype(np.uint8) + CUP
KINDS = np.zeros((90, 120), np.uint8)
for label, (start, end) in enumerate((((5, 10), (110, 30)), ((5, 70), (110, 50)), ((60, 75), (70, 85))), 1):
    cv2.line(KINDS, start, end, label, 3)
TWO_KINDS = KINDS % 3


def coded(labels, *values, dtype=np.uint8):
    return np.array(values, dtype)[labels]


def softmax(labels, count):
    return (np.eye(count)[labels] * 0.8 + 0.2 / count).astype(np.float32)


def indexed(labels):
    picture = Image.fromarray(labels)
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    return picture


def save(path, pixels):
    if path.suffix == ".npy":
        np.save(path, pixels)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, pixels, photometric="minisblack")
    else:
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, quality=90)
    return path


def read(path, part, truth, *codes):
    values = MaskFile(path, parse_codes(codes, truth=truth)).read(part).values
    return values if part == "artery_vein" or truth else values >= (128 if values.dtype == np.uint8 else 0.5)


DISC_CODES = {
    "labels.png": PARTS,
    "from-one.png": PARTS + 1,
    "cup-first.png": coded(PARTS, 0, 2, 1),
    "reversed.png": 2 - PARTS,
    "refuge.bmp": coded(PARTS, 255, 128, 0),
    "rising.png": coded(PARTS, 0, 128, 255),
    "halved.png": coded(PARTS, 0, 127, 255),
    "bright-rim.png": coded(PARTS, 0, 255, 128),
    "refuge-rgb.png": np.dstack([coded(PARTS, 255, 128, 0)] * 3),
    "refuge-scaled.npy": coded(PARTS, 255, 128, 0) / np.float32(255),
    "sixteen.png": PARTS.astype(np.uint16),
    "sixteen-greys.png": coded(PARTS, 0, 128, 255, dtype=np.uint16) * 257,
    "argmax.npy": PARTS.astype(np.int64)[None],
    "floats.tif": PARTS.astype(np.float32),
    "palette.png": indexed(PARTS),
    "colours.png": coded(PARTS, (0, 0, 0), (255, 0, 0), (0, 0, 255)),
    "on-white.png": coded(PARTS, (255, 255, 255), (0, 160, 0), (200, 0, 0)),
    "red-and-green.png": np.dstack([DISC, CUP, 0 * CUP]).astype(np.uint8) * 255,
    "grey-and-alpha.png": np.dstack([DISC, CUP]).astype(np.uint8) * 255,
    "two.npy": np.dstack([DISC, CUP]),
    "two-first.npy": np.stack([CUP, DISC]) * 0.9,
    "rim-and-cup.npy": np.stack([RIM, CUP])[None] * 0.9,
    "pages.tif": np.stack([DISC, CUP]).astype(np.uint8),
    "samples.tif": np.dstack([DISC, CUP]).astype(np.float32),
    "softmax.npy": softmax(PARTS, 3),
    "softmax-first.npy": softmax(2 - PARTS, 3).transpose(2, 0, 1),
}


@pytest.mark.parametrize("truth", [True, False])
@pytest.mark.parametrize("name", DISC_CODES)
def test_disc_and_cup_in_every_usual_code(name, truth, tmp_path):
    path = save(tmp_path / name, DISC_CODES[name])
    assert np.array_equal(read(path, "disc", truth), DISC)
    assert np.array_equal(read(path, "cup", truth), CUP)


@pytest.mark.parametrize("truth", [True, False])
def test_three_greys_survive_jpeg_and_resizing(truth, tmp_path):
    greys = coded(PARTS, 255, 128, 0)
    for path in (
        save(tmp_path / "a.jpg", greys),
        save(tmp_path / "a.png", cv2.GaussianBlur(greys, (0, 0), 0.8)),
    ):
        for part, mask in (("disc", DISC), ("cup", CUP)):
            assert (read(path, part, truth) != mask).sum() < 0.03 * mask.sum()


VESSEL_CODES = {
    "labels.png": (KINDS, KINDS),
    "veins-alone.png": (KINDS * (KINDS == 2),) * 2,
    "colours.png": (paint_labels(KINDS), KINDS),
    "uncertain-white.png": (coded(KINDS, (0, 0, 0), (255, 0, 0), (0, 0, 255), (255, 255, 255)), KINDS),
    "palette.png": (indexed(KINDS), KINDS),
    "softmax.npy": (softmax(TWO_KINDS, 3), TWO_KINDS),
    "softmax.png": (np.uint8(softmax(TWO_KINDS, 3) * 255 + 0.5), TWO_KINDS),
    "sigmoids.npy": (np.stack([KINDS & 1, KINDS >> 1]) * 0.9, KINDS),
}


@pytest.mark.parametrize("truth", [True, False])
@pytest.mark.parametrize("name", VESSEL_CODES)
def test_arteries_and_veins_are_vessels_too(name, truth, tmp_path):
    pixels, labels = VESSEL_CODES[name]
    path = save(tmp_path / name, pixels)
    assert np.array_equal(read(path, "vessels", truth), labels > 0)
    assert np.array_equal(read(path, "artery_vein", truth), labels)


@pytest.mark.parametrize("part", ["vessels", "disc", "cup", "lesions/drusen"])
def test_a_softmax_of_two_keeps_its_probabilities(part, tmp_path):
    soft = cv2.GaussianBlur(DISC.astype(np.float32), (0, 0), 2).clip(0, 1)
    for pixels in (np.dstack([1 - soft, soft]), np.stack([soft, 1 - soft])[None]):
        assert MaskFile(save(tmp_path / "a.npy", pixels)).read(part).values == pytest.approx(soft)


UNTOLD = [
    ("vessels", coded(TWO_KINDS, 0, 1, 255), "values 0, 1, 255", "1=vessels,255=ignore", TWO_KINDS == 1),
    ("vessels", coded(TWO_KINDS, 0, 1, -1, dtype=int), "-1, 0, 1", "1=vessel,-1=ignore", TWO_KINDS == 1),
    (
        "vessels",
        coded(TWO_KINDS, 0, 1, -100, dtype=float),
        "-100, 0, 1",
        "1=vessel,-100=ignore",
        TWO_KINDS == 1,
    ),
    (
        "vessels",
        coded(TWO_KINDS, 0, 1, 65535, dtype=np.uint16),
        "65535",
        "1=vessel,65535=ignore",
        TWO_KINDS == 1,
    ),
    ("vessels", coded(KINDS, 0, 85, 170, 255), "0, 85, 170, 255", "85..255=vessels", KINDS > 0),
    ("disc", coded(PARTS, 0, 255, 1), "values 0, 1, 255", "1=disc,255=ignore", CUP),
    ("cup", coded(PARTS, 0, 100, 200), "0, 100, 200", "100=rim,200=cup", CUP),
    ("disc", coded(TWO_KINDS, 0, 1, 2), "0, 1, 2", "1=disc,2=background", TWO_KINDS == 1),
    ("lesions/haemorrhage", KINDS, "0, 1, 2, 3", "1=MA,2=Hemorrhages,3=EX", KINDS == 2),
    ("lesions/haemorrhage", KINDS * 85, "0, 85, 170, 255", "85=ma,170=he,255=ex", KINDS == 2),
    (
        "lesions/drusen",
        paint_labels(TWO_KINDS),
        "#0000ff, #ff0000",
        "#ff0000=drusen,#0000ff=he",
        TWO_KINDS == 1,
    ),
    ("lesions/drusen", softmax(KINDS, 5), "5 channels", "channel1=ma,channel3=drusen", KINDS == 3),
    ("artery_vein", TWO_KINDS * 120, "0, 120, 240", "120=vein,240=artery", coded(TWO_KINDS, 0, 2, 1)),
]


@pytest.mark.parametrize("truth", [True, False])
@pytest.mark.parametrize(("part", "pixels", "found", "declared", "expected"), UNTOLD)
def test_a_code_that_cannot_be_told_is_refused_until_declared(
    part, pixels, found, declared, expected, truth, tmp_path
):
    path = save(tmp_path / "a.npy", pixels)
    with pytest.raises(InputError, match=rf"a\.npy.*{found}.*--{'truth-' * truth}codes"):
        read(path, part, truth)
    assert np.array_equal(read(path, part, truth, declared), expected)


def test_declared_values_are_ignored_and_undeclared_ones_refused(tmp_path):
    path = save(tmp_path / "a.png", coded(TWO_KINDS, 0, 1, 255))
    layer = MaskFile(path, parse_codes("1=vessels,255=ignore", truth=True)).read("vessels")
    assert np.array_equal(layer.ignored, TWO_KINDS == 2)
    with pytest.raises(InputError, match="not all declared"):
        read(path, "vessels", True, "1=vessels")
    plain = save(tmp_path / "b.png", (KINDS > 0) * np.uint8(255))
    assert np.array_equal(read(plain, "vessels", True, "1=artery,2=vein,255=ignore", "255=cup"), KINDS > 0)


@pytest.mark.parametrize(
    "text", ["1", "1=vesels", "255=ignore", "1=disc,0..2=cup", "1=disc,channel0=cup", "x=disc"]
)
def test_a_bad_declaration_is_refused(text):
    with pytest.raises(InputError, match="--codes"):
        parse_codes(text)


def test_probabilities_with_few_values_stay_probabilities(tmp_path):
    blurred = cv2.GaussianBlur(DISC.astype(np.float32), (0, 0), 3)
    for part, values in (
        ("vessels", coded(PARTS, 0, 100, 200)),
        ("vessels", coded(KINDS, 20, 120, 180, 250)),
        ("lesions/drusen", coded(TWO_KINDS, 0, 77, 230)),
        ("lesions/drusen", np.uint8(blurred * 4)),
        ("cup", coded(PARTS, 0, 0.5, 1, dtype=np.float32)),
    ):
        assert np.array_equal(MaskFile(save(tmp_path / "a.npy", values)).read(part).values, values)
    votes = MaskFile(save(tmp_path / "a.png", KINDS * 85), parse_codes("probability"))
    assert np.array_equal(votes.read("vessels").values, KINDS * 85)


def test_true_masks_may_be_soft_or_dark_on_white(tmp_path):
    soft = cv2.GaussianBlur(DISC * np.uint8(255), (0, 0), 2)
    assert np.array_equal(read(save(tmp_path / "soft.png", soft), "disc", True), soft > 127)
    assert np.array_equal(read(save(tmp_path / "a.png", KINDS == 0), "vessels", True), KINDS > 0)
    assert np.array_equal(read(save(tmp_path / "b.png", ~DISC), "disc", False), DISC)
    no_cup = save(tmp_path / "c.png", coded(DISC * 1, 255, 128))
    assert np.array_equal(read(no_cup, "disc", True), DISC) and not read(no_cup, "cup", True).any()
    numbered = (1 + X // 10 + 12 * (Y // 10)) * (X % 10 < 6) * (Y % 10 < 6)
    with pytest.raises(InputError, match="109 in all"):
        read(save(tmp_path / "each.png", numbered.astype(np.uint8)), "lesions/drusen", True)


def test_a_functions_arrays_are_read_as_files_are():
    found = decode_masks(Prediction(vessels=KINDS.astype(np.int64), disc=softmax(PARTS, 3)))
    assert np.array_equal(found.vessels > 0, KINDS > 0) and np.array_equal(found.cup > 0.5, CUP)
    assert not decode_masks(Prediction(disc=DISC * 1, cup=DISC * 1)).cup.any()
    with pytest.raises(InputError, match=r"0 to 3.*--codes"):
        decode_masks(Prediction(lesions=KINDS))
    lesions = decode_masks(Prediction(lesions=KINDS), "1=drusen,2..3=he").lesions
    assert np.array_equal(lesions["haemorrhage"] > 0, KINDS > 1) and len(lesions) == 2


def test_green_veins_are_not_taken_for_crossings(tmp_path):
    save(path := tmp_path / "a.png", coded(TWO_KINDS, (0, 0, 0), (255, 0, 0), (0, 255, 0)))
    with pytest.raises(InputError, match="--codes '#ff0000=artery,#00ff00=vein'"):
        MaskFile(path).read("artery_vein")
    declared = MaskFile(path, parse_codes("#ff0000=artery,#00ff00=vein"))
    assert np.array_equal(declared.read("artery_vein").values, TWO_KINDS)
    assert np.array_equal(MaskFile(path).read("vessels").values > 0, TWO_KINDS > 0)


def test_a_bare_array_is_what_its_code_declares_and_a_disc_is_never_vessels():
    found = decode_masks(Prediction(**bare_masks(PARTS, code := "1=he,2=ma")), code)
    assert found.vessels is None and np.array_equal(found.lesions["haemorrhage"] > 0, RIM)
    for disc in (PARTS, coded(PARTS, 255, 128, 0)):
        with pytest.raises(InputError, match="--task disc"):
            bare_masks(disc)
    assert list(bare_masks(TWO_KINDS)) == ["vessels"]
