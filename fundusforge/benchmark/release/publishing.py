"""From a recipe to the folder that one uploads."""

import datetime
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fundusforge.benchmark.release.checking import check_release
from fundusforge.benchmark.release.contents import ReleaseContents
from fundusforge.benchmark.release.datasheet import write_datasheet
from fundusforge.benchmark.release.hub import write_parquet
from fundusforge.benchmark.release.metadata import write_metadata
from fundusforge.benchmark.release.recipe import Release, read_recipe
from fundusforge.datasets.export import blinding
from fundusforge.datasets.formats.journal import Journal
from fundusforge.datasets.formats.outputs import fill_folder, refuse_filled
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.hdf5.reader import Hdf5Dataset, journal_of, open_hdf5
from fundusforge.datasets.hdf5.releases import sha256, shard_name
from fundusforge.datasets.hdf5.shards import Shard
from fundusforge.datasets.hdf5.writer import write_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError

_DECIDES_FILES = {
    "name",
    "seed",
    "profile",
    "samples_per_file",
    "splits",
    "archives",
}  # the rest may change on resuming

WriteShards = Callable[[Path, str, Dataset, str | None], Hdf5Dataset]


@dataclass(frozen=True)
class Published:
    """The ``folder`` to upload and, if any split is hidden, the ``private`` one with its key and truth."""

    folder: Path
    private: Path | None


def publish(
    recipe: StrPath,
    folder: StrPath,
    *,
    private: StrPath | None = None,
    allow_real_tiles: bool = False,
    resume: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Published:
    """Build a release in ``folder``, which appears only once it is whole.

    Parameters
    ----------
    recipe
        A TOML file, or the name of a bundled benchmark.
    folder
        A new or empty folder.
    private
        Where the keys and truth of hidden splits go. By default ``FOLDER.private``.
    allow_real_tiles
        Publish even though the profile puts pieces of patients' photographs into the phantoms.
    resume
        Keep what an interrupted call finished.
    workers, scheduler
        The number of processes (default: all cores), or the address of a Dask cluster.

    Returns
    -------
    Published
        The ``folder`` to upload, and the ``private`` one if any split is hidden.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("recipe.toml").write_text(
    ...     'name = "eyes"\\nlicence = "CC0-1.0"\\nauthors = ["A laboratory"]\\n'
    ...     'splits.train = { n = 2, camera = "160x128" }'
    ... )
    >>> fundusforge.open_dataset(fundusforge.publish("recipe.toml", "eyes", workers=1).folder)
    <Release of train (2)>
    """
    folder = Path(folder).resolve()
    refuse_filled(folder)
    release = read_recipe(recipe)
    journal = journal_of(folder)
    with journal.locked():
        resuming = journal.plan() is not None
        if resuming and not resume:
            raise InputError(f"{journal.folder} holds an unfinished release; pass --resume, or delete it")
        has_secrets = len(release.public_splits) < len(release.splits)
        private = blinding.private_path(folder, private, ".private", reuse=resuming) if has_secrets else None
        plan = {
            "recipe": hashlib.sha256(release.model_dump_json(include=_DECIDES_FILES).encode()).hexdigest(),
            "private": private and str(private.resolve()),
        }
        _check_resumable(journal, plan)
        splits, keys = _plan_splits(release, private)
        check_release(release, splits, allow_real_tiles)
        journal.begin(plan, resume=True, overwrite=False)
        stage = journal.stage()
        if private:
            _keep_keys(keys, private, journal)
        write = partial(_write_shards, per_file=release.samples_per_file, workers=workers)
        contents = _write_splits(release, splits, keys, stage, private, write, scheduler)
        if "huggingface" in release.archives:
            write_parquet(contents, workers)
        write_datasheet(contents, workers)
        write_metadata(contents)
        fill_folder(stage, folder)
        journal.clear()
    return Published(folder, private)


def _check_resumable(journal: Journal, plan: Mapping[str, Any]) -> None:
    earlier = journal.plan() or plan
    if earlier["recipe"] != plan["recipe"]:
        raise InputError(
            f"{journal.folder} was begun with another recipe; restore that, or delete the folder"
        )
    if earlier.get("private") != plan["private"]:
        raise InputError(
            f"{journal.folder} was begun with its keys in {earlier.get('private')}; "
            "give that as --private, or delete the folder"
        )


def _keep_keys(keys: Mapping[str, blinding.Key], private: Path, journal: Journal) -> None:
    """Write each key before anything is drawn. On resuming, it must be the one that the work belongs to."""
    for name, key in keys.items():
        path, earlier = _key_path(private, name), journal.get(f"{name}.key")
        if earlier and not (path.exists() and earlier == sha256(path).encode()):
            raise InputError(
                f"{path} is not the key that {journal.folder} was begun with; restore it, or delete that"
            )
        if not path.exists():
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
            blinding.write_key(path, key)
        journal.put(f"{name}.key", sha256(path).encode())


def _plan_splits(
    release: Release, private: Path | None
) -> tuple[dict[str, Dataset], dict[str, blinding.Key]]:
    """Each split's phantoms, and each hidden split's key. A key of an interrupted call keeps its seed."""
    splits: dict[str, Dataset] = {}
    keys = {}
    for name, split in release.splits.items():
        if private and _key_path(private, name).exists():
            keys[name] = blinding.read_key(_key_path(private, name))
        splits[name] = release.phantoms(name, keys[name].description["seed"] if name in keys else None)
        if split.hidden and name not in keys:
            keys[name] = blinding.new_key(splits[name])
    return splits, keys


def _key_path(private: Path, split: str) -> Path:
    return private / f"{split}.key.json"


def _write_splits(
    release: Release,
    splits: Mapping[str, Dataset],
    keys: Mapping[str, blinding.Key],
    stage: Path,
    private: Path | None,
    write: WriteShards,
    scheduler: str | None,
) -> ReleaseContents:
    public, labelled = {}, {}
    for name, dataset in splits.items():
        if private and name in keys:
            labelled[name] = write(private / name, name, dataset, scheduler)
            # A cluster's workers may not see these files, so the copy is made here.
            public[name] = write(stage, name, blinding.blind_copy(labelled[name], keys[name]), None)
        else:
            labelled[name] = public[name] = write(stage, name, dataset, scheduler)
    return ReleaseContents(release, release.date or datetime.date.today(), stage, public, labelled)


def _write_shards(
    folder: Path, split: str, dataset: Dataset, scheduler: str | None, *, per_file: int, workers: int | None
) -> Hdf5Dataset:
    count = -(-len(dataset) // per_file)
    paths = [folder / shard_name(split, number, count) for number in range(1, count + 1)]
    for number, path in enumerate(paths, 1):
        shard = Shard(number, count)
        write_dataset(
            path, dataset, shard=shard, resume=True, workers=workers, scheduler=scheduler, progress=path.name
        )
    return open_hdf5(paths)
