"""Pairing of files and table rows with IDs: by name, never by order."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from fundusforge.datasets.formats.pictures import picture_name, without_picture_suffix
from fundusforge.errors import InputError

Value = TypeVar("Value")

_SUFFIXES = (
    *("seg", "segmentation", "segmented", "pred", "prediction", "predicted", "prob", "probs", "probability"),
    *("out", "output", "result", "map", "mask", "bin", "binary", "gt", "label", "labels", "manual"),
    *("manual1", "manual2", "1stho", "2ndho", "ah", "vk", "avmanual", "test", "training"),
    *("annot", "annotation", "truth", "groundtruth", "oc", "disk", "lesion", "lesions"),
    *("vessel", "vessels", "av", "artery_vein", "disc", "od", "cup", "fov", "ma", "he", "ex", "se"),
)
_SUFFIX = re.compile(rf"(?<=.)[-_. ]({'|'.join(_SUFFIXES)})$")
_SPLIT_PREFIX = re.compile(r"^(train|training|test|val)_")


class Pairing:
    """Finds the ID that a name means, whatever its letter case, extension and usual suffixes.

    ``cut_at_dot`` serves tools that keep only the part of a name before its first dot.
    """

    def __init__(self, ids: Sequence[str], *, cut_at_dot: bool = False) -> None:
        self.ids, self._exact = ids, set(ids)
        self._folded: dict[str, list[str]] = defaultdict(list)
        self._shortened: dict[str, list[str]] = defaultdict(list)
        for image_id in ids:
            folded = _folded(image_id)
            if folded.isdigit() and folded.lstrip("0") != folded:  # a spreadsheet drops leading zeros
                self._shortened[folded.lstrip("0") or "0"].append(image_id)
            for form in {folded, folded.partition(".")[0] if cut_at_dot else folded}:
                self._folded[form].append(image_id)
            for form in {*_shorter_forms(folded), *_shorter_forms(_SPLIT_PREFIX.sub("", folded))}:
                self._shortened[form].append(image_id)

    def find(self, name: str, source: Path) -> str | None:
        """The ID that ``name`` means, or None. ``source`` is where the name was found."""
        if name in self._exact:
            return name
        base = PureWindowsPath(name).name
        forms = list(_shorter_forms(_folded(without_picture_suffix(base).rstrip("."))))
        candidates = [self._folded.get(form) for form in forms]
        # DRIVE's 01_manual1 means 01_test; but 01_test never means 01_training.
        candidates += [
            [one for one in self._shortened.get(form, ()) if not _other_split(one, forms[0])]
            for form in forms
        ]
        found = next(filter(None, candidates), [])
        if len(found) > 1:
            raise InputError(f"{source}: {name!r} is ambiguous: it could mean {found[0]} or {found[1]}")
        return found[0] if found else None

    def files(self, paths: Iterable[Path]) -> tuple[dict[str, Path], list[Path], dict[str, str]]:
        """The file of each ID that has one, the files of no ID, and a message for each ID with several."""
        return self._pair((path, picture_name(path) or path.stem, path.name, path.parent) for path in paths)

    def rows(
        self, named: Mapping[str, Value], source: Path
    ) -> tuple[dict[str, Value], list[str], dict[str, str]]:
        """As `files`, for values under their names in a table."""
        paired, spare, clashes = self._pair((name, name, name, source) for name in named if name)
        return {image_id: named[name] for image_id, name in paired.items()}, spare, clashes

    def _pair(
        self, items: Iterable[tuple[Value, str, str, Path]]
    ) -> tuple[dict[str, Value], list[Value], dict[str, str]]:
        paired: dict[str, tuple[Value, str]] = {}
        spare, clashes = [], {}
        for item, name, shown, source in items:
            if (image_id := self.find(name, source)) is None:
                spare.append(item)
            elif (first := paired.setdefault(image_id, (item, shown))[1]) != shown:
                clashes[image_id] = (
                    f"{source}: ambiguous pairing: {first} and {shown} both mean {image_id}; keep one"
                )
        return {i: item for i, (item, _) in paired.items() if i not in clashes}, spare, clashes


def _folded(name: str) -> str:
    """A name without its case, and with its accents composed, which macOS leaves apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _shorter_forms(name: str) -> Iterator[str]:
    yield name
    while match := _SUFFIX.search(name):
        name = name[: match.start()]
        yield name


def _other_split(image_id: str, name: str) -> bool:
    splits = [set(re.findall("test|train", text.casefold())) for text in (image_id, name)]
    return all(splits) and splits[0] != splits[1]
