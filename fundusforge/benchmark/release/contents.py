"""What a release holds once its phantoms are written: the input of its datasheet and metadata."""

import datetime
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fundusforge.benchmark.release.recipe import Release
from fundusforge.datasets.hdf5.reader import Hdf5Dataset

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Credit:
    """A database that the profile, a camera or the lesions were fitted on."""

    name: str
    citation: str
    licence: str


@dataclass(frozen=True)
class ReleaseContents:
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

    @cached_property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """What the public files say of each sample, by split."""
        return {name: dataset.to_dataframe() for name, dataset in self.public.items()}

    @cached_property
    def version(self) -> str:
        """The recipe's. "auto" stands for the generator's revision and a hash of every pixel and label."""
        if self.release.version != "auto":
            return self.release.version
        content = "".join(dataset.content_hash() for dataset in self.public.values())
        return f"{self.descriptions[0]['revision']}.0.0+{hashlib.sha256(content.encode()).hexdigest()[:8]}"
