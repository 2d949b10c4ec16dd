"""Output that appears whole or not at all.

Nothing is replaced unasked. Even when asked, a command replaces only what that command wrote earlier, and
never what it is reading.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError

Recogniser = Callable[[Path], bool]  # whether an existing file is one that this command writes

MANIFEST = ".fundusforge.json"  # in a report's folder: the command, and the hash of each file that it wrote
_WORKSHOP = ".fundusforge.partial"
_LOCK = "lock"


def refuse_existing(
    path: Path, overwrite: bool = False, *, ours: Recogniser | None = None, inputs: object = ()
) -> None:
    """Raise `InputError` if a file written at ``path`` would replace something that must stay.

    Every command calls this before its work. ``ours`` recognises the command's earlier output. ``inputs`` is
    what it reads: paths and datasets, in any nesting of lists, among which anything else is ignored.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if not os.path.lexists(path):
        return
    _refuse_inputs([path], inputs)
    if ours and path.is_file() and path.stat().st_size and not ours(path):
        raise _foreign(path)
    if not overwrite:
        raise InputError(f"{path} already exists; choose another name, or pass --overwrite")


def starts_with(start: str) -> Recogniser:
    """Recognises a text file by how it begins, such as a table by its header."""

    def recognise(path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(len(start)) == start

    return recognise


def commit(finished: Path, path: Path, overwrite: bool = False) -> None:
    """Flush a finished file to the disk, and give it its final name in one step."""
    with finished.open("r+b") as file:
        os.fsync(file.fileno())
    if not overwrite:
        with suppress(OSError):  # The name is taken, or the file system has no hard links.
            os.link(finished, path)  # Unlike a rename, this fails for the second of two writers.
            return finished.unlink()
    refuse_existing(path, overwrite)
    finished.replace(path)


@contextmanager
def new_file(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path with the same extension, which becomes ``path`` if the block succeeds."""
    path = Path(path)
    refuse_existing(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}-{secrets.token_hex(4)}.tmp{path.suffix}")
    try:
        yield temporary
        commit(temporary, path, overwrite)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def locked_folder(folder: Path, output: Path) -> Iterator[None]:
    """Make a working ``folder`` and be the only writer of ``output``. The lock ends with the process.

    The folder is removed if it is left empty.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another process is writing {output}") from error
    try:
        yield
    finally:
        lock.release()  # Windows cannot delete a file that is open.
        with suppress(OSError):
            if all(entry.name == _LOCK for entry in folder.iterdir()):
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()


def refuse_filled(folder: Path) -> None:
    """Raise `InputError` unless ``folder`` is absent or empty, but for what a killed command left."""
    if os.path.lexists(folder) and (not folder.is_dir() or {e.name for e in folder.iterdir()} - {_WORKSHOP}):
        raise InputError(f"{folder} already exists and is not an empty folder; choose another name")


@contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary folder, whose content fills the absent or empty ``path`` if the block succeeds."""
    path = Path(path)
    refuse_filled(path)
    with _stage(path) as stage:
        refuse_filled(path)  # Another process may have finished just before the lock was free.
        yield stage
        fill_folder(stage, path.resolve())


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


def refuse_report(
    folder: Path, command: str, names: Collection[str], *, overwrite: bool = False, inputs: object = ()
) -> None:
    """Raise `InputError` if a report that writes the files ``names`` may not go into ``folder``.

    The folder may hold other files. With ``overwrite`` it may hold an earlier report of ``command``, if the
    files to be replaced are as that left them.
    """
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file; give the name of a folder")
    earlier = _unchanged_files(folder, command)
    _refuse_inputs(earlier, inputs)
    for path in (*(folder / name for name in names), *earlier):
        if os.path.lexists(path) and path not in earlier:
            raise _foreign(path)
        refuse_existing(path, overwrite)


@contextmanager
def new_report(folder: Path, command: str, *, overwrite: bool = False, inputs: object = ()) -> Iterator[Path]:
    """Yield a temporary folder, whose files replace the earlier report in ``folder`` if the block succeeds.

    The rules are those of `refuse_report`, which a command calls first so as to fail before its work.
    """
    with _stage(folder) as stage:
        yield stage
        hashes = {p.relative_to(stage).as_posix(): _hash(p) for p in sorted(stage.rglob("*")) if p.is_file()}
        refuse_report(folder, command, hashes, overwrite=overwrite, inputs=inputs)
        for path in _unchanged_files(folder, command):
            path.unlink()
        with new_file(folder / MANIFEST, overwrite=True) as path:
            path.write_text(json.dumps({**_manifest(folder), command: hashes}, indent=1))
        for name in hashes:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stage / name, folder / name)


@contextmanager
def _stage(output: Path) -> Iterator[Path]:
    """An empty folder on the same file system as ``output``, in place of any that a killed command left."""
    path = output.resolve()
    workshop = path / _WORKSHOP if path.is_dir() else path.with_name(f".{path.name}{_WORKSHOP}")
    stage = workshop / "files"
    with locked_folder(workshop, output):
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        try:
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def _manifest(folder: Path) -> dict[str, dict[str, str]]:
    try:
        return {name: dict(files) for name, files in json.loads((folder / MANIFEST).read_bytes()).items()}
    except (FileNotFoundError, AttributeError, TypeError, ValueError):
        return {}


def _unchanged_files(folder: Path, command: str) -> list[Path]:
    """The files within ``folder`` that ``command`` wrote, and that nobody has edited since."""
    hashes = {folder / name: digest for name, digest in _manifest(folder).get(command, {}).items()}
    within = (path for path in hashes if path.is_file() and path.resolve().is_relative_to(folder.resolve()))
    return [path for path in within if _hash(path) == hashes[path]]


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} already exists and is not as this command wrote it, so even --overwrite leaves it; "
        "move it, or choose another name"
    )


def _refuse_inputs(outputs: Collection[Path], inputs: object) -> None:
    existing = [path for path in outputs if path.exists()]
    for source in _paths(inputs) if existing else ():
        for path in existing:
            with suppress(OSError):  # An input may be a name, such as that of a bundled profile.
                if path.samefile(source):
                    raise InputError(f"{path} is an input of this command, so it cannot be its output too")


def _paths(inputs: object) -> Iterable[Path]:
    if isinstance(inputs, Dataset):
        return inputs.paths
    if isinstance(inputs, list | tuple):
        return (path for each in inputs for path in _paths(each))
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else []
