"""``fundusforge measure``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fundusforge.cli.finding.batches import Images, Networks, Overlays, conclude
from fundusforge.cli.options import Match, Overwrite, Workers


def command(
    images: Images,
    output: Annotated[Path, Option("-o", "--output", metavar="measurements.csv", help="The table to write.")],
    overlays: Overlays = None,
    um_per_px: Annotated[
        float | None, Option(help="The scale, in microns per pixel. Default: the dataset's, if it has one.")
    ] = None,
    assume_disc_mm: Annotated[
        float | None, Option(help="With no scale, take the disc to be this wide; 1.84 is usual.")
    ] = None,
    networks: Networks = None,
    match: Match = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure CRAE, CRVE, AVR, tortuosity, density, fractal dimension and the cup/disc ratio."""
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.detector.batch import measure_images

    outcome = measure_images(
        open_dataset(images, match),
        output,
        overlays=overlays,
        um_per_px=um_per_px,
        assume_disc_mm=assume_disc_mm,
        networks=networks,
        workers=workers,
        overwrite=overwrite,
    )
    conclude(outcome, output)
