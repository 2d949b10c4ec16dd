"""The truth behind a blind copy."""

import numpy as np

from fundusforge.datasets.export.blinding import read_key, under_blind_ids
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError


def unblind(data: Source, key: StrPath) -> Dataset:
    """The samples that a ``key`` hides, with their truth, under their blind IDs: ready to score against.

    Parameters
    ----------
    data
        The original dataset; or else the blind copy, whose truth is then drawn again. That works only in
        a version that still draws the same phantoms, so keep the original.
    key
        The private file that `export` or `publish` wrote.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> eyes = fundusforge.phantoms(2, camera="160x128")
    >>> key = fundusforge.export(eyes, "challenge", blind=True, workers=1)
    >>> fundusforge.unblind(eyes, key).ids == fundusforge.open_dataset("challenge").ids
    True
    """
    dataset, secrets = open_dataset(data, need_images=False), read_key(key)
    shared = next((index for index, name in enumerate(dataset.ids) if name in secrets.ids), None)
    if shared is None:
        return under_blind_ids(dataset, secrets)
    from fundusforge.generator.phantoms import Phantoms

    try:
        regenerated = under_blind_ids(Phantoms.from_description(secrets.description), secrets)
        if not np.array_equal(regenerated[dataset.ids[shared]].image, dataset.photograph(shared).image):
            raise InputError("this machine draws other photographs from their seed")
    except InputError as error:
        raise InputError(
            f"The truth of this blind copy cannot be drawn again: {error}. The key {key} still works: "
            "give the original dataset, or the split's private folder, in place of the blind copy"
        ) from error
    return regenerated
