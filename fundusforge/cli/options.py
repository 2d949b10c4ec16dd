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
AllowRealTiles = Annotated[
    bool,
    Option("--allow-real-tiles", help="Go on although the phantoms hold pieces of patients' photographs."),
]
TruthCodes = Annotated[
    list[str] | None,
    Option(
        "--truth-codes",
        metavar="TEXT",
        help="What the values of the true masks mean, such as 1=vessels,255=ignore. Repeatable.",
    ),
]
Codes = Annotated[
    list[str] | None,
    Option(
        "--codes",
        metavar="TEXT",
        help="What the values of the predicted masks mean, such as 1=disc,2=cup. Repeatable.",
    ),
]
