"""``fundusforge grade``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fundusforge.cli.finding.batches import Images, Networks, conclude
from fundusforge.cli.options import Match, Overwrite, Workers


def command(
    images: Images,
    output: Annotated[Path, Option("-o", "--output", metavar="grades.csv", help="The table to write.")],
    networks: Networks = None,
    match: Match = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Grade retinopathy, oedema, glaucoma and quality, with reasons. For research, not for diagnosis."""
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.detector.batch import grade_images

    dataset = open_dataset(images, match)
    conclude(grade_images(dataset, output, networks=networks, workers=workers, overwrite=overwrite), output)
    print("These grades come from research software. They are not a diagnosis.")
