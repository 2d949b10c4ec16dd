"""Reading the HDF5 format of docs/format.md. One file or many shards open as one dataset."""

import hashlib
import json
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from fundusforge.datasets.formats.journal import Journal
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.hdf5.arrays import CHECKSUMS, DamageError, member, read_arrays
from fundusforge.datasets.hdf5.samples import (
    PHOTOGRAPH_NAMES,
    Arrays,
    is_file_name,
    is_tabular,
    to_photograph,
    to_sample,
)
from fundusforge.datasets.hdf5.shards import Shard
from fundusforge.datasets.types import Dataset, Photograph, Sample
from fundusforge.errors import InputError

FORMAT, FORMAT_VERSION = "fundusforge", 1
MAX_SAMPLES = 1_000_000  # in one file
MAX_SAMPLE_BYTES = 2**31  # unpacked; the largest picture with every label takes 1.2 GB
MAX_HEADER_BYTES = 2**24
MAX_ID_BYTES = 255
UNFINISHED_SUFFIX = ".partial"  # of the folder that holds a file's finished samples until it is whole

# What h5py, NumPy and json raise when a file's content is not what they are asked for.
_DAMAGE = (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError)

Decoded = TypeVar("Decoded")


@dataclass(frozen=True)
class Header:
    """What one file says of itself.

    Attributes
    ----------
    count, total : int
        The samples in this file, and in all its shards together.
    fingerprint : str
        A hash of the description and all the IDs, which the shards of one dataset share.
    versions : library -> version
    contents : "sizes", "populations" or "arrays" -> value -> number of samples
    """

    path: Path
    count: int
    total: int
    shard: Shard
    fingerprint: str
    description: Mapping[str, Any]
    versions: Mapping[str, str]
    contents: Mapping[str, Mapping[str, int]]


class Hdf5Dataset(Dataset):
    """The samples of one or more files. Every read is checked against its checksum."""

    def __init__(self, headers: Sequence[Header]) -> None:
        self.headers = tuple(headers)
        self._starts = [0, *accumulate(header.count for header in headers)]

    def __reduce__(self) -> tuple:
        return type(self), (self.headers,)  # without the IDs, which grow with the dataset

    def __len__(self) -> int:
        return self._starts[-1]

    @cached_property
    def ids(self) -> Sequence[str]:
        ids: list[str] = []
        for header in self.headers:
            with _opened(header.path) as file:
                ids += [_checked_id(raw) for raw in _id_list(file)[()].tolist()]
                if len(member(file, "samples")) != header.count:
                    raise DamageError(f"it lists {header.count} samples but holds {len(file['samples'])}")
        if len(set(ids)) < len(ids):
            names = ", ".join(str(header.path) for header in self.headers)
            raise InputError(f"The ID {Counter(ids).most_common(1)[0][0]} occurs twice in {names}")
        return tuple(ids)

    @property
    def description(self) -> Mapping[str, object]:
        """That of the files, or, if they hold different datasets, theirs as a list under ``parts``."""
        parts = list({header.fingerprint: header.description for header in self.headers}.values())
        return parts[0] if len(parts) == 1 else {"parts": parts}

    @property
    def paths(self) -> Sequence[Path]:
        return [header.path for header in self.headers]

    def content_hash(self) -> str:
        """A SHA-256 of every sample's checksums, which changes with any pixel or label."""
        digest = hashlib.sha256()
        for path in self.paths:
            with _opened(path) as file:
                for raw in _id_list(file)[()].tolist():
                    digest.update(member(member(file, "samples"), _checked_id(raw)).attrs[CHECKSUMS])
        return digest.hexdigest()

    def sample(self, index: int) -> Sample:
        return self._read(index, to_sample)

    def photograph(self, index: int) -> Photograph:
        return self._read(index, to_photograph, PHOTOGRAPH_NAMES.__contains__)

    def facts(self, index: int) -> Sample:
        no_image = {"image": np.zeros((1, 1, 3), np.uint8)}
        return self._read(index, lambda name, arrays: to_sample(name, {**arrays, **no_image}), is_tabular)

    def _read(
        self, index: int, decode: Callable[[str, Arrays], Decoded], only: Callable[[str], bool] | None = None
    ) -> Decoded:
        index = range(len(self))[index]
        number = bisect_right(self._starts, index) - 1
        path = self.headers[number].path
        with _opened(path) as file:
            sample_id = _checked_id(_id_list(file)[index - self._starts[number]])
            with _blaming(f"{path}: sample {sample_id} is damaged"):
                group = member(member(file, "samples"), sample_id)
                return decode(sample_id, read_arrays(group, MAX_SAMPLE_BYTES, only))


