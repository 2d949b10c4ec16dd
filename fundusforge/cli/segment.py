"""``fundusforge segment``."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    images: Annotated[list[Path], typer.Argument(help="Photographs, a folder of them, or a dataset.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
    method: Annotated[
        str | None,
        typer.Option(help="line, frangi, sato, fine-ridge, coarse-ridge, matched or top-hat. Default: line."),
    ] = None,
    match: Annotated[list[str] | None, typer.Option(help="Only the IDs that match this glob.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. Default: all cores.")] = None,
) -> None:
    """Find the vessels in photographs, and write OUTPUT/vessels/ID.png with probabilities from 0 to 255."""
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.detector.segmentation import DEFAULT_METHOD, segment_images

    dataset = open_dataset(images, match)
    failures = segment_images(dataset, output, method=method or DEFAULT_METHOD, workers=workers)
    for message in failures:
        typer.echo(f"Error: {message}", err=True)
    typer.echo(f"Segmented {len(dataset) - len(failures)} of {len(dataset)} photographs into {output}")
    if failures:
        raise typer.Exit(1)
