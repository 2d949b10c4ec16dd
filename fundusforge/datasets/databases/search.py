"""Finding what a folder holds: our layout, its splits, a public database, or plain photographs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fundusforge.datasets.databases.catalogue import DATABASES, recognised
from fundusforge.datasets.folders.contents import Contents, children, contents, passed_over, some
from fundusforge.datasets.folders.file_dataset import FileDataset, SampleFiles
from fundusforge.datasets.folders.reader import read_folder
from fundusforge.datasets.formats.masks.codes import Codes
from fundusforge.datasets.formats.pictures import picture_name
from fundusforge.errors import InputError

SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")
_DATABASE_DEPTH = 5  # IDRiD's masks lie this many folders down in its download


def search_folder(folder: Path, codes: Codes) -> FileDataset:
    """The photographs and truth that a folder holds."""
    held = contents(folder)
    own = _read_splits(held, codes) or read_folder(held, codes)
    if any(map(_has_marks, own.entries)):
        return recognised(own)
    photographs = [entry for entry in own.entries if entry.image]
    if database := _read_database(folder, photographs, codes):
        return database
    if own.entries and not photographs:  # a table of grades, whose photographs may lie further down
        pictures = [path for path in _files_under(folder, 2) if picture_name(path)]
        others = [path for path in held.others if not path.is_dir()]
        own = read_folder(replace(held, pictures=pictures, others=others), codes) if pictures else own
    if not own.entries:
        things = some([path.name for path in children(folder)]) or "nothing"
        raise InputError(f"{folder}: found no photographs, dataset or known database; it holds {things}")
    labelled = any(entry.known.grades or entry.known.measurements for entry in own.entries)
    return recognised(own) if labelled else replace(own, layout="photographs")


def _read_splits(held: Contents, codes: Codes) -> FileDataset | None:
    """A folder of the layout for each split, as one dataset."""
    folders = [
        path for name in SPLITS for path in held.others if path.name.casefold() == name and path.is_dir()
    ]
    splits = [] if held.is_layout else [split for split in map(contents, folders) if split.is_layout]
    if not splits:
        return None
    read = {split.folder.name.casefold(): read_folder(split, codes) for split in splits}
    rest = set(children(held.folder)) - {split.folder for split in splits}
    notes = [f"{held.folder}: {note}" for note in passed_over(sorted(rest), held.folder)]
    return FileDataset(
        "folder",
        _with_splits((name, entry) for name, split in read.items() for entry in split.entries),
        tuple(table for split in read.values() for table in split.tables),
        (*notes, *(note for split in read.values() for note in split.notes)),
    )


def _read_database(folder: Path, own: list[SampleFiles], codes: Codes) -> FileDataset | None:
    """A database that is told by its files' names. One further down must not hide ``own`` photographs."""
    finders = {d.name: d.find for d in DATABASES if d.find and (not own or any(d.has(e.id) for e in own))}
    files = _files_under(folder, _DATABASE_DEPTH) if finders else []
    found = {name: _with_splits(find(folder, files, codes)) for name, find in finders.items()}
    names = [n for n, each in found.items() if any(not own or _has_marks(e) or e.known.grades for e in each)]
    if len(names) > 1:
        raise InputError(f"{folder}: holds both {names[0]} and {names[1]}; give the folder of one of them")
    if not names:
        return None
    dataset = FileDataset(names[0], found[names[0]], tuple(p for p in files if p.suffix.lower() == ".csv"))
    # A copy of a file that was read, packed or in another part of the database, is no loss.
    read = {picture_name(path) for entry in dataset.entries for path in entry.paths}
    rest = [path for path in files if path not in dataset.tables and (picture_name(path) or "") not in read]
    return replace(dataset, notes=tuple(f"{folder}: {note}" for note in passed_over(rest, folder)))


def _has_marks(entry: SampleFiles) -> bool:
    landmarks = entry.known.landmarks
    return bool(entry.masks or entry.graph or (landmarks and landmarks.visible.any()))


def _with_splits(found: Iterable[tuple[str, SampleFiles]]) -> tuple[SampleFiles, ...]:
    """The entries, with their split before their ID if the splits reuse names."""
    found = list(found)
    reused = max(Counter(entry.id for _, entry in found).values(), default=0) > 1
    return tuple(
        replace(entry, id=f"{split}_{entry.id}") if split and reused else entry for split, entry in found
    )


def _files_under(root: Path, depth: int) -> list[Path]:
    files = []
    for path in children(root):
        if not path.is_dir():
            files.append(path)
        elif depth:
            files += _files_under(path, depth - 1)
    return files
