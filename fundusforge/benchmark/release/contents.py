"""What a release holds once its phantoms are written: the input of its datasheet and metadata."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fundusforge.benchmark.release.recipe import Release
from fundusforge.datasets.hdf5.reader import Hdf5Dataset


@dataclass(frozen=True)
class Credit:
    """A database that the profile, a camera or the lesions were fitted on."""

    name: str
    citation: str
    licence: str


@dataclass(frozen=True)
class Contents:
    """A release's recipe with its files.

    Attributes
    ----------
    folder : the release's own, which is to be uploaded
    public : split -> its files there, which are blind if the split is hidden
    labelled : split -> its files with truth, which are private if the split is hidden
    """

    release: Release
    date: datetime.date
    folder: Path
    public: Mapping[str, Hdf5Dataset]
    labelled: Mapping[str, Hdf5Dataset]

    @property
    def descriptions(self) -> list[Mapping[str, Any]]:
        """Each split's recipe and seed. Those of hidden splits must not be published."""
        return [dataset.description for dataset in self.labelled.values()]

    @property
    def credits(self) -> Sequence[Credit]:
        """Every source of every split, once."""
        sources = (
            Credit(source["name"], source.get("citation") or "", source.get("licence") or "not stated")
            for description in self.descriptions
            for source in (*description["profile"]["sources"], *description["sources"])
        )
        return list(dict.fromkeys(sources))

    @property
    def has_real_tiles(self) -> bool:
        """Whether the phantoms hold pieces of patients' photographs."""
        return any(description["profile"]["real_tiles"] for description in self.descriptions)

    def name_of(self, path: Path) -> str:
        """A file's name within the release."""
        return path.relative_to(self.folder).as_posix()
