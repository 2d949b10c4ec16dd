"""Any source of photographs, as one HDF5 file."""

import hashlib

from fundusforge.datasets.folders.file_dataset import FileDataset
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.hdf5.reader import Hdf5Dataset, open_hdf5
from fundusforge.datasets.hdf5.writer import write_dataset
from fundusforge.datasets.renaming import Renamed
from fundusforge.datasets.sources import Source, open_dataset


def import_dataset(
    source: Source,
    output: StrPath,
    *,
    resume: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
) -> Hdf5Dataset:
    """Write a database, an exported folder or a set of shards to one file, and open that."""
    dataset = open_dataset(source)
    if isinstance(dataset, FileDataset):
        # Two folders can have the same layout and IDs; resuming must tell them apart.
        files = [(str(entry.image), entry.image and entry.image.stat().st_size) for entry in dataset.entries]
        described = {**dataset.description, "files": hashlib.sha256(repr(files).encode()).hexdigest()[:16]}
        dataset = Renamed(dataset, range(len(dataset)), dataset.ids, described)
    write_dataset(output, dataset, resume=resume, overwrite=overwrite, workers=workers, progress="import")
    return open_hdf5(output)
