"""``fundusforge export``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fundusforge.cli.options import AllowRealTiles, Data, Match, TruthCodes, Workers
from fundusforge.cli.wording import counted


def command(
    data: Data,
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[
        str, Option(metavar="NAME", help="fundusforge, drive, nnunet, nnunet-artery-vein or huggingface.")
    ] = "fundusforge",
    labels: Annotated[
        Literal["exact", "observer"],
        Option(help="The exact vessel masks, or as the profile's observers would draw them."),
    ] = "exact",
    blind: Annotated[bool, Option("--blind", help="Photographs alone, under random IDs.")] = False,
    key: Annotated[
        Path | None, Option(help="Where --blind puts its private key. Default: DIR.key.json.")
    ] = None,
    allow_real_tiles: AllowRealTiles = False,
    match: Match = None,
    truth_codes: TruthCodes = None,
    workers: Workers = None,
) -> None:
    """Write a dataset as ordinary pictures and tables."""
    from fundusforge.datasets.export.job import export
    from fundusforge.datasets.sources import open_dataset

    dataset = open_dataset(data, match, codes=truth_codes)
    key = export(
        dataset,
        folder,
        format=format,
        labels=labels,
        blind=blind,
        key=key,
        allow_real_tiles=allow_real_tiles,
        workers=workers,
    )
    print(f"Wrote {counted(len(dataset), 'sample')} to {folder}")
    if key:
        print(f"Keep the key {key} private; `score --key` needs it")
