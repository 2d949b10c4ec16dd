"""``fundusforge verify``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fundusforge.cli.options import Workers
from fundusforge.cli.wording import counted


def command(
    data: Annotated[
        list[Path], Argument(metavar="DATA.h5...", help="An HDF5 dataset, its shards, or a release.")
    ],
    regenerate: Annotated[
        int, Option(min=0, metavar="N", help="Also draw N phantoms again, and compare them bit for bit.")
    ] = 0,
    profile: Annotated[
        Path | None, Option(help="The profile that they were drawn with, if not bundled.")
    ] = None,
    workers: Workers = None,
) -> None:
    """Check a dataset's structure and checksums, and name every damaged sample."""
    from fundusforge.generator.verification import verify

    outcome = verify(data, regenerate=regenerate, profile=profile, workers=workers)
    for line in (*outcome.problems, *(f"Error: {obstacle}" for obstacle in outcome.not_regenerated)):
        print(line, file=sys.stderr)
    if not outcome.problems:
        again = f", and {outcome.regenerated} regenerated exactly" if outcome.regenerated else ""
        print(f"{counted(outcome.checked, 'sample')} checked, all intact{again}")
        raise Exit(2 if outcome.not_regenerated else 0)
    if outcome.regenerated:
        for name, (then, now) in outcome.changed_libraries.items():
            print(f"The file was written with {name} {then}; this is {now}", file=sys.stderr)
    print(
        f"Error: {counted(len(outcome.problems), 'problem')} in {counted(outcome.checked, 'sample')}",
        file=sys.stderr,
    )
    raise Exit(1)
