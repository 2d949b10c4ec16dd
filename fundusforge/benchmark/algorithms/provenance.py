"""The files that an algorithm's answers depend on, so that a resumed run can tell that it has changed.

Any algorithm's files are found by reading: from its script, through the local modules that this imports, to
whatever existing file any of them names. A Python function is also watched, which finds computed names.
"""

import ast
import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from fundusforge.errors import InputError

Stamps = Mapping[str, str]  # by absolute path

OWN_OUTPUT = ""  # the stamp of a file that the algorithm writes, such as its log
MOST_FOLDER_FILES = 200  # a named folder with more holds data, and not a model
_HASHED_BYTES = 2**25  # a larger file is known by its size and time
_SEARCHED_BYTES = 2**20
_SEARCHED_SUFFIXES = ("", ".sh", ".bat", ".ps1", ".r", ".m", ".jl", ".json", ".toml", ".yaml", ".yml", ".ini")
_PASSING_SUFFIXES = (".log", ".pyc", ".nbi", ".nbc", ".lock")
_WORD = re.compile(r"""[^\s"'=,;()]+""")
_QUOTED = re.compile(r"""(?<=["'])[^"'\n]+(?=["'])""")


def named_files(names: Iterable[str | Path], folder: Path) -> dict[str, str]:
    """The stamps of the files that ``names`` lead to from ``folder``, and of all that those name in turn."""
    stamps: dict[str, str] = {}
    waiting = [path for name in names for path in _existing(name, [folder])]
    while waiting:
        if str(path := waiting.pop()) not in stamps:
            stamps[str(path)] = stamp(path)
            with suppress(OSError, SyntaxError, ValueError):  # what cannot be read names nothing
                waiting += _named_in(path, folder)
    return stamps


def module_files(module: str, roots: Iterable[Path]) -> Iterator[Path]:
    """The source files that importing a dotted name would run, under any of ``roots``."""
    parts = module.split(".")
    for root in roots if all(part.isidentifier() for part in parts) else ():
        for depth in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:depth])
            yield from filter(os.path.isfile, (stem / "__init__.py", Path(f"{stem}.py")))


def words_of(text: str) -> list[str]:
    """What may be the names of files in a script or in settings. ``$HERE/model.pt`` gives ``model.pt``."""
    words = [*_WORD.findall(text), *_QUOTED.findall(text)]
    return [*words, *(re.sub(r"^(\$[^/]*)?/", "", word) for word in words)]


def stamp(path: Path) -> str:
    """Text that changes when the file does."""
    try:
        status = path.stat()
        if status.st_size > _HASHED_BYTES:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "unreadable"


def refuse_changed(earlier: Iterable[Stamps], output: Path) -> None:
    """Raise `InputError` if a file is no longer as it was when the results in ``output`` were made."""
    pairs = {pair for stamps in earlier for pair in stamps.items()}
    for name, then in sorted(pairs):
        passing = (name, OWN_OUTPUT) in pairs or Path(name).is_relative_to(output.absolute())
        if not passing and stamp(Path(name)) != then:
            raise InputError(
                f"{output}: cannot resume, because the algorithm's file {name} has changed; "
                "--overwrite starts again"
            )


class Watch:
    """Notes the files that this process opens and the modules that it imports, from now until it ends."""

    def __init__(self) -> None:
        self._opened: set[tuple[str, bool]] = set()
        self._told: set[tuple[str, bool]] = set()
        sys.addaudithook(self._note)

    def news(self) -> dict[str, str]:
        """The stamps of the files that have been used since the last call."""
        modules = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
        fresh = (self._opened | {(name, False) for name in modules if isinstance(name, str)}) - self._told
        self._told |= fresh
        stamps = {}
        for name, written in sorted(fresh):
            if not name.startswith(_libraries()) and _counts(path := Path(name).absolute()):
                stamps[str(path)] = OWN_OUTPUT if written else stamp(path)
        return stamps

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            written = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            self._opened.add((os.path.abspath(os.fsdecode(arguments[0])), written))  # noqa: PTH100


def _named_in(path: Path, folder: Path) -> list[Path]:
    suffix, places = path.suffix.lower(), [path.parent, folder]
    if suffix not in (".py", *_SEARCHED_SUFFIXES) or path.stat().st_size > _SEARCHED_BYTES:
        return []
    if suffix != ".py" and not re.match("#!.*python", text := path.read_text("utf-8")):
        return [found for word in words_of(text) for found in _existing(word, places)]
    roots = [*places, *(Path(entry) for entry in sys.path if not f"{entry}{os.sep}".startswith(_libraries()))]
    found: list[Path] = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            found += _existing(node.value, places)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None), getattr(node, "level", 0)
            for alias in node.names:
                module = f"{package}.{alias.name}" if package else alias.name
                found += module_files(module, path.parents[level - 1 : level] if level else roots)
    return [each.absolute() for each in found if not str(each).startswith(_libraries())]


def _existing(name: str | Path, places: Sequence[Path]) -> list[Path]:
    """The file that a name is, or the files of a small folder, as seen from any of ``places``."""
    found: list[Path] = []
    for place in places:
        with suppress(OSError, ValueError, RuntimeError):  # most text is no path at all
            path = Path(os.path.normpath(place / Path(name).expanduser()))
            if not path.is_dir():
                found.append(path)
            elif not any(each.is_relative_to(path) for each in places):
                within = list(islice(path.rglob("*"), MOST_FOLDER_FILES + 1))
                found += within if len(within) <= MOST_FOLDER_FILES else []
    return list(filter(_counts, found))


def _counts(path: Path) -> bool:
    system = path.parts[1:2] in (("proc",), ("sys",), ("dev",))
    return not system and path.suffix not in _PASSING_SUFFIXES and os.path.isfile(path)  # noqa: PTH113


@cache
def _libraries() -> tuple[str, ...]:
    """The folders of Python, of installed packages and of Fundusforge, whose version is known otherwise."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(f"{folder}{os.sep}" for folder in (*folders, Path(__file__).parents[2]))
