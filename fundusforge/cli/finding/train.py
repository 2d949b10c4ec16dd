"""``fundusforge train``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusforge.cli.options import Match, Overwrite, Resume, Workers
from fundusforge.errors import InputError


def command(
    output: Annotated[
        Path, Option("-o", "--output", metavar="MODEL", help="The model's file; with --network, a folder.")
    ],
    data: Annotated[
        list[Path] | None, Argument(help="A dataset with all 16 landmarks. Default: fresh, varied phantoms.")
    ] = None,
    network: Annotated[
        str | None,
        Option(metavar="NAME", help="Train a network instead: vessels, layout, disc, lesions or all."),
    ] = None,
    n: Annotated[int | None, Option("-n", "--count", help="How many phantoms, without a dataset.")] = None,
    steps: Annotated[int | None, Option(min=1, help="A network's training steps.")] = None,
    batch: Annotated[int | None, Option(min=1, help="Pictures in each step.")] = None,
    rate: Annotated[float | None, Option(help="A network's peak learning rate.")] = None,
    start: Annotated[
        str | None, Option(metavar="FILE", help="An ONNX file, or `bundled`, whose weights to begin with.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Of the phantoms and of the training.")] = 0,
    match: Match = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Train the paper's landmark detector, or the networks."""
    from fundusforge.benchmark.curriculum import detector_phantoms, train_networks
    from fundusforge.datasets.formats.archives import is_archive
    from fundusforge.datasets.formats.outputs import refuse_existing
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.detector.paper.training import train
    from fundusforge.detector.resources import MODEL_FORMAT

    if data and n is not None:
        raise InputError(
            "-n counts fresh phantoms, so it cannot go with a dataset; choose samples with --match"
        )
    dataset = open_dataset(data, match) if data else None
    if network:
        paths = train_networks(
            output,
            network,
            data=dataset,
            n=n,
            steps=steps,
            batch=batch,
            rate=rate,
            start=start,
            seed=seed,
            workers=workers,
            resume=resume,
            overwrite=overwrite,
        )
        print("Wrote", ", ".join(map(str, paths)))
        return
    if steps or batch or rate or start or resume:
        raise InputError("--steps, --batch, --rate, --start and --resume are for training a --network")
    refuse_existing(output, overwrite, ours=is_archive(MODEL_FORMAT[0]), inputs=dataset)
    model = train(detector_phantoms(n, seed) if dataset is None else dataset, seed=seed, workers=workers)
    model.save(output, overwrite=overwrite)
    used, offered = model.record["used"], model.record["samples"]
    print(f"Wrote {output}, from the {used} of {offered} samples that have all 16 landmarks")
