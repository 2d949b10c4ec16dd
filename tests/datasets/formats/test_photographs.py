"""Photographs give the same pixels however they were saved."""

import io

import cv2
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from fundusforge import InputError, import_dataset, open_dataset
from fundusforge.datasets.formats.pictures import read_image
from fundusforge.datasets.sources import jpeg_coding

IMAGE = cv2.resize(np.random.default_rng(0).integers(0, 240, (3, 4, 3), np.uint8), (48, 32))
WIDE = IMAGE.astype(np.uint16)


def dicom(path, pixels, colours="RGB", bits=8, jpeg=False, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    file.set_pixel_data(pixels, colours, bits)
    if jpeg:
        Image.fromarray(pixels).save(coded := io.BytesIO(), "JPEG", quality=95, subsampling=1)
        file.PixelData, file.PhotometricInterpretation = encapsulate([coded.getvalue()]), "YBR_FULL_422"
        file.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    file.update(tags)
    file.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_any_number_of_bits_in_sixteen(bits, tmp_path):
    noise = np.random.default_rng(bits).integers(0, 2 ** (bits - 8), IMAGE.shape, np.uint16)
    pixels = (WIDE << (bits - 8)) + noise
    cv2.imwrite(str(tmp_path / "a.png"), pixels[..., ::-1])
    cv2.imwrite(str(tmp_path / "lzw.tif"), pixels[..., ::-1])
    cv2.imwrite(str(tmp_path / "c.ppm"), pixels[..., ::-1])
    cv2.imwrite(str(tmp_path / "d.jp2"), pixels[..., ::-1], [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000])
    tifffile.imwrite(tmp_path / "plain.tif", pixels, photometric="rgb", byteorder=">")
    planes = pixels.transpose(2, 0, 1)
    tifffile.imwrite(
        tmp_path / "planar.tif", planes, photometric="rgb", planarconfig="separate", compression="zlib"
    )
    np.save(tmp_path / "first.npy", planes)
    dicom(tmp_path / "b.dcm", pixels, bits=bits)
    for sample in import_dataset(tmp_path, tmp_path / "all.h5", workers=1):
        assert np.array_equal(sample.image, IMAGE), sample.id


def test_dark_and_lettered_pictures_keep_their_brightness(tmp_path):
    lettered = WIDE * 16 + 3
    lettered[0, 0] = 65535
    for pixels, expected in ((WIDE // 8 * 257, IMAGE // 8), (lettered, IMAGE)):
        tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
        assert np.array_equal(read_image(tmp_path / "a.tif")[1:], expected[1:])


def test_tiff_planes_turns_and_pages(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, IMAGE.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    assert np.array_equal(read_image(path), IMAGE)
    for turn in range(1, 9):
        tags = {"photometric": "rgb", "extratags": [(274, "H", 1, turn)]}
        tifffile.imwrite(path, WIDE * 257, **tags)
        exif = Image.Exif()
        exif[274] = turn
        Image.fromarray(IMAGE).save(tmp_path / "a.png", exif=exif)
        assert np.array_equal(read_image(path), read_image(tmp_path / "a.png"))
    first = Image.fromarray(IMAGE)
    first.save(path, save_all=True, append_images=[first.reduce(4)])
    assert np.array_equal(read_image(path), IMAGE)
    for name in ("a.tif", "a.gif"):
        first.save(tmp_path / name, save_all=True, append_images=[Image.fromarray(IMAGE[::-1])])
        with pytest.raises(InputError, match=rf"{name}: holds (2 pages|several frames)"):
            read_image(tmp_path / name)


def test_dicom_with_its_spacing(tmp_path):
    dicom(tmp_path / "plain.DCM", IMAGE, PixelSpacing=[0.0047, 0.0047])
    dicom(tmp_path / "1.2.840.77", IMAGE, jpeg=True, PixelSpacing=[1, 1])
    dicom(tmp_path / "IM0001", 255 - IMAGE[..., 1], "MONOCHROME1", PixelSpacing=[0.004, 0.008])
    dataset = open_dataset(tmp_path)
    coded, grey, plain = dataset
    assert dataset.ids == ["1.2.840.77", "IM0001", "plain"]
    assert [coded.um_per_px, grey.um_per_px, plain.um_per_px] == [None, None, pytest.approx(4.7)]
    assert np.array_equal(plain.image, IMAGE) and np.array_equal(grey.image[..., 0], IMAGE[..., 1])
    assert np.abs(coded.image - 1.0 * IMAGE).mean() < 3
    tables, subsampling = jpeg_coding(dataset[:2], 0)
    assert (tables.shape, tables[0, 0], subsampling, jpeg_coding(dataset, 2)) == ((2, 64), 2, "4:2:2", None)


def test_bad_dicom_is_refused_by_name(tmp_path):
    whole = dicom(tmp_path / "frames.dcm", np.stack([IMAGE, IMAGE])).read_bytes()
    with pytest.raises(InputError, match=r"frames\.dcm.*2 frames"):
        read_image(tmp_path / "frames.dcm")
    whole = dicom(tmp_path / "cut.dcm", IMAGE).read_bytes()
    for length in (0, 132, 140, 300, 420, len(whole) - 99):
        (tmp_path / "cut.dcm").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.dcm"):
            read_image(tmp_path / "cut.dcm")


def test_whatever_pillow_opens_is_a_photograph(tmp_path):
    for suffix in ("jfif", "jpe", "jp2", "tga", "pcx", "pnm", "dib", "sgi"):
        Image.fromarray(IMAGE).save(tmp_path / f"{suffix}.{suffix}", quality=95)
    dataset = open_dataset(tmp_path)
    assert len(dataset) == 8 and all(np.abs(each.image - 1.0 * IMAGE).mean() < 4 for each in dataset)


@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_a_jpeg_gives_pillows_pixels_and_is_turned_upright(subsampling, tmp_path):
    exif = Image.Exif()
    for turn, quarters in ((1, 0), (8, 1)):
        exif[274] = turn
        Image.fromarray(IMAGE[:31, :45]).save(path := tmp_path / "a.jpg", subsampling=subsampling, exif=exif)
        with Image.open(path) as picture:
            assert np.array_equal(read_image(path), np.rot90(np.array(picture), quarters))


def test_import_stores_nothing_of_a_damaged_photograph(tmp_path):
    Image.fromarray(IMAGE).save(path := tmp_path / "cut.jpg", quality=100)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=r"cut\.jpg.*truncated"):
        import_dataset(tmp_path, tmp_path / "a.h5", workers=1)
    assert not (tmp_path / "a.h5").exists()


def test_a_stuck_pixel_does_not_darken_the_picture(tmp_path):
    pixels = np.tile(WIDE * 4 + 1, (8, 8, 1))
    pixels[0, 0, 0] = 4095
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    assert np.array_equal(read_image(tmp_path / "a.tif")[1:], np.tile(IMAGE, (8, 8, 1))[1:])
