"""``fundusforge show``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from fundusforge.cli.options import Data, Match, Overwrite, TruthCodes


def command(
    data: Data,
    output: Annotated[Path, Option("-o", "--output", metavar="PICTURE.png", help="The picture to write.")],
    n: Annotated[int, Option("-n", "--count", help="How many samples, from the first.")] = 12,
    view: Annotated[Literal["both", "photographs", "truth"], Option(help="What to show of each.")] = "both",
    columns: Annotated[int | None, Option(help="Samples in a row. Default: a square sheet.")] = None,
    width: Annotated[int, Option(help="Each picture's width in pixels.")] = 480,
    match: Match = None,
    truth_codes: TruthCodes = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a sheet of a dataset's photographs, each beside its truth."""
    from fundusforge.datasets.galleries import show
    from fundusforge.datasets.sources import open_dataset

    dataset = open_dataset(data, match, codes=truth_codes)
    show(dataset, output, count=n, view=view, columns=columns, width_px=width, overwrite=overwrite)
    print(f"Wrote {output}")
