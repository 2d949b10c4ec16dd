"""``fundusforge learn``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from fundusforge.cli.options import Match, Overwrite, Workers


def command(
    real: Annotated[Path, Argument(help="Photographs with vessel masks: a database, a folder or a dataset.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PROFILE", help="The file to write.")],
    match: Match = None,
    disc_match: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Fit the discs on these IDs instead. Repeatable.")
    ] = None,
    clusters: Annotated[str, Option(metavar="N|aic", help="Colour clusters, or aic to choose.")] = "4",
    statistics_only: Annotated[
        bool, Option("--statistics-only", help="Keep no real tile and no single eye's colours.")
    ] = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Fit a profile, the look of one camera's eyes, to labelled photographs."""
    from fundusforge.generator.learning.learn import learn
    from fundusforge.generator.learning.tiles import MAX_CLUSTERS

    if not clusters.isdecimal() and clusters.lower() != "aic":
        raise BadParameter("give a whole number, or aic", param_hint="--clusters")
    profile = learn(
        real,
        output,
        match=match,
        disc_match=disc_match,
        clusters=int(clusters) if clusters.isdecimal() else "aic",
        statistics_only=statistics_only,
        overwrite=overwrite,
        workers=workers,
    )
    count = len(profile.grain.centres)
    tiles = f"{len(profile.grain.tiles):,} real tiles" if profile.real_tiles else "statistics only"
    print(f"{output}: {tiles}, {count} clusters, {profile.um_per_px:.2f} um a pixel")
    if count == MAX_CLUSTERS and not clusters.isdecimal():
        print(f"AIC was still falling at the bound of {MAX_CLUSTERS} clusters.")
