"""A place for numba's compiled code when neither the package nor the home folder can be written."""

import os
import stat
import sys
import tempfile
from pathlib import Path

_VARIABLE = "NUMBA_CACHE_DIR"


def provide_numba_cache() -> None:
    """Point numba, here and in child processes, at a temporary folder if it has nowhere else to write."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111  # never raises
    usual = (os.environ.get(_VARIABLE), Path(__file__).parent / "__pycache__", Path(home_cache, "numba"))
    if any(_is_writable(Path(folder)) for folder in usual if folder):
        return
    os.environ[_VARIABLE] = _private_temporary_folder()
    if numba := sys.modules.get("numba"):
        numba.config.reload_config()


def _is_writable(folder: Path) -> bool:
    """Whether a folder can be written, or else made."""
    nearest = next((path for path in (folder, *folder.parents) if os.path.exists(path)), folder)  # noqa: PTH110
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _private_temporary_folder() -> str:
    """The same folder in every run, unless someone else could write there: loading the cache runs code."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir(), f"fundusforge-numba-{os.getuid()}")
        if not os.path.lexists(folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
            return str(folder)
    return tempfile.mkdtemp(prefix="fundusforge-numba-")
