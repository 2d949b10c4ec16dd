"""The public databases that are known. A new one is a row of DATABASES."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fundusforge.datasets.databases import by_file_name
from fundusforge.datasets.folders.file_dataset import FileDataset, SampleFiles
from fundusforge.datasets.formats.masks.codes import Codes
from fundusforge.datasets.formats.masks.files import MaskFile


@dataclass(frozen=True)
class Database:
    """A public database, which is told by the form of its ``ids``.

    ``find`` gives its entries, each with its split, from all the files under a folder. Most need none, since
    they follow the folder layout. ``populations`` are by the code that ends an ID. ``artery_vein`` names
    a folder of such labels, which others made and which may lie beside the database's own.
    """

    name: str
    ids: str
    find: Callable[[Path, Sequence[Path], Codes], by_file_name.Found] | None = None
    populations: Mapping[str, str] = field(default_factory=dict)
    artery_vein: str | None = None

    def has(self, image_id: str) -> bool:
        """Whether it names its photographs like this."""
        return bool(re.fullmatch(f"(train_|test_)?{self.ids}", image_id, re.IGNORECASE))

    def completed(self, entry: SampleFiles) -> SampleFiles:
        """An entry with what the database tells of it besides."""
        masks = dict(entry.masks)
        if self.artery_vein and entry.image and "artery_vein" not in masks:
            beside = (folder / self.artery_vein / f"{entry.id}.png" for folder in entry.image.parents[1:4])
            if path := next(filter(Path.is_file, beside), None):
                masks["artery_vein"] = MaskFile(path, Codes(truth=True))
        population = entry.population or self.populations.get(entry.id.casefold().rpartition("_")[2])
        return replace(entry, masks=masks, population=population)


DATABASES = (
    Database("HRF", r"\d\d_(h|dr|g)", populations={"h": "healthy", "dr": "diabetic", "g": "glaucoma"}),
    Database("DRIVE", r"\d\d_(test|training)", artery_vein="DRIVE-artery-vein"),
    Database("FIVES", r"\d+_[ADGN]", None, {"n": "healthy", "d": "diabetic", "g": "glaucoma", "a": "amd"}),
    Database("Drishti-GS", by_file_name.DRISHTI, by_file_name.drishti_entries),
    Database("CHASE_DB1", by_file_name.CHASE, by_file_name.chase_entries),
    Database("STARE", by_file_name.STARE, by_file_name.stare_entries),
    Database("IDRiD", by_file_name.IDRID, by_file_name.idrid_entries),
)


def recognised(dataset: FileDataset) -> FileDataset:
    """A labelled folder as the database that it is, if its IDs tell."""
    known = next((each for each in DATABASES if all(map(each.has, dataset.ids))), None)
    if known is None:
        return dataset
    return replace(dataset, layout=known.name, entries=tuple(map(known.completed, dataset.entries)))
