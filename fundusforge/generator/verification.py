"""Whether a file still holds what was written, and whether its recipe still gives those phantoms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from fundusforge.datasets.hdf5.reader import Hdf5Dataset
from fundusforge.datasets.hdf5.releases import ReleaseDataset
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
        One line for each sample that is damaged or differs, and for each changed file of a release.
    changed_libraries : library -> (version that wrote the file, version here)
        What may explain a regenerated sample's difference.
    not_regenerated : list of str
        Why phantoms that were to be drawn again could not be. It says nothing against the stored ones.
    """

    checked: int
    regenerated: int
    problems: list[str]
    changed_libraries: dict[str, tuple[str, str]]
    not_regenerated: list[str] = field(default_factory=list)


def verify(
    data: Source, *, regenerate: int = 0, profile: str | Path | None = None, workers: int | None = None
) -> Verification:
    """Check the structure and checksums of every sample of an HDF5 dataset, or of a whole release.

    Parameters
    ----------
    data
        An HDF5 file, its shards, or a release.
    regenerate
        How many samples, evenly spread, to draw again from the recipe and compare bit for bit. In a release,
        so many of each split that is not hidden.
    profile
        The file that they were drawn with, if the profile is not a bundled one.
    workers
        The number of processes; by default all cores.

    Returns
    -------
    Verification
        The counts, and the ``problems``: an empty list if all is well.

    Examples
    --------
    >>> eyes = fundusforge.generate("eyes.h5", 1, camera="160x128")
    >>> fundusforge.verify("eyes.h5", regenerate=1).problems
    []
    """
    dataset = open_dataset(data)
    if not isinstance(dataset, Hdf5Dataset):
        raise InputError("`verify` takes an HDF5 dataset or its shards: other sources have no checksums")
    is_release = isinstance(dataset, ReleaseDataset)
    problems, obstacles, regenerated = [], [], 0
    for split in dataset.splits.values() if isinstance(dataset, ReleaseDataset) else [dataset]:
        count = 0 if is_release and split.description.get("blind") else regenerate
        try:
            originals, twins = _twins(split, count, profile)
        except InputError as error:
            originals, twins = None, {}
            obstacles.append(f"{split.headers[0].path} cannot be drawn again: {error}")
        pairs = [(index, twins.get(index)) for index in range(len(split.ids))]
        found = ordered_map(partial(_problem, split, originals), pairs, workers=workers, progress="verify")
        problems += [problem for problem in found if problem]
        regenerated += len(twins)
    if isinstance(dataset, ReleaseDataset):
        problems += dataset.changed_files()
    then, now = dataset.headers[0].versions, library_versions()
    changed = {name: (then[name], now[name]) for name in then if now.get(name, then[name]) != then[name]}
    return Verification(len(dataset), regenerated, problems, changed, obstacles)


def _twins(dataset: Dataset, count: int, profile: str | Path | None) -> tuple[Dataset | None, dict[int, int]]:
    """The phantoms of a dataset's recipe, and the place among them of ``count`` of its samples."""
    if not count:
        return None, {}
    from fundusforge.generator.phantoms import Phantoms

    if "seed" not in dataset.description:
        raise InputError("it records no single seed")
    originals, ids = Phantoms.from_description(dataset.description, profile), dataset.ids
    chosen = np.linspace(0, len(ids) - 1, min(count, len(ids))).round().astype(int).tolist()
    return originals, dict(zip(chosen, _positions(originals, [ids[i] for i in chosen]), strict=True))


def _positions(originals: Dataset, ids: Sequence[str]) -> list[int]:
    positions = {sample_id: index for index, sample_id in enumerate(originals.ids)}
    if unknown := [sample_id for sample_id in ids if sample_id not in positions]:
        raise InputError(f"the stored recipe does not give the phantom {unknown[0]} in this version")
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
