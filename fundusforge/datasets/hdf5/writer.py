"""Writing any dataset to one HDF5 file, so that no interruption loses a finished sample.

Workers compress each sample into a small HDF5 file in memory. This process keeps those in a `Journal`,
copies their chunks unopened into the whole file, and renames that into place.
"""

import hashlib
import io
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5f, h5p

from fundusforge import __version__
from fundusforge.datasets.formats.journal import Journal
from fundusforge.datasets.formats.outputs import commit, refuse_existing
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.hdf5.arrays import CHECKSUMS, LIBVER, DamageError, new_group, text, write_arrays
from fundusforge.datasets.hdf5.reader import (
    FORMAT,
    FORMAT_VERSION,
    MAX_SAMPLES,
    is_dataset,
    journal_of,
    read_header,
)
from fundusforge.datasets.hdf5.samples import is_file_name, to_arrays
from fundusforge.datasets.hdf5.shards import WHOLE, Shard
from fundusforge.datasets.types import Dataset, Sample
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map

# The libraries whose arithmetic reaches a phantom's pixels.
LIBRARIES = ("numpy", "scipy", "numba", "scikit-image", "pillow")
IDS_PER_CHUNK = 256
END_ADDRESS_OFFSET = 28  # where a version 2 superblock gives the file's length (HDF5 specification, II.A)
SPARE_BYTES = 2**18  # for HDF5's own structures, which grow by at most 64 kB at a time


def write_dataset(
    path: StrPath,
    dataset: Dataset,
    *,
    shard: Shard = WHOLE,
    resume: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: str | None = None,
) -> None:
    """Write ``dataset``, or one ``shard`` of it, to ``path``, which appears only once it is whole.

    Parameters
    ----------
    path, dataset, shard
        The HDF5 file, the samples, and which run of them to write.
    resume
        Keep the samples that an interrupted call finished. Nothing is done if that call's file is whole.
    overwrite
        Replace an earlier dataset file. Without ``resume``, this also discards unfinished work.
    workers, scheduler
        The number of processes (default: all cores), or the address of a Dask cluster.
    progress
        The label of a progress bar.

    Returns
    -------
    None
        `open_dataset` reads the file.

    Examples
    --------
    >>> fundusforge.write_dataset("one.h5", fundusforge.phantoms(5, seed=0, camera="160x128")[3:4])
    >>> fundusforge.open_dataset("one.h5")
    <Hdf5Dataset of 1 sample>
    """
    path = Path(path)
    refuse_existing(path, overwrite or resume, ours=is_dataset, inputs=dataset)
    indices = _checked_indices(dataset, shard)
    plan = _plan(dataset, shard)
    journal = journal_of(path)
    assembly = journal.folder / "assembly.tmp"
    with journal.locked():
        if resume and _is_written(path, plan) and (journal.plan() or plan) == plan:
            return journal.clear()
        if resume and path.exists() and not overwrite:
            raise InputError(f"{path} was written from another recipe; pass --overwrite too to replace it")
        refuse_existing(path, overwrite)
        journal.begin(plan, resume=resume, overwrite=overwrite)
        missing = [index for index in indices if not (resume and journal.get(index))]
        fresh = ordered_map(
            partial(_pack, dataset), missing, workers=workers, scheduler=scheduler, progress=progress
        )
        try:
            with closing(fresh):
                ids = dataset.ids[indices.start : indices.stop]
                _assemble(assembly, plan, ids, _parts(journal, indices, set(missing), fresh))
            commit(assembly, path, overwrite)
        except OSError as error:
            raise OSError(f"{path} is unfinished: {error}. Finished samples are kept for --resume") from error
        journal.clear()


def library_versions() -> dict[str, str]:
    """The versions on which a phantom's exact values depend."""
    import cv2  # It comes from one of several distributions.

    return {
        "fundusforge": __version__,
        **{name: version(name) for name in LIBRARIES},
        "opencv": cv2.__version__,
    }


def earlier_description(path: Path) -> Mapping[str, Any] | None:
    """The description of the dataset that was being written to ``path``, or that is there already."""
    if plan := journal_of(path).plan():
        return plan["description"]
    return read_header(path).description if path.is_file() else None


def _checked_indices(dataset: Dataset, shard: Shard) -> range:
    if not len(dataset):
        raise InputError("There are no samples to write")
    indices = shard.indices(len(dataset))
    if len(indices) > MAX_SAMPLES:
        raise InputError(f"A file holds at most {MAX_SAMPLES:,} samples, not {len(indices):,}; use shards")
    for sample_id, count in Counter(dataset.ids[indices.start : indices.stop]).items():
        if count > 1 or not is_file_name(sample_id):
            raise InputError(f"The ID {sample_id!r} occurs twice, or cannot serve as a file's name")
    return indices


