"""``fundusforge publish``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusforge.cli.options import AllowRealTiles, Resume, Scheduler, Workers


def command(
    recipe: Annotated[str, Argument(help="A TOML file, or benchmark-small or benchmark-full.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="A new or empty folder.")],
    private: Annotated[
        Path | None, Option(help="Where hidden splits' keys and truth go. Default: DIR.private.")
    ] = None,
    allow_real_tiles: AllowRealTiles = False,
    resume: Resume = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Build a database to upload: HDF5 and Parquet files, checksums and a datasheet."""
    from fundusforge.benchmark.release.publishing import publish

    published = publish(
        recipe,
        output,
        private=private,
        allow_real_tiles=allow_real_tiles,
        resume=resume,
        workers=workers,
        scheduler=scheduler,
    )
    print(f"Upload the content of {output}")
    if published.private:
        print(f"Keep {published.private} to yourself: it holds the keys and truth of the hidden splits")
