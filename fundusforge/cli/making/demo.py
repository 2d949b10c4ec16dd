"""``fundusforge demo``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusforge.cli.judging.score import print_scores


def command(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A new or empty folder.")] = Path(
        "fundusforge-demo"
    ),
    camera: Annotated[
        str, Option(help="The camera of the eyes that are scored, as for `generate`.")
    ] = "drive",
) -> None:
    """Generate a few eyes, run the bundled algorithms on them, and leave a gallery and a report."""
    from fundusforge.benchmark.demo import demo
    from fundusforge.datasets.formats.outputs import refuse_filled

    refuse_filled(folder)
    print("The first run on a machine is the slowest, since it compiles.", file=sys.stderr)
    print_scores(demo(folder, camera=camera))
    print(f"Gallery: {folder / 'gallery.png'}", f"Report: {folder / 'report.html'}", sep="\n")
