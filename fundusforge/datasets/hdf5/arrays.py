"""Named arrays in one HDF5 group, with a checksum each.

Pictures are stored as ordinary gzip chunks, which any HDF5 library reads, but are packed and unpacked here
by ISA-L, which is several times as fast. Reading follows no link and loads no filter plug-in.
"""

import itertools
import json
import math
from collections.abc import Collection, Mapping

import h5py
import numpy as np
from h5py import h5d, h5l, h5o, h5p, h5s, h5t, h5z
from isal import isal_zlib

LIBVER = ("v108", "v108")  # the oldest file format that checksums its own structure
CHECKSUMS = "crc32"  # the attribute that lists a group's arrays
TILE_PX = 292  # a chunk's height and width; one colour a chunk packs a tenth smaller than three
GZIP_LEVEL = 2  # of ISA-L's 0 to 3: as fast as 1, and as small as 3
MAX_CHUNK_BYTES = 2**26


class DamageError(ValueError):
    """A file is not as this package wrote it."""


def text(value: str) -> np.ndarray:
    """Text as a fixed-length UTF-8 scalar, which HDF5 keeps out of its unchecked global heap."""
    encoded = value.encode()
    return np.array(encoded, h5py.string_dtype(length=max(1, len(encoded))))


def checksum(array: np.ndarray) -> int:
    """The CRC-32 of an array's bytes in C order, as ``zlib.crc32`` gives it."""
    return isal_zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def write_arrays(group: h5py.Group, arrays: Mapping[str, np.ndarray]) -> None:
    """Write each array under its name, which may hold slashes. uint8 pictures are compressed."""
    links = h5p.create(h5p.LINK_CREATE)
    links.set_create_intermediate_group(True)
    for name, array in arrays.items():
        is_picture = array.dtype == np.uint8 and array.ndim >= 2
        layout = h5p.create(h5p.DATASET_CREATE)
        layout.set_obj_track_times(False)
        if is_picture:
            chunk = (min(TILE_PX, array.shape[0]), min(TILE_PX, array.shape[1]), 1)[: array.ndim]
            layout.set_chunk(chunk)
            layout.set_deflate(GZIP_LEVEL)
        kind, space = h5t.py_create(array.dtype, logical=True), h5s.create_simple(array.shape)
        stored = h5d.create(group.id, name.encode(), kind, space, dcpl=layout, lcpl=links)
        if is_picture:
            _write_chunks(stored, array, chunk)
        elif array.size:
            stored.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(array), kind)
    group.attrs[CHECKSUMS] = text(json.dumps({name: checksum(array) for name, array in arrays.items()}))


def _write_chunks(stored: h5d.DatasetID, array: np.ndarray, chunk: tuple[int, ...]) -> None:
    """Chunks of zeros are left out: HDF5 reads them back as zeros."""
    if not array.max():
        return
    starts = (range(0, length, step) for length, step in zip(array.shape, chunk, strict=True))
    for corner in itertools.product(*starts):
        part = array[_window(corner, chunk)]
        tile = np.zeros(chunk, np.uint8)
        tile[tuple(map(slice, part.shape))] = part
        if tile.max():
            stored.write_direct_chunk(corner, isal_zlib.compress(tile.data, GZIP_LEVEL))


def _window(corner: tuple[int, ...], chunk: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(corner, chunk, strict=True))


def member(group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset:
    """A direct member of ``group``, provided that its content lies in this file."""
    if not group.id.links.exists(name.encode()):
        raise DamageError(f"{name} is missing")
    _refuse_link(name, group.id.links.get_info(name.encode()).type)
    found = group[name]
    if isinstance(found, h5py.Dataset):
        _plain_layout(name, found.id)
    return found


def read_arrays(group: h5py.Group, limit: int, only: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays that `write_arrays` wrote, or ``only`` some, checked; at most ``limit`` bytes in all."""
    links: dict[bytes, int] = {}
    group.id.links.visit(lambda name, info: links.update({name: info.type}), info=True)
    for link, kind in links.items():
        _refuse_link(link.decode(), kind)
    checksums = json.loads(group.attrs[CHECKSUMS])
    names = [name for name in checksums if only is None or name in only]
    if missing := [name for name in names if name.encode() not in links]:
        raise DamageError(f"{missing[0]} is missing")
    stored = {name: h5o.open(group.id, name.encode()) for name in names}
    layouts = {name: _plain_layout(name, dataset) for name, dataset in stored.items()}
    if sum(math.prod(dataset.shape) * dataset.dtype.itemsize for dataset in stored.values()) > limit:
        raise DamageError(f"its arrays pass the limit of {limit:,} bytes")
    arrays = {name: _read(dataset, layouts[name]) for name, dataset in stored.items()}
    if changed := [name for name, array in arrays.items() if checksum(array) != checksums[name]]:
        raise DamageError(f"the checksum of {', '.join(changed)} is wrong")
    return arrays


def _refuse_link(name: str, kind: int) -> None:
    if kind != h5l.TYPE_HARD:
        raise DamageError(f"{name} is an external or soft link, and links are refused")


def _plain_layout(name: str, stored: h5d.DatasetID) -> h5p.PropDCID:
    """How an array is stored. Call this before asking for its shape, which opens a virtual one's sources."""
    layout = stored.get_create_plist()
    if layout.get_layout() == h5d.VIRTUAL or layout.get_external_count():
        raise DamageError(f"{name} is virtual or stored in external files, which is refused")
    filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
    if filters not in ([], [h5z.FILTER_DEFLATE]) or stored.dtype.hasobject:
        raise DamageError(f"{name} has a filter or a type that this format does not use")
    if filters and math.prod(layout.get_chunk()) * stored.dtype.itemsize > MAX_CHUNK_BYTES:
        raise DamageError(f"the chunks of {name} pass the limit of {MAX_CHUNK_BYTES:,} bytes")
    return layout


def _read(stored: h5d.DatasetID, layout: h5p.PropDCID) -> np.ndarray:
    array = np.zeros(stored.shape, stored.dtype)
    if layout.get_nfilters():
        _read_chunks(stored, array, layout.get_chunk())
    elif array.size:
        stored.read(h5s.ALL, h5s.ALL, array)
    return array


def _read_chunks(stored: h5d.DatasetID, array: np.ndarray, chunk: tuple[int, ...]) -> None:
    written: list[h5d.StoreInfo] = []
    stored.chunk_iter(written.append)
    size = math.prod(chunk) * array.itemsize
    for entry in written:
        if entry.size > 2 * MAX_CHUNK_BYTES:
            raise DamageError("a chunk is longer than any that this format holds")
        unfiltered, data = stored.read_direct_chunk(entry.chunk_offset)
        data = data if unfiltered else _inflate(data, size)
        part = array[_window(entry.chunk_offset, chunk)]
        part[...] = np.frombuffer(data, array.dtype).reshape(chunk)[tuple(map(slice, part.shape))]


def _inflate(data: bytes, size: int) -> bytes:
    inflater = isal_zlib.decompressobj()
    try:
        inflated = inflater.decompress(data, size + 1)
    except isal_zlib.error as error:  # type: ignore[misc]  # its stub declares an instance
        raise DamageError(f"a compressed chunk cannot be unpacked: {error}") from error
    if not inflater.eof:
        raise DamageError("a compressed chunk is cut short, or longer than its array")
    return inflated
