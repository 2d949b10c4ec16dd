"""One way to open any source of photographs."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from fundusforge.datasets.arguments import StrPath, listed
from fundusforge.datasets.databases.search import search_folder
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.folders.contents import TABLE_SUFFIXES, Contents, children, contents
from fundusforge.datasets.folders.file_dataset import FileDataset, SampleFiles
from fundusforge.datasets.folders.reader import read_folder
from fundusforge.datasets.formats.masks.codes import Codes, Declarations, parse_codes
from fundusforge.datasets.formats.pictures import picture_name, read_jpeg_coding
from fundusforge.datasets.formats.tables import read_table
from fundusforge.datasets.hdf5.reader import open_hdf5
from fundusforge.datasets.hdf5.releases import open_release, release_files
from fundusforge.datasets.types import Dataset, Subset
from fundusforge.errors import InputError

Source = Dataset | StrPath | Sequence[StrPath]

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")


def open_dataset(
    source: Source,
    match: str | Sequence[str] | None = None,
    *,
    need_images: bool = True,
    codes: Declarations = None,
) -> Dataset:
    """Open HDF5 files, a release, a folder in our layout, a public database as downloaded, or photographs.

    Whatever a folder holds that is not read is named in a warning of the logger ``fundusforge``.

    Parameters
    ----------
    source
        A path, several paths, or a `Dataset`, which is only filtered.
    match
        A glob, or several, that IDs must match, in any letter case.
    need_images
        If false, a folder of truth without photographs opens too, and so does a table of grades.
        Their samples have black images.
    codes
        What the values of the true masks mean where that cannot be told, such as ``"1=vessels,255=ignore"``.

    Returns
    -------
    Dataset
        Its samples are read on demand.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("grades.csv").write_text("image,level\\n10_left,0\\n10_right,3\\n")
    >>> dataset = fundusforge.open_dataset("grades.csv", "*_right", need_images=False)
    >>> dataset.ids, dataset[0].truth.grades
    (['10_right'], {'dr_grade': 3.0})
    """
    known = parse_codes(codes, truth=True)
    if not isinstance(source, Dataset):
        source = _open_paths([Path(path) for path in listed(source)], need_images, known)
    globs = listed(match)
    return select(source, _matching(source.ids, globs)) if globs else source


def select(dataset: Dataset, indices: Sequence[int]) -> Dataset:
    """The samples at ``indices``."""
    if isinstance(dataset, FileDataset):
        return replace(dataset, entries=tuple(dataset.entries[index] for index in indices))
    return Subset(dataset, indices)


def narrowed(dataset: Dataset, parts: Collection[str]) -> Dataset:
    """A dataset that may skip what is costly and not among ``parts``: artery_vein and each lesions/KIND.

    If all the parts are grades or measurements, it may skip every picture.
    """
    if not isinstance(dataset, FileDataset):
        return dataset
    tabular = parts and all(part.startswith(("grades/", "measurements/")) for part in parts)

    def narrow(entry: SampleFiles) -> SampleFiles:
        if tabular:
            return replace(entry, image=None, masks={}, graph=None, disc_marks=(), shape=(1, 1))
        costly = ("artery_vein", "lesions/")
        return replace(
            entry, masks={p: m for p, m in entry.masks.items() if p in parts or not p.startswith(costly)}
        )

    return replace(dataset, entries=tuple(map(narrow, dataset.entries)))


def jpeg_coding(dataset: Dataset, index: int) -> tuple[np.ndarray, str] | None:
    """A photograph's own (2, 64) luma and chroma tables and its subsampling, if its file is a colour JPEG."""
    if isinstance(dataset, Subset):
        return jpeg_coding(dataset.whole, dataset.indices[index])
    path = dataset.entries[index].image if isinstance(dataset, FileDataset) else None
    return read_jpeg_coding(path) if path else None


def _matching(ids: Sequence[str], globs: Sequence[str]) -> list[int]:
    chosen: set[int] = set()
    for glob in globs:
        found = [index for index, name in enumerate(ids) if fnmatchcase(name.casefold(), glob.casefold())]
        if not found:
            raise InputError(f"No ID matches {glob!r}. The IDs begin with {', '.join(ids[:3])}")
        chosen.update(found)
    return sorted(chosen)


def _open_paths(paths: list[Path], need_images: bool, codes: Codes) -> Dataset:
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
    found = [_open_files(path.absolute(), codes) for path in paths]
    entries = tuple(entry for each in found for entry in each.entries)
    seen: dict[str, SampleFiles] = {}
    for entry in entries:
        if need_images and entry.image is None:
            raise InputError(f"{paths[0]}: holds masks or tables, but no images folder of photographs")
        if (first := seen.setdefault(entry.id.casefold(), entry)) is not entry:
            raise InputError(
                f"{first.image or paths[0]} and {entry.image or paths[-1]} would both have the ID {entry.id}"
            )
    notes = tuple(note for each in found for note in each.notes)
    for note in notes:
        logging.getLogger("fundusforge").warning(note)
    layout = ", ".join(dict.fromkeys(each.layout for each in found))
    return FileDataset(layout, entries, tuple(table for each in found for table in each.tables), notes)


def _hdf5_files(path: Path) -> list[Path]:
    """The file itself unless it is a picture or a table; or a folder's shards, if it has no pictures."""
    if not path.is_dir():
        if path.suffix.lower() == ".zip":
            raise InputError(f"{path}: unpack it first; only predictions are read from ZIP files")
        return [] if picture_name(path) or path.suffix.lower() in TABLE_SUFFIXES else [path]
    shards = [file for file in children(path) if file.suffix.lower() in HDF5_SUFFIXES]
    return [] if not shards or (held := contents(path)).is_layout or held.pictures else shards


def _open_files(path: Path, codes: Codes) -> FileDataset:
    if path.is_dir():
        return search_folder(path, codes)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return FileDataset("photographs", (SampleFiles(picture_name(path) or "", path),))
    dataset = read_folder(Contents(path.parent, loose_tables=[path]), codes)
    if not dataset.entries:
        cause = f"holds no true grades, which need a column {' or '.join(GRADE_LEVELS)}, and no probabilities"
        read_table(path).refuse(None, cause)
    return replace(dataset, layout="table")
