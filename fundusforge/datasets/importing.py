"""Any source of photographs, as one HDF5 file."""

import hashlib

from fundusforge.datasets.folders.file_dataset import FileDataset
from fundusforge.datasets.formats.masks.codes import Declarations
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
    codes: Declarations = None,
) -> Hdf5Dataset:
    """Write a database, an exported folder or a set of shards to one file, and open that.

    Parameters
    ----------
    source
        Anything that `open_dataset` opens.
    output
        The HDF5 file to write.
    resume, overwrite
        Keep what an interrupted import of the same files finished; or replace an earlier dataset.
    workers
        The number of processes. By default there is one for each core.
    codes
        What the values of the true masks mean where that cannot be told, such as ``"1=vessels,255=ignore"``.

    Returns
    -------
    Dataset
        The new file, opened.

    Examples
    --------
    >>> import numpy, PIL.Image
    >>> PIL.Image.fromarray(numpy.zeros((6, 8, 3), "uint8")).save("eye.png")
    >>> list(fundusforge.import_dataset("eye.png", "eyes.h5", workers=1).ids)
    ['eye']
    """
    dataset = open_dataset(source, codes=codes)
    if isinstance(dataset, FileDataset):
        # Two folders can have the same layout and IDs, and a file can change; resuming must tell.
        files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in dataset.paths]
        declared = {repr(file.codes) for entry in dataset.entries for file in entry.masks.values() if file}
        digest = hashlib.sha256(repr((files, sorted(declared))).encode()).hexdigest()[:16]
        dataset = Renamed(dataset, range(len(dataset)), dataset.ids, {**dataset.description, "files": digest})
    write_dataset(output, dataset, resume=resume, overwrite=overwrite, workers=workers, progress="import")
    return open_hdf5(output)
