"""One way to open any source of photographs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from fundusforge.datasets.arguments import listed
from fundusforge.datasets.databases.catalogue import DATABASES, recognised
from fundusforge.datasets.folders.file_dataset import Entry, FileDataset
from fundusforge.datasets.folders.pairing import children, pictures_in
from fundusforge.datasets.folders.reader import is_layout, layout_entries
from fundusforge.datasets.formats.pictures import StrPath, picture_name
from fundusforge.datasets.hdf5.reader import open_hdf5
from fundusforge.datasets.hdf5.releases import open_release, release_files
from fundusforge.datasets.types import Dataset, Subset
from fundusforge.errors import InputError

Source = Dataset | StrPath | Sequence[StrPath]

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
_SPLITS = ("train", "training", "val", "test")
_DATABASE_DEPTH = 5  # IDRiD's masks lie this many folders down in its download


def open_dataset(
    source: Source, match: str | Sequence[str] | None = None, *, need_images: bool = True
) -> Dataset:
    """Open HDF5 files, a folder in our layout, a public database as downloaded, or plain photographs.

    Parameters
    ----------
    source
        A path, several paths, or a `Dataset`, which is only filtered.
    match
        A glob, or several, that IDs must match, in any letter case.
    need_images
        If false, a folder of truth without photographs opens too, and its samples have black images.
    """
    if not isinstance(source, Dataset):
        source = _open_paths([Path(path) for path in listed(source)], need_images)
    globs = listed(match)
    return select(source, _matching(source.ids, globs)) if globs else source


def select(dataset: Dataset, indices: Sequence[int]) -> Dataset:
    """The samples at ``indices``."""
    if isinstance(dataset, FileDataset):
        return replace(dataset, entries=tuple(dataset.entries[index] for index in indices))
    return Subset(dataset, indices)


def narrowed(dataset: Dataset, parts: Collection[str]) -> Dataset:
    """A dataset that may skip the costly layers that ``parts`` lacks: artery_vein and each lesions/KIND."""
    if not isinstance(dataset, FileDataset):
        return dataset
    entries = (
        replace(
            entry,
            masks={
                name: path for name, path in entry.masks.items() if name != "artery_vein" or name in parts
            },
            lesions={kind: path for kind, path in entry.lesions.items() if f"lesions/{kind}" in parts},
        )
        for entry in dataset.entries
    )
    return replace(dataset, entries=tuple(entries))


def _matching(ids: Sequence[str], globs: Sequence[str]) -> list[int]:
    chosen: set[int] = set()
    for glob in globs:
        found = [index for index, name in enumerate(ids) if fnmatchcase(name.casefold(), glob.casefold())]
        if not found:
            raise InputError(f"No ID matches {glob!r}. The IDs begin with {', '.join(ids[:3])}")
        chosen.update(found)
    return sorted(chosen)


def _open_paths(paths: list[Path], need_images: bool) -> Dataset:
    if not paths:
        raise InputError("No dataset, folder or photograph was given")
    if len(paths) == 1 and (release := open_release(paths[0])):
        return release
    paths = [file for path in paths for file in release_files(path) or [path]]
    for path in paths:
        if not path.exists() and path.suffix.lower() not in HDF5_SUFFIXES:  # those may be unfinished
            raise InputError(f"{path}: no such file or folder")
    shards = [_hdf5_files(path) for path in paths]
    if all(shards):
        named_alone = shards == [paths]  # may be one shard; a folder must hold them all
        return open_hdf5(paths[0] if named_alone else [file for files in shards for file in files])
    if any(shards):
        raise InputError(f"{next(filter(None, shards))[0]}: HDF5 files cannot be mixed with other sources")
    layouts, groups = zip(*(_find_entries(path.absolute()) for path in paths), strict=True)
    entries = tuple(entry for group in groups for entry in group)
    seen: dict[str, Entry] = {}
    for entry in entries:
        if need_images and entry.image is None:
            raise InputError(f"{paths[0]}: holds masks or tables, but no images folder of photographs")
        if (first := seen.setdefault(entry.id.casefold(), entry)) is not entry:
            raise InputError(f"{first.image} and {entry.image} would both have the ID {entry.id}")
    return FileDataset(", ".join(dict.fromkeys(layouts)), entries)


def _hdf5_files(path: Path) -> list[Path]:
    """The file itself unless it is a picture; or a folder's shards, if it has no pictures."""
    if not path.is_dir():
        return [] if picture_name(path) else [path]
    shards = [file for file in children(path).values() if file.suffix.lower() in HDF5_SUFFIXES]
    return [] if not shards or is_layout(path) or pictures_in(path) else shards


def _find_entries(path: Path) -> tuple[str, list[Entry]]:
    """The name of the layout that a path follows, and its entries."""
    if not path.is_dir():
        return "photographs", [Entry(picture_name(path) or "", path)]
    held = children(path)
    splits = {name: held[name] for name in _SPLITS if name in held and _is_folder_layout(held[name])}
    layouts = {"": path} if is_layout(path) else splits
    entries = _with_splits([(name, e) for name, folder in layouts.items() for e in layout_entries(folder)])
    if any(map(_is_labelled, entries)):
        return recognised(entries)
    own = entries or [Entry(picture_name(file) or "", file) for file in pictures_in(path)]
    # A database further down must not hide the photographs that the folder itself holds.
    finders = {d.name: d.find for d in DATABASES if d.find and (not own or any(d.has(e.id) for e in own))}
    files = _files_under(path) if finders else []
    found = {name: _with_splits(list(find(path, files))) for name, find in finders.items()}
    names = [name for name, each in found.items() if (any(map(_is_labelled, each)) if own else each)]
    if len(names) > 1:
        raise InputError(f"{path}: holds both {names[0]} and {names[1]}; give the folder of one of them")
    if not names and not own:
        raise InputError(f"{path}: found no photographs, dataset or known database in this folder")
    return (names[0], found[names[0]]) if names else ("photographs", own)


def _is_labelled(entry: Entry) -> bool:
    landmarks = entry.known.landmarks
    return bool(entry.masks or entry.lesions or (landmarks and landmarks.visible.any()))


def _is_folder_layout(path: Path) -> bool:
    return path.is_dir() and is_layout(path)


def _with_splits(found: list[tuple[str, Entry]]) -> list[Entry]:
    """The entries, with their split before their ID if the splits reuse names."""
    if max(Counter(entry.id for _, entry in found).values(), default=0) <= 1:
        return [entry for _, entry in found]
    return [replace(entry, id=f"{split}_{entry.id}") if split else entry for split, entry in found]


def _files_under(root: Path, depth: int = _DATABASE_DEPTH) -> list[Path]:
    files = []
    for path in children(root).values():
        if not path.is_dir():
            files.append(path)
        elif depth:
            files += _files_under(path, depth - 1)
    return files
