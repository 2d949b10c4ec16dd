"""``fundusforge generate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusforge.cli.options import Overwrite, Resume, Scheduler, Workers
from fundusforge.cli.wording import counted
from fundusforge.errors import InputError


def command(
    output: Annotated[Path, Argument(metavar="OUT.h5", help="The file to write.")],
    n: Annotated[int, Option("-n", "--count", help="How many phantoms.")],
    seed: Annotated[str | None, Option(help="A number or any text. Default: 128 random bits.")] = None,
    population: Annotated[str, Option(help="A bundled name, or a TOML file.")] = "healthy",
    camera: Annotated[
        str | None, Option(help="A bundled name, WIDTHxHEIGHT or a TOML file. Default: the profile's own.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override one parameter. Repeatable.")
    ] = None,
    profile: Annotated[
        str, Option(metavar="NAME|FILE", help="hrf, drive, chase, idrid, fives, or a file from `learn`.")
    ] = "hrf",
    exact: Annotated[
        bool, Option("--exact", help="Give a mixture's populations exactly their shares.")
    ] = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Write only the I-th of N equal runs of the phantoms.")
    ] = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Generate phantoms, with all their truth, into one HDF5 file."""
    from fundusforge.generator.writing import generate

    dataset = generate(
        output,
        n,
        seed=seed,
        population=population,
        camera=camera,
        overrides=parse_settings(settings or []),
        profile=profile,
        exact=exact,
        shard=shard,
        resume=resume,
        overwrite=overwrite,
        workers=workers,
        scheduler=scheduler,
    )
    print(f"{output} holds {counted(len(dataset), 'phantom')} of seed {dataset.description['seed']}")


def parse_settings(settings: list[str]) -> dict[str, str]:
    """The keys and TOML text of ``--set KEY=VALUE`` options."""
    overrides: dict[str, str] = {}
    for setting in settings:
        key, _, value = (part.strip() for part in setting.partition("="))
        if not key or not value:
            raise InputError(f"--set takes KEY=VALUE, not {setting!r}")
        if overrides.setdefault(key, value) != value:
            raise InputError(f"--set gives {key} two values: {overrides[key]} and {value}")
    return overrides
