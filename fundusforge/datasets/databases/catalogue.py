"""The public databases that are known. A new one is a row of DATABASES."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fundusforge.datasets.databases import by_file_name
from fundusforge.datasets.folders.file_dataset import Entry


@dataclass(frozen=True)
class Database:
    """A public database, which is told by the form of its ``ids``.

    ``find`` gives its entries, each with its split, from all the files under a folder. Most need none, since
    they follow the folder layout. ``populations`` are by the code that ends an ID.
    """

    name: str
    ids: str
    find: Callable[[Path, Sequence[Path]], Iterator[tuple[str, Entry]]] | None = None
    populations: Mapping[str, str] = field(default_factory=dict)

    def has(self, image_id: str) -> bool:
        """Whether it names its photographs like this."""
        return bool(re.fullmatch(f"(train_|test_)?{self.ids}", image_id, re.IGNORECASE))


DATABASES = (
    Database("HRF", r"\d\d_(h|dr|g)", populations={"h": "healthy", "dr": "diabetic", "g": "glaucoma"}),
    Database("DRIVE", r"\d\d_(test|training)"),
    Database("FIVES", r"\d+_[ADGN]", None, {"n": "healthy", "d": "diabetic", "g": "glaucoma", "a": "amd"}),
    Database("CHASE_DB1", by_file_name.CHASE, by_file_name.chase_entries),
    Database("STARE", by_file_name.STARE, by_file_name.stare_entries),
    Database("IDRiD", by_file_name.IDRID, by_file_name.idrid_entries),
)


def recognised(entries: list[Entry]) -> tuple[str, list[Entry]]:
    """The database that labelled entries come from, or else "folder"; and the entries with populations."""
    known = next((each for each in DATABASES if all(each.has(entry.id) for entry in entries)), None)
    if known is None:
        return "folder", entries
    named = (known.populations.get(entry.id.casefold().rpartition("_")[2]) for entry in entries)
    return known.name, [replace(e, population=e.population or p) for e, p in zip(entries, named, strict=True)]
