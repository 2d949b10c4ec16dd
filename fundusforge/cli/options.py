"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    list[Path],
    Argument(help="An HDF5 dataset or its shards, an exported folder, or a database as downloaded."),
]
Match = Annotated[list[str] | None, Option(metavar="GLOB", help="Use only the IDs that match. Repeatable.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace this command's earlier output, but no other file.")
]
Resume = Annotated[bool, Option("--resume", help="Keep what an interrupted run finished.")]
Workers = Annotated[int | None, Option(min=1, help="Worker processes. Default: all cores.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, in place of workers.")]
