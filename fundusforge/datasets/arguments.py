"""Arguments that take one value or several."""

from collections.abc import Iterable
from os import PathLike, fspath

StrPath = str | PathLike[str]


def listed(given: StrPath | Iterable[StrPath] | None) -> list[str]:
    """The text of one name or path, of several, or of none."""
    if isinstance(given, str | PathLike):
        return [fspath(given)]
    return [] if given is None else [fspath(each) for each in given]
