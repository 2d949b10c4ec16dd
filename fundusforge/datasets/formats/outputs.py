"""Output that appears whole or not at all, and never replaces a file unasked."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fundusforge.errors import InputError


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    """Raise `InputError` if a file written at ``path`` would replace something unasked."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists; choose another name, or pass --overwrite")


def commit(finished: Path, path: Path) -> None:
    """Flush a finished file to the disk, and give it its final name in one step."""
    with finished.open("r+b") as file:
        os.fsync(file.fileno())
    finished.replace(path)


@contextmanager
def new_file(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path with the same extension, which becomes ``path`` if the block succeeds."""
    path = Path(path)
    refuse_existing(path, overwrite)
    temporary = _temporary_beside(path)
    try:
        yield temporary
        refuse_existing(path, overwrite)
        commit(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def refuse_filled(folder: Path) -> None:
    """Raise `InputError` unless ``folder`` is absent or an empty folder."""
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder; choose another name")


@contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary folder, whose content fills the absent or empty ``path`` if the block succeeds."""
    refuse_filled(Path(path))
    path = Path(path).resolve()
    temporary = _temporary_beside(path / path.name if path.is_dir() else path)
    temporary.mkdir()
    try:
        yield temporary
        fill_folder(temporary, path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def fill_folder(finished: Path, path: Path) -> None:
    """Move a finished folder to ``path``. An empty folder there stays: it may be a mount point or in use."""
    if not path.is_dir():
        finished.rename(path)
        return
    entries = list(finished.iterdir())
    if any(os.path.lexists(path / entry.name) for entry in entries):
        raise InputError(f"{path} was filled by another process meanwhile; choose another name")
    for entry in entries:
        shutil.move(entry, path / entry.name)
    finished.rmdir()


def _temporary_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.stem}-{secrets.token_hex(4)}.tmp{path.suffix}")
