"""Vessel segmentation by any of the bundled methods."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fundusforge.datasets.folders.writer import write_prediction
from fundusforge.datasets.formats.outputs import new_folder
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.formats.tables import Row
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Photograph, Prediction
from fundusforge.detector.classical.features import even_green, filter_bank
from fundusforge.detector.classical.filters import FILTERS, green_darkness, response_probability
from fundusforge.detector.networks.masks import Segmentation
from fundusforge.detector.networks.runtime import check_networks
from fundusforge.detector.paper.model import load_model
from fundusforge.detector.reading import Fundus, Picture, read_fundus
from fundusforge.detector.tally import Tally, attempt
from fundusforge.errors import InputError
from fundusforge.geometry.fov import FieldOfView, find_fov
from fundusforge.parallel import ordered_map

Segmenter = Callable[[Fundus], np.ndarray]


def filter_probabilities(
    image: np.ndarray, names: list[str], field: FieldOfView | None = None
) -> Iterator[np.ndarray]:
    """The probability map of each named classical filter, with the photograph prepared only once."""
    field = field or find_fov(image)
    darkness = green_darkness(image, field)
    for name in names:
        yield response_probability(FILTERS[name](darkness), field)


def _filtered(name: str, fundus: Fundus) -> np.ndarray:
    return next(filter_probabilities(fundus.image, [name], fundus.fov))


def _by_network(fundus: Fundus) -> np.ndarray:
    return Segmentation(fundus.image, fundus.layout, fundus.networks).vessel_probability()


def _by_classifier(fundus: Fundus) -> np.ndarray:
    view = fundus.layout.view
    return view.restore(load_model().classifier.probability(filter_bank(even_green(view))) * view.mask)


DEFAULT_METHOD = "network"
METHODS: dict[str, Segmenter] = {
    DEFAULT_METHOD: _by_network,
    "classifier": _by_classifier,
    **{name: partial(_filtered, name) for name in FILTERS},
}


def segment(image: Picture, method: str = DEFAULT_METHOD) -> np.ndarray:
    """Find the vessels of one photograph.

    Parameters
    ----------
    image
        A path, a `Sample`, or an RGB, RGBA or grey array.
    method
        "network", "classifier", or the name of a classical filter, such as "line" or "frangi".

    Returns
    -------
    (H, W) uint8
        The probability of vessel, from 0 to 255: a pixel of 128 or more is one. 0 outside the field of view.

    Raises
    ------
    InputError
        If `detect` would refuse the picture.

    Examples
    --------
    >>> vessels = fundusforge.segment(fundusforge.phantoms(1, seed=0, camera="400x400")[0]) >= 128
    >>> bool(0.02 < vessels.mean() < 0.2)
    True
    """
    return METHODS[_method_name(method)](read_fundus(image))


def segment_all(image: Picture, networks: str | Path | None = None, *, lesions: bool = False) -> Prediction:
    """Find the vessels, their kinds, the disc and the cup of one photograph.

    Parameters
    ----------
    image
        As for `segment`.
    networks
        A folder of networks, in place of the bundled ones.
    lesions
        Also find microaneurysms, haemorrhages, hard and soft exudates, and drusen.

    Returns
    -------
    Prediction
        ``vessels`` as `segment` gives them, the labels ``artery_vein``, and the masks ``disc`` and ``cup``.
        ``lesions`` holds a probability from 0 to 255 for each kind.

    Examples
    --------
    >>> found = fundusforge.segment_all(fundusforge.phantoms(1, seed=0, camera="400x400")[0])
    >>> bool(found.cup.sum() < found.disc.sum())
    True
    """
    fundus = read_fundus(image, networks)
    return Segmentation(fundus.image, fundus.layout, networks).prediction(lesions)


def segment_images(
    images: Source,
    folder: StrPath,
    *,
    method: str = DEFAULT_METHOD,
    lesions: bool = False,
    networks: str | Path | None = None,
    workers: int | None = None,
) -> Tally:
    """Write ``folder/vessels/ID.png`` for each photograph, and by default the rest of `segment_all` too.

    Parameters
    ----------
    images
        Files, folders or a dataset.
    folder
        It must be absent or empty. If every photograph fails, nothing is written.
    method, lesions, networks
        As for `segment` and `segment_all`.
    workers
        Processes; by default one for each core.

    Returns
    -------
    Tally
        With ``count`` and ``failures``.

    Examples
    --------
    >>> fundusforge.segment_images(fundusforge.phantoms(1, seed=0, camera="400x400"), "masks").failures
    {}
    """
    method = _method_name(method)
    if (lesions or networks is not None) and method != DEFAULT_METHOD:
        raise InputError(f"The method {method!r} uses no networks, and finds only vessels")
    check_networks(networks)
    dataset = open_dataset(images)
    with new_folder(Path(folder)) as partial_folder:

        def write(photograph: Photograph) -> Row:
            if method == DEFAULT_METHOD:
                found = segment_all(photograph, networks, lesions=lesions)
            else:
                found = Prediction(vessels=segment(photograph, method))
            write_prediction(partial_folder, photograph.id, found)
            return {"status": "ok", "note": ""}

        task = partial(attempt, dataset, write)
        rows = ordered_map(task, range(len(dataset)), workers=workers, progress="Segmenting")
        tally = Tally([{**row, "image": name} for name, row in zip(dataset.ids, rows, strict=True)])
        if tally.failures and len(tally.failures) == tally.count:
            raise InputError("{}: {}".format(*next(iter(tally.failures.items()))))
    return tally


def _method_name(method: str) -> str:
    if method.lower() not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}")
    return method.lower()
