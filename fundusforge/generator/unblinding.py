"""The truth behind a blind copy."""

import numpy as np

from fundusforge.datasets.export.blinding import read_key, under_blind_ids
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError


def unblind(data: Source, key: StrPath) -> Dataset:
    """The samples that a ``key`` hides, with their truth, under their blind IDs: ready to score against.

    ``data`` is the original dataset, or else the blind copy, whose truth is then regenerated.
    """
    dataset, secrets = open_dataset(data, need_images=False), read_key(key)
    if dataset.ids[0] not in secrets.ids:
        return under_blind_ids(dataset, secrets)
    if "seed" not in secrets.description:
        raise InputError(f"{key} holds no single seed to regenerate from; give the original dataset")
    from fundusforge.generator.phantoms import Phantoms

    regenerated = under_blind_ids(Phantoms.from_description(secrets.description), secrets)
    if not np.array_equal(regenerated[dataset.ids[0]].image, dataset.photograph(0).image):
        raise InputError(f"{key} regenerates other photographs on this machine; give the original dataset")
    return regenerated
