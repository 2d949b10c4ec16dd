"""``fundusforge import``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from fundusforge.cli.options import Match, Overwrite, Resume, TruthCodes, Workers
from fundusforge.cli.wording import counted


def command(
    real: Annotated[list[Path], Argument(help="A database as downloaded, an exported folder, or shards.")],
    output: Annotated[Path, Argument(metavar="OUT.h5", help="The file to write.")],
    match: Match = None,
    truth_codes: TruthCodes = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Gather photographs and their truth into one HDF5 file."""
    from fundusforge.datasets.importing import import_dataset
    from fundusforge.datasets.sources import open_dataset

    dataset = import_dataset(
        open_dataset(real, match, codes=truth_codes),
        output,
        resume=resume,
        overwrite=overwrite,
        workers=workers,
    )
    print(f"{output} holds {counted(len(dataset), 'sample')}")