def open_hdf5(paths: StrPath | Sequence[StrPath]) -> Hdf5Dataset:
    """Open one file, or a list of them as one dataset. A list's shards, in any order, must be complete."""
    if isinstance(paths, str | os.PathLike):
        return Hdf5Dataset([read_header(Path(paths))])
    datasets: dict[str, list[Header]] = {}
    for path in paths:
        header = read_header(Path(path))
        datasets.setdefault(header.fingerprint, []).append(header)
    if not datasets:
        raise InputError("No HDF5 file was given")
    for shards in datasets.values():
        shards.sort(key=lambda header: header.shard.number)
        _check_complete(shards)
    return Hdf5Dataset([header for shards in datasets.values() for header in shards])


def _check_complete(shards: Sequence[Header]) -> None:
    first = shards[0]
    for before, after in pairwise(shards):
        if after.shard == before.shard or after.shard.count != first.shard.count:
            raise InputError(f"{before.path} and {after.path} hold some of the same samples")
    if len(shards) < first.shard.count:
        present = {header.shard.number for header in shards}
        missing = Shard(min(set(range(1, len(shards) + 2)) - present), first.shard.count)
        raise InputError(f"{first.path} is shard {first.shard} of a dataset whose shard {missing} is missing")


def read_header(path: Path) -> Header:
    """Check a file's format and version, and read what it says of itself."""
    with _opened(path) as file:
        if file.attrs.get("format") != FORMAT.encode():
            raise InputError(f"{path} is an HDF5 file, but not a Fundusforge dataset")
        if (version := int(file.attrs["format_version"])) != FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; this reads {FORMAT_VERSION}, so upgrade")
        for name in file:
            member(file, name)
        arrays = read_arrays(member(file, "header"), MAX_HEADER_BYTES)
        values = {name: json.loads(array.item()) for name, array in arrays.items()}
        extent = values["extent"]
        shard, total = Shard.parse(extent["shard"]), int(extent["total"])
        count = len(_id_list(file))
        if count != len(shard.indices(total)):
            raise DamageError(f"it lists {count} samples where {len(shard.indices(total))} were written")
        contents = {key: dict(counts) for key, counts in values["contents"].items()}
        described = dict(values["description"]), dict(values["versions"]), contents
        return Header(path.absolute(), count, total, shard, str(extent["fingerprint"]), *described)


def is_dataset(path: Path) -> bool:
    """Whether a file says that it is one of our datasets, whatever its state."""
    try:
        with _opened(path) as file:
            return file.attrs.get("format") == FORMAT.encode()
    except InputError:
        return False


def journal_of(path: Path) -> Journal:
    """Where the finished samples of ``path`` wait while it is being written."""
    return Journal(path.with_name(path.name + UNFINISHED_SUFFIX), path)


def _id_list(file: h5py.File) -> h5py.Dataset:
    ids = member(file, "ids")
    if ids.ndim != 1 or len(ids) > MAX_SAMPLES or ids.dtype.itemsize > MAX_ID_BYTES:
        raise DamageError(f"its IDs pass the limit of {MAX_SAMPLES:,} samples of {MAX_ID_BYTES} bytes")
    return ids


def _checked_id(raw: bytes) -> str:
    if not is_file_name(sample_id := raw.decode()):
        raise DamageError(f"the ID {sample_id!r} cannot serve as a file's name")
    return sample_id


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        if journal_of(path).folder.is_dir():
            raise InputError(f"{path} is unfinished: repeat the command that wrote it, with --resume")
        raise InputError(f"{path}: no such file")
    with _blaming(f"{path} is damaged, truncated or not a dataset"):
        try:  # Finished files need no lock, and cluster file systems often have none.
            file = h5py.File(path, locking=False)
        except OSError as error:
            if "locking" not in str(error):
                raise
            file = h5py.File(path)  # The user has it open in h5py, and HDF5 wants the same setting.
        with file:
            yield file


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except _DAMAGE as error:
        raise InputError(f"{culprit}: {error}") from error
