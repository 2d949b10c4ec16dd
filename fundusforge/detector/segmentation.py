"""Vessel segmentation by any of the bundled methods."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fundusforge.datasets.images import StrPath, as_image, write_png
from fundusforge.datasets.layout import layer_path
from fundusforge.datasets.outputs import new_folder
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.detector.filters import FILTERS, green_darkness, response_probability
from fundusforge.errors import InputError
from fundusforge.fov import find_fov
from fundusforge.parallel import ordered_map

Segmenter = Callable[[np.ndarray], np.ndarray]


def filter_probabilities(image: np.ndarray, names: list[str]) -> Iterator[np.ndarray]:
    """The probability map of each named classical filter, with the photograph prepared only once."""
    field = find_fov(image)
    darkness = green_darkness(image, field)
    for name in names:
        yield response_probability(FILTERS[name](darkness), field)


def _filtered(name: str, image: np.ndarray) -> np.ndarray:
    return next(filter_probabilities(image, [name]))


METHODS: dict[str, Segmenter] = {
    **{name: partial(_filtered, name) for name in FILTERS},
}
DEFAULT_METHOD = "line"


def segment(image: np.ndarray | StrPath, method: str = DEFAULT_METHOD) -> np.ndarray:
    """Find the vessels of one photograph.

    Parameters
    ----------
    image
        A path, or an RGB, RGBA or grey array.
    method
        A key of METHODS.

    Returns
    -------
    (H, W) uint8
        The probability of vessel, from 0 to 255: a pixel of 128 or more is one. 0 outside the field of view.
    """
    return _segmenter(method)(as_image(image))


def segment_images(
    images: Source, folder: StrPath, *, method: str = DEFAULT_METHOD, workers: int | None = None
) -> list[str]:
    """Write ``folder/vessels/ID.png`` for each photograph, and return a message for each unreadable one.

    ``folder`` must be absent or empty. If no photograph can be read, nothing is written.
    """
    _segmenter(method)
    dataset = open_dataset(images)
    with new_folder(Path(folder)) as partial_folder:
        task = partial(_segment_to_file, dataset, method, partial_folder)
        outcomes = ordered_map(task, range(len(dataset)), workers=workers, progress="Segmenting")
        failures = [message for message in outcomes if message]
        if failures and len(failures) == len(dataset):
            raise InputError(failures[0])
    return failures


def _segment_to_file(dataset: Dataset, method: str, folder: Path, index: int) -> str | None:
    try:
        photograph = dataset.photograph(index)
        write_png(layer_path(folder, "vessels", photograph.id), segment(photograph.image, method))
    except InputError as error:
        return str(error)
    return None


def _segmenter(method: str) -> Segmenter:
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}")
    return METHODS[method]
