import numpy as np
import pytest
from scipy import fft, ndimage, optimize

from fundusforge.benchmark.realism.measures.noise import noise_variance


def slow_noise_variance(image):
    squares = fft.dctn(image.astype(float), norm="ortho") ** 2
    laplacian = sum(
        2 - 2 * np.cos(np.pi * k / n) for k, n in zip(np.indices(image.shape), image.shape, strict=True)
    )

    def kept(log_s):
        return 1 - 1 / (1 + 10**log_s * laplacian**2)

    def variance(log_s):
        return np.mean(squares * kept(log_s) ** 2)

    q = np.array([0.99, 1e-6]) ** (2 / 3)
    bounds = np.log10((((1 + np.sqrt(1 + 8 * q)) / (4 * q)) ** 2 - 1) / 16)
    return variance(optimize.fminbound(lambda at: variance(at) / kept(at).mean() ** 2, *bounds, xtol=0.1))


def picture(noise_sd):
    random = np.random.default_rng(0)
    smooth = 128 + 300 * ndimage.gaussian_filter(random.normal(size=(200, 700, 1)), 6)
    return np.rint(smooth + random.normal(0, noise_sd, (200, 700, 3))).astype(np.uint8)


@pytest.mark.parametrize("noise_sd", [0.1, 2])
def test_it_agrees_with_the_formula(noise_sd):
    assert noise_variance(picture(noise_sd)) == pytest.approx(
        slow_noise_variance(picture(noise_sd)), rel=1e-3
    )


def test_it_recovers_the_variance_of_white_noise():
    assert noise_variance(picture(5)) == pytest.approx(25, rel=0.06)
