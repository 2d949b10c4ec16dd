"""Named arrays in one HDF5 group, with a checksum each.

Pictures are stored as ordinary gzip chunks, which any HDF5 library reads, but are packed and unpacked here
by ISA-L, which is several times as fast. Reading follows no link and loads no filter plug-in.
"""

import itertools
import json
import math
from collections.abc import Callable, Mapping

import h5py
import numpy as np
from h5py import h5d, h5g, h5l, h5o, h5p, h5s, h5t, h5z
from isal import isal_zlib

LIBVER = ("v108", "v108")  # the oldest file format that checksums its own structure
CHECKSUMS = "crc32"  # the attribute that lists a group's arrays
TILE_PX = 584  # a chunk's greatest height and width; one colour a chunk packs a tenth smaller than three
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


def new_group(parent: h5py.Group, name: str) -> h5py.Group:
    """A group without the times that HDF5 1.14 records by default, which would make equal files differ."""
    untimed = h5p.create(h5p.GROUP_CREATE)
    untimed.set_obj_track_times(False)
    return h5py.Group(h5g.create(parent.id, name.encode(), gcpl=untimed))


def write_arrays(group: h5py.Group, arrays: Mapping[str, np.ndarray]) -> None:
    """Write each array under its name, which may hold one slash.

    uint8 pictures are compressed. Those of zeros, as most lesion masks are, become names for one array.
    """
    for subgroup in dict.fromkeys(name.partition("/")[0] for name in arrays if "/" in name):
        new_group(group, subgroup)
    checksums: dict[str, int] = {}
    blanks: dict[object, str] = {}  # the first picture of zeros of each shape, in each subgroup
    for name, array in arrays.items():
        is_picture = array.dtype == np.uint8 and array.ndim >= 2
        is_blank = is_picture and not array.view(bool).any()
        if is_blank and (twin := blanks.setdefault((array.shape, name.rpartition("/")[0]), name)) != name:
            group.id.links.create_hard(name.encode(), group.id, twin.encode())
            checksums[name] = checksums[twin]
            continue
        layout = h5p.create(h5p.DATASET_CREATE)
        layout.set_obj_track_times(False)
        if is_picture:
            chunk = (_tile_length(array.shape[0]), _tile_length(array.shape[1]), 1)[: array.ndim]
            layout.set_chunk(chunk)
            layout.set_deflate(GZIP_LEVEL)
        kind, space = h5t.py_create(array.dtype, logical=True), h5s.create_simple(array.shape)
        stored = h5d.create(group.id, name.encode(), kind, space, dcpl=layout)
        if is_picture and not is_blank:
            _write_chunks(stored, array, chunk)
        elif array.size and not is_picture:
            stored.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(array), kind)
        checksums[name] = checksum(array)
    group.attrs[CHECKSUMS] = text(json.dumps(checksums))


def _tile_length(length: int) -> int:
    """Tiles of equal length waste no room past the picture's edge."""
    return math.ceil(length / math.ceil(length / TILE_PX))


def _write_chunks(stored: h5d.DatasetID, array: np.ndarray, chunk: tuple[int, ...]) -> None:
    """Chunks of zeros are left out: HDF5 reads them back as zeros."""
    tile = np.empty(chunk, np.uint8)
    starts = (range(0, length, step) for length, step in zip(array.shape, chunk, strict=True))
    for corner in itertools.product(*starts):
        part = array[_window(corner, chunk)]
        if part.shape != chunk:
            tile.fill(0)
        tile[tuple(map(slice, part.shape))] = part
        if tile.view(bool).any():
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


def read_arrays(
    group: h5py.Group, limit: int, only: Callable[[str], bool] | None = None
) -> dict[str, np.ndarray]:
    """The arrays that `write_arrays` wrote, or ``only`` some, checked; at most ``limit`` bytes in all."""
    links: dict[bytes, tuple[int, int]] = {}  # name -> kind and, if it is hard, the address that it names
    group.id.links.visit(lambda name, info: links.update({name: (info.type, info.u)}), info=True)
    for link, (kind, _) in links.items():
        _refuse_link(link.decode(), kind)
    checksums = json.loads(group.attrs[CHECKSUMS])
    names = [name for name in checksums if only is None or only(name)]
    if missing := [name for name in names if name.encode() not in links]:
        raise DamageError(f"{missing[0]} is missing")
    firsts: dict[tuple[int, int], str] = {}
    twins = {name: firsts.setdefault(links[name.encode()], name) for name in names}
    stored = {name: h5o.open(group.id, name.encode()) for name in firsts.values()}
    layouts = {name: _plain_layout(name, dataset) for name, dataset in stored.items()}
    sizes = {name: math.prod(dataset.shape) * dataset.dtype.itemsize for name, dataset in stored.items()}
    if sum(sizes[twin] for twin in twins.values()) > limit:
        raise DamageError(f"its arrays pass the limit of {limit:,} bytes")
    arrays = {name: _read(dataset, layouts[name]) for name, dataset in stored.items()}
    found = {name: checksum(array) for name, array in arrays.items()}
    if changed := [name for name, twin in twins.items() if found[twin] != checksums[name]]:
        raise DamageError(f"the checksum of {', '.join(changed)} is wrong")
    blanks = {twin for name, twin in twins.items() if name != twin}
    if any(arrays[twin].any() for twin in blanks):
        raise DamageError("an array has two names, though it is not empty")
    # Fresh zeros take no memory until they are written to.
    return {
        name: arrays[name] if name == twin else np.zeros(arrays[twin].shape, arrays[twin].dtype)
        for name, twin in twins.items()
    }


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
