"""The container of profiles and models: a ZIP file of ``meta.json`` and ``.npy`` arrays.

Loading one runs no code and reads no other path. ``numpy.load`` opens it too.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.outputs import Recogniser, new_file, refuse_existing
from fundusforge.errors import InputError

MAX_UNPACKED_BYTES = 2**31  # a profile with a million real tiles holds 0.15 GB
_META = "meta.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


def save_arrays(
    path: str | Path,
    kind: str,
    version: int,
    meta: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    *,
    overwrite: bool = False,
) -> None:
    """Write JSON values and named arrays atomically. The same content gives the same bytes."""
    refuse_existing(Path(path), overwrite, ours=is_archive(kind))
    header = json.dumps({"kind": kind, "version": version, "meta": dict(meta)}, indent=1)
    with new_file(path, overwrite=overwrite) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(_undated(_META), header)
        for name, array in arrays.items():
            with archive.open(_undated(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_arrays(path: str | Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The JSON values and arrays of a file that `save_arrays` wrote, of format ``version`` or older."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
            header = json.loads(archive.read(_META))
            if header["kind"] != kind:
                raise InputError(f"{path} is a {header['kind']}, not a {kind}")
            if header["version"] not in range(1, version + 1):
                raise InputError(
                    f"{path} is a {kind} of format {header['version']}; this reads up to {version}"
                )
            names = [name for name in archive.namelist() if name != _META]
            return dict(header["meta"]), {name.removesuffix(".npy"): _read(archive, name) for name in names}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is not a Fundusforge {kind}, or is damaged: {error}") from error


def archive_kind(path: Path) -> str | None:
    """The kind of a file that `save_arrays` wrote, such as "profile"; None for any other file."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_META) as member:
            return str(json.loads(member.read(MAX_UNPACKED_BYTES))["kind"])
    except _DAMAGE:
        return None


def is_archive(kind: str) -> Recogniser:
    """Recognises the files of one kind, for `refuse_existing`."""
    return lambda path: archive_kind(path) == kind


def _undated(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def _read(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """One array, whose header is checked before NumPy allocates what it claims."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"{name} claims more values than it holds")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