def _plan(dataset: Dataset, shard: Shard) -> dict[str, Any]:
    """All that decides the file's content, as JSON values."""
    description = json.loads(json.dumps(dict(dataset.description)))
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for sample_id in dataset.ids:
        digest.update(f"{sample_id}\n".encode())
    extent = {"total": len(dataset), "shard": str(shard), "fingerprint": digest.hexdigest()}
    return {"description": description, "extent": extent, "versions": library_versions()}


def _is_written(path: Path, plan: Mapping[str, Any]) -> bool:
    if not path.is_file():
        return False
    header, extent = read_header(path), plan["extent"]
    return (header.fingerprint, str(header.shard)) == (extent["fingerprint"], extent["shard"])


def _pack(dataset: Dataset, index: int) -> bytes:
    return packed(dataset.sample(index))


def packed(sample: Sample) -> bytes:
    """One sample as a complete HDF5 file."""
    try:
        arrays = to_arrays(sample)
    except DamageError as error:
        raise InputError(f"Sample {sample.id} cannot be stored: {error}") from error
    memory = io.BytesIO()
    with h5py.File(memory, "w", libver=LIBVER) as file:
        write_arrays(new_group(file, "sample"), arrays)
    return memory.getvalue()


def _parts(journal: Journal, indices: range, missing: set[int], fresh: Iterator[bytes]) -> Iterator[bytes]:
    for index in indices:
        if index in missing:
            journal.put(index, part := next(fresh))
        elif not (part := journal.get(index) or b""):
            raise OSError(f"sample {index} has changed in {journal.folder}")
        yield part


def _assemble(path: Path, plan: Mapping[str, Any], ids: Sequence[str], parts: Iterable[bytes]) -> None:
    contents: dict[str, Counter[str]] = {"sizes": Counter(), "populations": Counter(), "arrays": Counter()}
    with _create(path) as file:
        samples = new_group(file, "samples")
        for sample_id, part in zip(ids, parts, strict=True):
            _reserve(path, file, len(part))
            with h5py.File(h5f.open_file_image(part)) as source:
                _count(source["sample"], contents)
                source.copy("sample", samples, sample_id)
        _finish(path, file, ids, {**plan, "contents": contents})
    with path.open("r+b") as raw:  # Give back the room that was not needed.
        raw.seek(END_ADDRESS_OFFSET)
        raw.truncate(int.from_bytes(raw.read(8), "little"))


def _create(path: Path) -> h5py.File:
    """A new file, unlocked and with no times in its root, which `h5py.File` cannot ask for."""
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    creation.set_obj_track_times(False)
    access.set_libver_bounds(h5f.LIBVER_V18, h5f.LIBVER_V18)
    access.set_file_locking(False, False)
    return h5py.File(h5f.create(os.fsencode(path), h5f.ACC_EXCL, creation, access))


def _finish(path: Path, file: h5py.File, ids: Sequence[str], header: Mapping[str, Any]) -> None:
    encoded = np.array([sample_id.encode() for sample_id in ids])
    names = encoded.astype(h5py.string_dtype(length=encoded.itemsize))
    texts = {name: text(json.dumps(value)) for name, value in header.items()}
    _reserve(path, file, sum(array.nbytes for array in (names, *texts.values())))
    # gzip carries a checksum, and chunks let a reader fetch one ID without the rest.
    file.create_dataset("ids", data=names, chunks=(min(len(ids), IDS_PER_CHUNK),), compression="gzip")
    write_arrays(new_group(file, "header"), texts)
    file.attrs["format"], file.attrs["format_version"] = text(FORMAT), FORMAT_VERSION


def _reserve(path: Path, file: h5py.File, size: int) -> None:
    """Lengthen the file before HDF5 needs the room: a write that fails inside it can abort the process."""
    with path.open("ab") as raw:
        raw.write(bytes(max(0, file.id.get_filesize() + size + SPARE_BYTES - raw.tell())))


def _count(sample: h5py.Group, contents: Mapping[str, Counter[str]]) -> None:
    names = list(json.loads(sample.attrs[CHECKSUMS]))
    height, width, _ = sample["image"].shape
    contents["arrays"].update(names)
    contents["sizes"][f"{width}x{height}"] += 1
    if "population" in names:
        contents["populations"][sample["population"][()].decode()] += 1
