import io

import cv2
import numpy as np
import pytest
from PIL import Image

from fundusforge.datasets.formats.png import encode_png


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (9, 4, 3), (700, 901, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_libpng_reads_back_every_pixel(shape, dtype):
    pixels = np.random.default_rng(0).integers(np.iinfo(dtype).max + 1, size=shape, dtype=dtype)[:, ::-1]
    read = cv2.imdecode(np.frombuffer(encode_png(pixels), np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(read[..., ::-1] if read.ndim == 3 else read, pixels)


@pytest.mark.parametrize("mask", [np.eye(3, 5, dtype=bool), np.zeros((3, 5), bool)])
@pytest.mark.parametrize("text", [{}, {"Title": "a mask"}])
def test_a_mask_is_0_and_255(mask, text):
    picture = Image.open(io.BytesIO(encode_png(mask, text)))
    np.testing.assert_array_equal(picture, mask * 255)
    assert (picture.mode, picture.text) == ("L", text)
