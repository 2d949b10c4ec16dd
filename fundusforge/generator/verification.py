"""Whether a file still holds what was written, and whether its recipe still gives those phantoms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fundusforge.datasets.hdf5.reader import Hdf5Dataset
from fundusforge.datasets.hdf5.samples import to_arrays
from fundusforge.datasets.hdf5.writer import library_versions
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map


@dataclass(frozen=True)
class Verification:
    """The outcome of `verify`.

    Attributes
    ----------
    checked, regenerated : int
        How many samples were read, and how many were drawn again.
    problems : list of str
        One line for each sample that is damaged or differs, which names it. Empty if all is well.
    changed_libraries : library -> (version that wrote the file, version here)
        What may explain a regenerated sample's difference.
    """

    checked: int
    regenerated: int
    problems: list[str]
    changed_libraries: dict[str, tuple[str, str]]


def verify(
    data: Source, *, regenerate: int = 0, profile: str | Path | None = None, workers: int | None = None
) -> Verification:
    """Check the structure and checksums of every sample of an HDF5 dataset.

    ``regenerate`` samples, evenly spread, are also drawn again from the recipe and compared bit for bit.
    That needs the ``profile`` that they were drawn with, unless it was the bundled one.
    """
    dataset = open_dataset(data)
    if not isinstance(dataset, Hdf5Dataset):
        raise InputError("`verify` takes an HDF5 dataset or its shards: other sources have no checksums")
    ids = dataset.ids
    chosen = np.linspace(0, len(ids) - 1, min(regenerate, len(ids))).round().astype(int).tolist()
    originals = _originals(dataset, profile) if chosen else None
    twins = (
        dict(zip(chosen, _positions(originals, [ids[i] for i in chosen]), strict=True)) if originals else {}
    )
    pairs = [(index, twins.get(index)) for index in range(len(ids))]
    found = ordered_map(partial(_problem, dataset, originals), pairs, workers=workers, progress="verify")
    then, now = dataset.headers[0].versions, library_versions()
    changed = {name: (then[name], now[name]) for name in then if now.get(name, then[name]) != then[name]}
    return Verification(len(ids), len(chosen), [problem for problem in found if problem], changed)


def _originals(dataset: Hdf5Dataset, profile: str | Path | None) -> Dataset:
    from fundusforge.generator.phantoms import Phantoms

    if "seed" not in dataset.description:
        raise InputError(f"{dataset.headers[0].path} records no single seed, so it cannot be regenerated")
    return Phantoms.from_description(dataset.description, profile=profile)


def _positions(originals: Dataset, ids: Sequence[str]) -> list[int]:
    positions = {sample_id: index for index, sample_id in enumerate(originals.ids)}
    if unknown := [sample_id for sample_id in ids if sample_id not in positions]:
        raise InputError(f"The stored recipe does not give the phantom {unknown[0]} in this version")
    return [positions[sample_id] for sample_id in ids]


def _problem(dataset: Dataset, originals: Dataset | None, pair: tuple[int, int | None]) -> str | None:
    index, twin = pair
    try:
        sample = dataset.sample(index)
    except InputError as error:
        return str(error)
    if originals is None or twin is None:
        return None
    stored, drawn = to_arrays(sample), to_arrays(originals.sample(twin))
    same = {name for name in stored.keys() & drawn.keys() if stored[name].tobytes() == drawn[name].tobytes()}
    differing = sorted({*stored, *drawn} - same)
    return (
        f"sample {sample.id} differs from its regenerated self in {', '.join(differing)}"
        if differing
        else None
    )
