"""``fundusforge learn``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from fundusforge.cli.options import Match, Overwrite, TruthCodes, Workers
from fundusforge.cli.wording import counted


def command(
    real: Annotated[Path, Argument(help="Photographs from one camera. Labels are optional.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PROFILE", help="The file to write.")],
    match: Match = None,
    disc_match: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Fit the discs on these IDs instead. Repeatable.")
    ] = None,
    um_per_px: Annotated[
        float | None, Option(help="The scale. Default: the median eye is taken to have the usual size.")
    ] = None,
    tissue: Annotated[Path | None, Option(metavar="FILE.toml", help="Tissue numbers to change.")] = None,
    truth_codes: TruthCodes = None,
    clusters: Annotated[str, Option(metavar="N|aic", help="Colour clusters, or aic to choose.")] = "4",
    statistics_only: Annotated[
        bool, Option("--statistics-only", help="Keep no real tile and no single eye's colours.")
    ] = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Fit a profile: a twin of one camera, its patients and its observers."""
    from fundusforge.benchmark.twinning import learn, sheet_path
    from fundusforge.datasets.formats.documents import read_toml
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.generator.learning.retina.tiles import MAX_CLUSTERS
    from fundusforge.generator.tissue import Numbers

    if not clusters.isdecimal() and clusters.lower() != "aic":
        raise BadParameter("give a whole number, or aic", param_hint="--clusters")
    profile = learn(
        open_dataset(real, codes=truth_codes) if truth_codes else real,
        output,
        match=match,
        disc_match=disc_match,
        um_per_px=um_per_px,
        tissue=dict(Numbers(read_toml(tissue)).flat()) if tissue else None,
        clusters=int(clusters) if clusters.isdecimal() else "aic",
        statistics_only=statistics_only,
        overwrite=overwrite,
        workers=workers,
    )
    camera, count = profile.camera, len(profile.mottle.centres)
    tiles = sum(len(texture.tiles) for texture in profile.retina_textures)
    print(
        f"{output}: {counted(len(profile.photographs), 'photograph')} of "
        f"{camera['camera.width_px']:.0f}x{camera['camera.height_px']:.0f}, "
        f"{camera['camera.field_deg']:.0f} degrees, {profile.um_per_px:.2f} um a pixel"
    )
    print(
        f"It holds {f'{tiles:,} real tiles' if tiles else 'statistics only'}, in {counted(count, 'cluster')}."
    )
    if count == MAX_CLUSTERS and not clusters.isdecimal():
        print(f"AIC was still falling at the bound of {MAX_CLUSTERS} clusters.")
    if profile.model_labelled:
        print(f"Model-labelled by the bundled networks: {', '.join(profile.model_labelled)}.")
    if profile.observer:
        print("Its observer was fitted to the vessel masks; `--labels observer` uses it.")
    print(*profile.notes, f"{sheet_path(output)} shows real eyes above phantoms.", sep="\n")
