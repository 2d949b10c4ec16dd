"""What a dataset holds, without reading it all."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fundusforge.datasets.formats.pictures import size_text
from fundusforge.datasets.formats.records import landmark_row
from fundusforge.datasets.hdf5.reader import FORMAT_VERSION, Hdf5Dataset
from fundusforge.datasets.hdf5.releases import ReleaseDataset
from fundusforge.datasets.hdf5.samples import PHOTOGRAPH_NAMES, to_arrays
from fundusforge.datasets.hdf5.shards import WHOLE
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Sample
from fundusforge.parallel import ordered_map

if TYPE_CHECKING:
    import pandas as pd

_NOT_TRUTH = (*PHOTOGRAPH_NAMES, "population")


@dataclass(frozen=True)
class Summary:
    """A dataset in brief.

    ``sizes``, ``populations`` and ``truth`` count samples among the first ``surveyed``: all those of HDF5
    files, which keep these counts, and the first one of anything else. ``splits`` is filled for a release.
    """

    count: int
    first_id: str
    last_id: str
    storage: str
    description: Mapping[str, object]
    versions: Mapping[str, str]
    surveyed: int
    sizes: Mapping[str, int]
    populations: Mapping[str, int]
    truth: Mapping[str, int]
    splits: Mapping[str, "Summary"] = field(default_factory=dict)


def summarise(data: Source) -> Summary:
    """Describe any dataset. No sample of an HDF5 file is read.

    Parameters
    ----------
    data
        Anything that `open_dataset` opens.

    Returns
    -------
    Summary
        The count, sizes, populations, kinds of truth and recipe: what ``info`` prints.

    Examples
    --------
    >>> fundusforge.summarise(fundusforge.phantoms(3, seed=0, camera="160x128")).sizes
    {'160x128': 1}
    """
    dataset = open_dataset(data, need_images=False)
    versions: Mapping[str, str] = {}
    if isinstance(dataset, Hdf5Dataset):
        surveyed, storage, versions = len(dataset), _storage(dataset), dataset.headers[0].versions
        sizes, populations, arrays = (
            sum((Counter(header.contents.get(key)) for header in dataset.headers), Counter())
            for key in ("sizes", "populations", "arrays")
        )
    else:
        first = dataset[0]
        surveyed, storage = 1, "files"
        sizes, arrays = Counter([size_text(first.image.shape)]), Counter(to_arrays(first).keys())
        populations = Counter(filter(None, [first.population]))
    truth: dict[str, int] = {}
    for name, count in arrays.items():
        if name not in _NOT_TRUTH:
            part = name.partition("/")[0]
            truth[part] = max(count, truth.get(part, 0))
    extent = len(dataset), dataset.ids[0], dataset.ids[-1]
    counts = dict(sizes), dict(populations), truth
    splits = dataset.splits if isinstance(dataset, ReleaseDataset) else {}
    parts = {name: summarise(split) for name, split in splits.items()}
    return Summary(*extent, storage, dataset.description, versions, surveyed, *counts, parts)


def truth_row(sample: Sample) -> dict[str, object]:
    """The truth of a sample that fits in one row of a table."""
    truth = sample.truth
    row = {"image": sample.id, "population": sample.population, "um_per_px": sample.um_per_px}
    return {**row, **landmark_row(sample.id, truth.landmarks), **truth.measurements, **truth.grades}


def truth_table(dataset: Dataset, parameters: bool, workers: int | None) -> "pd.DataFrame":
    """See `Dataset.to_dataframe`."""
    import pandas as pd

    def row(index: int) -> dict[str, object]:
        sample = dataset.facts(index)
        return {**(cells := truth_row(sample)), **(sample.parameters if parameters else {}), **cells}

    table = pd.DataFrame(ordered_map(row, range(len(dataset)), workers=workers))
    if isinstance(dataset, ReleaseDataset):
        table.insert(1, "split", [name for name, split in dataset.splits.items() for _ in range(len(split))])
    return table


def _storage(dataset: Hdf5Dataset) -> str:
    first, *others = dataset.headers
    megabytes = sum(header.path.stat().st_size for header in dataset.headers) / 1e6
    storage = f"HDF5, format {FORMAT_VERSION}, {megabytes:,.1f} MB"
    if others:
        return f"{storage} in {len(dataset.headers)} files"
    return storage if first.shard == WHOLE else f"{storage}, shard {first.shard} of {first.total} samples"
