"""``fundusforge detect``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fundusforge.cli.finding.batches import Images, Model, Networks, Optimiser, Overlays, conclude
from fundusforge.cli.options import Match, Overwrite, Workers


def command(
    images: Images,
    output: Annotated[Path, Option("-o", "--output", metavar="landmarks.csv", help="The table to write.")],
    overlays: Overlays = None,
    system: Annotated[str, Option(help="networks, or 1 to 6 for the paper's systems.")] = "networks",
    optimiser: Optimiser = "simplex",
    model: Model = None,
    networks: Networks = None,
    match: Match = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the eye's side, the disc, the fovea and the vascular arch."""
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.detector.batch import detect_images

    outcome = detect_images(
        open_dataset(images, match),
        output,
        overlays=overlays,
        system=system,
        optimiser=optimiser,
        model=model,
        networks=networks,
        workers=workers,
        overwrite=overwrite,
    )
    conclude(outcome, output)
