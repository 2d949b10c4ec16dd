"""Vessel segmentation by any of the bundled methods."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fundusforge.datasets.folders.writer import layer_path, write_prediction
from fundusforge.datasets.formats.outputs import new_folder
from fundusforge.datasets.formats.pictures import StrPath, as_image, write_png
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Prediction
from fundusforge.detector.classical.features import even_green, filter_bank
from fundusforge.detector.classical.filters import FILTERS, green_darkness, response_probability
from fundusforge.detector.networks.masks import all_masks, vessel_probability
from fundusforge.detector.networks.runtime import layout_maps, paper_view, vessel_maps
from fundusforge.detector.paper.model import load_model
from fundusforge.detector.tally import Tally
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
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


def _by_network(image: np.ndarray) -> np.ndarray:
    return vessel_probability(vessel_maps(image, find_fov(image)))


def _by_classifier(image: np.ndarray) -> np.ndarray:
    view = paper_view(image, find_fov(image))
    return view.restore(load_model().classifier.probability(filter_bank(even_green(view))) * view.mask)


DEFAULT_METHOD = "network"
METHODS: dict[str, Segmenter] = {
    DEFAULT_METHOD: _by_network,
    "classifier": _by_classifier,
    **{name: partial(_filtered, name) for name in FILTERS},
}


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
    return METHODS[_method_name(method)](as_image(image))


def segment_all(image: np.ndarray | StrPath, networks: str | Path | None = None) -> Prediction:
    """The vessels, artery and vein, disc and cup of one photograph, by the bundled networks or a folder's."""
    image = as_image(image)
    fov = find_fov(image)
    return all_masks(vessel_maps(image, fov, networks), layout_maps(paper_view(image, fov), networks))


def segment_images(
    images: Source,
    folder: StrPath,
    *,
    method: str = DEFAULT_METHOD,
    networks: str | Path | None = None,
    workers: int | None = None,
) -> Tally:
    """Write ``folder/vessels/ID.png`` for each photograph, and by default the rest of `segment_all` too.

    ``folder`` must be absent or empty. If no photograph can be read, nothing is written.
    """
    method = _method_name(method)
    if networks is not None and method != DEFAULT_METHOD:
        raise InputError(f"The method {method!r} uses no networks")
    dataset = open_dataset(images)
    with new_folder(Path(folder)) as partial_folder:
        task = partial(_segment_to_files, dataset, method, networks, partial_folder)
        reasons = ordered_map(task, range(len(dataset)), workers=workers, progress="Segmenting")
        failures = {image_id: reason for image_id, reason in zip(dataset.ids, reasons, strict=True) if reason}
        if failures and len(failures) == len(dataset):
            raise InputError(next(iter(failures.values())))
    return Tally(len(dataset), failures)


def _segment_to_files(
    dataset: Dataset, method: str, networks: str | Path | None, folder: Path, index: int
) -> str | None:
    try:
        photograph = dataset.photograph(index)
        if method == DEFAULT_METHOD:
            write_prediction(folder, photograph.id, segment_all(photograph.image, networks))
        else:
            write_png(layer_path(folder, "vessels", photograph.id), segment(photograph.image, method))
    except InputError as error:
        return str(error)
    return None


def _method_name(method: str) -> str:
    if method.lower() not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}")
    return method.lower()
