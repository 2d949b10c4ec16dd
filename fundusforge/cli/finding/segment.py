"""``fundusforge segment``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fundusforge.cli.finding.batches import Images, Networks, conclude
from fundusforge.cli.options import Match, Workers

_METHODS = "network, classifier, or a filter: line, frangi, sato, fine-ridge, coarse-ridge, matched, top-hat."


def command(
    images: Images,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="A new or empty folder.")],
    method: Annotated[str, Option(help=_METHODS)] = "network",
    lesions: Annotated[bool, Option("--lesions", help="Also write DIR/lesions/KIND/ID.png.")] = False,
    networks: Networks = None,
    match: Match = None,
    workers: Workers = None,
) -> None:
    """Write DIR/vessels/ID.png, a probability from 0 to 255. The network adds artery_vein, disc and cup."""
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.detector.segmentation import segment_images

    dataset = open_dataset(images, match)
    done = segment_images(dataset, output, method=method, lesions=lesions, networks=networks, workers=workers)
    conclude(done, output)
