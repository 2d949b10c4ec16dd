"""Arguments that take one value or several."""

from collections.abc import Iterable
from os import PathLike, fspath


def listed(given: str | PathLike[str] | Iterable[str | PathLike[str]] | None) -> list[str]:
    """The text of one name or path, of several, or of none."""
    if isinstance(given, str | PathLike):
        return [fspath(given)]
    return [] if given is None else [fspath(each) for each in given]
