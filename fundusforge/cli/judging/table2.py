"""``fundusforge table2``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusforge.cli.finding.batches import Model, Networks, Optimiser
from fundusforge.cli.options import Workers

# Its photographs were all centred on the macula.
_AS_IN_THE_PAPER = {"view.centre": 1, "view.shift_x_mm": {"normal": [-0.2, 0.4]}}


def command(
    data: Annotated[
        list[Path] | None, Argument(help="A dataset with landmarks. Default: fresh healthy phantoms.")
    ] = None,
    n: Annotated[int, Option("-n", "--count", help="How many phantoms, without a dataset.")] = 100,
    seed: Annotated[str, Option(help="Their seed.")] = "0",
    camera: Annotated[str, Option(help="Their camera.")] = "drive",
    optimiser: Optimiser = "simplex",
    model: Model = None,
    networks: Networks = None,
    workers: Workers = None,
) -> None:
    """Print the detector paper's Table 2: its six systems, the default one and the mean shape."""
    from fundusforge.benchmark.scoring.table2 import printable, table2
    from fundusforge.generator.phantoms import phantoms

    source = data or phantoms(n, seed=seed, camera=camera, overrides=_AS_IN_THE_PAPER)
    table = printable(table2(source, optimiser=optimiser, model=model, networks=networks, workers=workers))
    print(table.plain(), f"{table.caption}.", sep="\n")
