import gzip

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from fundusforge import InputError, Prediction
from fundusforge.datasets.folders.writer import write_prediction
from fundusforge.datasets.formats import pixel_codes as images
from fundusforge.datasets.formats.masks.codes import Codes
from fundusforge.datasets.formats.masks.files import MaskFile
from fundusforge.datasets.formats.pictures import (
    as_image,
    paint_labels,
    read_image,
)

MASK = cv2.line(cv2.circle(np.zeros((60, 90), np.uint8), (30, 30), 20, 1, 3), (5, 50), (85, 8), 1, 1) > 0
GREY = MASK * np.uint8(255)


def read_probability(path):
    return MaskFile(path).read("vessels").values


def read_mask(path):
    return MaskFile(path, Codes(truth=True)).read("vessels").values


def palette(colours, indices):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.ravel(colours).tolist())
    return picture


ENCODINGS = {
    "ones.png": MASK.astype(np.uint8),
    "grey.bmp": GREY,
    "bits.png": MASK,
    "bits.tif": MASK,
    "reversed.gif": palette([(255, 255, 255), (0, 0, 0)], ~MASK),
    "dark-red.png": palette([(0, 0, 0), (128, 0, 0)], MASK),
    "viridis.png": np.uint8([(68, 1, 84, 255), (253, 231, 37, 255)])[MASK * 1],
    "rgb.png": np.dstack([GREY] * 3),
    "rgb-ones.png": np.dstack([MASK] * 3).astype(np.uint8),
    "rgba.png": np.dstack([GREY, GREY, GREY, GREY | 255]),
    "rgba-cut-out.png": np.dstack([GREY] * 4),
    "alpha.png": np.dstack([0 * GREY] * 3 + [GREY]),
    "deep.png": MASK * np.uint16(65535),
    "deep-ones.png": MASK.astype(np.uint16),
    "deep-255.tif": GREY.astype(np.uint16),
    "deep-rgb.png": np.dstack([MASK] * 3).astype(np.uint16),
    "float.tif": MASK.astype(np.float32),
    "float-255.tif": GREY.astype(np.float32),
    "double.tiff": MASK.astype(np.float64),
    "long.tiff": MASK.astype(np.int64),
    "deep-rgb.tiff": np.dstack([MASK] * 3).astype(np.uint16),
    "float-rgb.tiff": np.dstack([MASK] * 3).astype(np.float32),
    "bool.npy": MASK,
    "batch.npy": MASK[None, ..., None].astype(np.int64),
    "ringing.jpg": GREY,
    "ringing-rgb.JPEG": np.dstack([GREY] * 3),
}


def read_labels(path):
    return MaskFile(path).read("artery_vein").values


def save(path, pixels, **options):
    if path.suffix == ".npy":
        np.save(path, pixels)
    elif path.suffix == ".tiff":
        tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else None)
    elif path.name == "deep-rgb.png":
        cv2.imwrite(str(path), pixels)
    else:
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_of_a_mask_reads_the_same(name, tmp_path):
    path = save(tmp_path / name, ENCODINGS[name])
    values = read_probability(path)
    assert np.array_equal(values / 255 if values.dtype == np.uint8 else values, MASK)
    assert np.array_equal(read_mask(path), MASK)


def test_probabilities_are_kept_even_in_a_jpeg(tmp_path):
    soft = cv2.GaussianBlur(GREY, (0, 0), 1)
    assert np.array_equal(read_probability(save(tmp_path / "soft.png", soft)), soft)
    assert read_probability(save(tmp_path / "deep.png", soft * np.uint16(257))) == pytest.approx(soft / 255)
    assert np.abs(read_probability(save(tmp_path / "soft.jpg", soft, quality=95)) - 1.0 * soft).max() < 12
    assert not read_probability(save(tmp_path / "black.jpg", 0 * GREY)).any()


def test_artery_vein_codes(tmp_path):
    labels = np.kron(np.arange(12).reshape(3, 4) % 4, np.ones((16, 16))).astype(np.uint8)
    colours = paint_labels(labels)
    assert colours[0, ::16].tolist() == [[0, 0, 0], [255, 0, 0], [0, 0, 255], [0, 255, 0]]
    for name, pixels in {"rgb.png": colours, "grey.png": labels, "ones.npy": colours / 255}.items():
        assert np.array_equal(read_labels(save(tmp_path / name, pixels)), labels)
    assert (read_labels(save(tmp_path / "lossy.jpg", colours)) == labels).mean() > 0.98
    colours[labels == 2] = (255, 255, 0)
    for pixels in (colours, labels * 80, GREY):
        with pytest.raises(InputError, match=r"unknown code.*--codes"):
            read_labels(save(tmp_path / "odd.png", pixels))
    assert np.array_equal(read_mask(tmp_path / "rgb.png"), labels > 0)


def test_photographs_come_upright_and_as_rgb(tmp_path):
    image, exif = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8), Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(read_image(save(tmp_path / "turned.png", np.rot90(image), exif=exif)), image)
    (tmp_path / "a.ppm.gz").write_bytes(gzip.compress(save(tmp_path / "a.ppm", image).read_bytes()))
    for form in (
        tmp_path / "a.ppm.gz",
        image / 255,
        image * np.uint16(257),
        np.dstack([image, image[..., 0]]),
    ):
        assert np.array_equal(as_image(form), image)
    assert as_image(image[..., 1]).shape == image.shape


def test_bad_files_are_refused_by_name(tmp_path, monkeypatch):
    whole = save(tmp_path / "whole.png", GREY).read_bytes()
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    np.save(tmp_path / "logits.npy", MASK * 7.5 - 3)
    broken = {"cut.png": whole[:100], "text.tif": b"hello", "empty.npy": b"", "empty.jpg": b""}
    for name, content in broken.items():
        (tmp_path / name).write_bytes(content)
    for name in (*broken, "objects.npy", "logits.npy", "absent.png"):
        with pytest.raises(InputError, match=name):
            read_probability(tmp_path / name)
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match="90x60"):
        read_image(tmp_path / "whole.png")


@pytest.mark.parametrize("values", [MASK * 1.0, MASK * 0.3, MASK * (255 / 65535), MASK * np.nan])
def test_a_written_prediction_reads_back_however_faint(values, tmp_path):
    write_prediction(tmp_path, "a", Prediction(vessels=values))
    found = read_probability(next((tmp_path / "vessels").iterdir()))
    assert found / (255 if found.dtype == np.uint8 else 1) == pytest.approx(values, abs=1e-5, nan_ok=True)
