"""Opening the folder that `publish` writes, with its shards side by side or in a folder for each split."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fundusforge.datasets.hdf5.reader import Hdf5Dataset, open_hdf5

CHECKSUMS, DATASHEET, GALLERY, INDEX = "SHA256SUMS", "README.md", "gallery.png", "index.csv"
_SHARD = re.compile(r"([a-z0-9][a-z0-9_-]*)-\d{5}-of-\d{5}\.h5")


class ReleaseDataset(Hdf5Dataset):
    """Every sample of a release, split after split. A split's name, as a key, gives that split alone."""

    def __init__(self, folder: Path, splits: Mapping[str, Hdf5Dataset]) -> None:
        super().__init__([header for split in splits.values() for header in split.headers])
        self.folder, self.splits = folder, dict(splits)

    def __reduce__(self) -> tuple:
        return type(self), (self.folder, self.splits)

    def __repr__(self) -> str:
        return f"<Release of {', '.join(f'{name} ({len(split):,})' for name, split in self.splits.items())}>"

    def __getitem__(self, key: Any) -> Any:
        return self.splits[key] if isinstance(key, str) and key in self.splits else super().__getitem__(key)

    def changed_files(self) -> Iterator[str]:
        """A line for each file that is not as the release's list of checksums says."""
        listing = self.folder / CHECKSUMS
        for line in listing.read_text("utf-8", "replace").splitlines() if listing.is_file() else ():
            digest, _, name = line.partition("  ")
            # An archive without folders gives a file back under its bare name.
            places = (self.folder / name, self.folder / Path(name).name)
            path = next(
                (p for p in places if p.is_relative_to(self.folder) and ".." not in name and p.is_file()),
                None,
            )
            if path is None:
                yield f"{self.folder / name} is listed in {CHECKSUMS}, but is missing"
            elif sha256(path) != digest:
                yield f"{path} does not match its line of {CHECKSUMS}"


def shard_name(split: str, number: int, count: int, suffix: str = ".h5") -> str:
    """The name of one file of a split."""
    return f"{split}-{number:05}-of-{count:05}{suffix}"


def sha256(path: Path) -> str:
    """A file's checksum, as ``sha256sum`` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_release(path: Path) -> Hdf5Dataset | None:
    """The release at ``path``, or the split that ``RELEASE/SPLIT`` names; None if it is neither."""
    if not (splits := _splits_at(path)):
        return None
    opened = {name: open_hdf5(files) for name, files in splits.items()}
    return ReleaseDataset(path.absolute(), opened) if path.exists() else opened[path.name]


def release_files(path: Path) -> list[Path]:
    """The shards that `open_release` would open."""
    return [file for files in _splits_at(path).values() for file in files]


def _splits_at(path: Path) -> dict[str, list[Path]]:
    if not path.exists():
        return {name: files for name, files in _shards_in(path.parent).items() if name == path.name}
    splits = _shards_in(path)
    is_marked = any((path / name).is_file() for name in (CHECKSUMS, GALLERY, INDEX))
    return splits if is_marked or len(splits) > 1 else {}


def _shards_in(folder: Path) -> dict[str, list[Path]]:
    splits: dict[str, list[Path]] = {}
    for file in sorted([*folder.glob("*-of-*.h5"), *folder.glob("*/*-of-*.h5")]):
        if (match := _SHARD.fullmatch(file.name)) and file.parent in (folder, folder / match[1]):
            splits.setdefault(match[1], []).append(file)
    return splits
