"""Print the table of docs/cameras.md: a camera's phantoms beside the photographs that it was fitted on.

python scripts/compare_cameras.py chase CHASE_DB1 idrid IDRiD/localisation
"""

import sys

import cv2
import numpy as np

from fundusforge import Dataset, find_fov, open_dataset, phantoms

MOST_PHOTOGRAPHS = 30
SEED = "cameras"
MEASURES = {"Red": 0, "Green": 0, "Blue": 0, "Rim over whole": 2, "Grain": 2}  # and their decimals
_GRAIN_SIGMA_PX = 1.5


def measures(image: np.ndarray) -> list[float]:
    """The field's median colour, its rim's brightness, and the robust SD of the finest detail in green."""
    fov, step = find_fov(image), max(image.shape[1] // 500, 1)
    y, x = np.ogrid[: image.shape[0] : step, : image.shape[1] : step]
    radii = np.hypot(x - fov.centre[0], y - fov.centre[1]) / (fov.diameter_px / 2)
    inside, rim = radii < 0.95, (radii > 0.85) & (radii < 0.95)
    pixels, green = image[::step, ::step], image[..., 1].astype(np.float32)
    detail = (green - cv2.GaussianBlur(green, (0, 0), _GRAIN_SIGMA_PX))[::step, ::step]
    brightness = pixels.mean(axis=2)
    falloff = np.median(brightness[rim]) / np.median(brightness[inside])
    return [*np.median(pixels[inside], axis=0), falloff, 1.4826 * np.median(np.abs(detail[inside]))]


def row(name: str, dataset: Dataset) -> str:
    """Each measure's mean and SD across eyes, spread evenly through the dataset."""
    indices = np.unique(np.linspace(0, len(dataset) - 1, MOST_PHOTOGRAPHS).astype(int)).tolist()
    values = np.array([measures(dataset.photograph(index).image) for index in indices])
    cells = (
        f"{column.mean():.{digits}f} ({column.std(ddof=1):.{digits}f})"
        for column, digits in zip(values.T, MEASURES.values(), strict=True)
    )
    return f"| {name} | {len(values)} | {' | '.join(cells)} |"


def main() -> None:
    print(f"| | Eyes | {' | '.join(MEASURES)} |\n|---|{'--:|' * (len(MEASURES) + 1)}")
    for camera, folder in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        print(row("Real", open_dataset(folder)))
        print(row(f"`{camera}`", phantoms(MOST_PHOTOGRAPHS, seed=SEED, camera=camera)))


if __name__ == "__main__":
    main()
