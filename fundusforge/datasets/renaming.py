"""A dataset under other names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fundusforge.datasets.types import Dataset, Photograph, Sample, Truth


@dataclass(frozen=True)
class Renamed(Dataset):
    """The samples of ``whole`` at ``indices``, with new IDs and a new description."""

    whole: Dataset
    indices: Sequence[int]
    names: Sequence[str]
    described: Mapping[str, object]

    @property
    def ids(self) -> Sequence[str]:
        return self.names

    @property
    def description(self) -> Mapping[str, object]:
        return self.described

    @property
    def paths(self) -> Sequence[Path]:
        return self.whole.paths

    def sample(self, index: int) -> Sample:
        return replace(self.whole.sample(self.indices[index]), id=self.names[index])

    def photograph(self, index: int) -> Photograph:
        return replace(self.whole.photograph(self.indices[index]), id=self.names[index])


class Unlabelled(Renamed):
    """Renamed photographs alone: no truth, population or parameter."""

    def sample(self, index: int) -> Sample:
        photograph = self.photograph(index)
        return Sample(photograph.id, photograph.image, Truth(), photograph.um_per_px)
