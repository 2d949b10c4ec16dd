"""What a dataset holds, without reading it all."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from fundusforge.datasets.formats.pictures import size_text
from fundusforge.datasets.hdf5.reader import FORMAT_VERSION, Hdf5Dataset
from fundusforge.datasets.hdf5.samples import PHOTOGRAPH_NAMES, to_arrays
from fundusforge.datasets.hdf5.shards import WHOLE
from fundusforge.datasets.sources import Source, open_dataset

_NOT_TRUTH = (*PHOTOGRAPH_NAMES, "population")


@dataclass(frozen=True)
class Summary:
    """A dataset in brief.

    ``sizes``, ``populations`` and ``truth`` count samples among the first ``surveyed``: all those of HDF5
    files, which keep these counts, and the first one of anything else.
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


def summarise(data: Source) -> Summary:
    """Describe any dataset. No sample of an HDF5 file is read."""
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
    return Summary(*extent, storage, dataset.description, versions, surveyed, *counts)


def _storage(dataset: Hdf5Dataset) -> str:
    first, *others = dataset.headers
    megabytes = sum(header.path.stat().st_size for header in dataset.headers) / 1e6
    storage = f"HDF5, format {FORMAT_VERSION}, {megabytes:,.1f} MB"
    if others:
        return f"{storage} in {len(dataset.headers)} files"
    return storage if first.shard == WHOLE else f"{storage}, shard {first.shard} of {first.total} samples"
