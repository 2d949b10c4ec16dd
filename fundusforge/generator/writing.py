"""Phantoms written to a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fundusforge.datasets.formats.outputs import refuse_existing
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.hdf5.reader import Hdf5Dataset, is_dataset, open_hdf5
from fundusforge.datasets.hdf5.shards import WHOLE, Shard
from fundusforge.datasets.hdf5.writer import earlier_description, write_dataset
from fundusforge.errors import InputError
from fundusforge.generator.phantoms import phantoms


def generate(
    output: StrPath,
    n: int,
    *,
    seed: int | str | None = None,
    population: str = "healthy",
    camera: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    profile: str | Path | None = None,
    exact: bool = False,
    shard: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Hdf5Dataset:
    """Write ``n`` phantoms with all their truth to one HDF5 file, and open it.

    Parameters
    ----------
    n, seed, population, camera, overrides, profile, exact
        As for `phantoms`.
    shard
        ``"I/N"``: write only the I-th of N equal runs of the ``n`` phantoms.
    resume
        Keep what an interrupted call finished. With no ``seed``, that call's seed is used again.
    overwrite
        Replace an earlier dataset file, once the new one is whole.
    workers, scheduler
        The number of processes (default: all cores), or the address of a Dask cluster.

    Returns
    -------
    Dataset
        The file, opened.

    Examples
    --------
    >>> fundusforge.generate("eyes.h5", 2, seed=1, camera="160x128", workers=1)
    <Hdf5Dataset of 2 samples>
    """
    output = Path(output)
    refuse_existing(output, overwrite or resume, ours=is_dataset)
    part = Shard.parse(shard) if shard else WHOLE
    if seed is None and part != WHOLE:
        raise InputError("--shard needs --seed, or each shard would belong to a different dataset")
    if seed is None and resume:
        seed = (earlier_description(output) or {}).get("seed")
    dataset = phantoms(
        n, seed=seed, population=population, camera=camera, overrides=overrides, profile=profile, exact=exact
    )
    write_dataset(
        output,
        dataset,
        shard=part,
        resume=resume,
        overwrite=overwrite,
        workers=workers,
        scheduler=scheduler,
        progress="generate",
    )
    return open_hdf5(output)
