"""``fundusforge score``."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fundusforge.cli.options import Match, Overwrite, Workers
from fundusforge.cli.wording import counted
from fundusforge.errors import InputError

if TYPE_CHECKING:
    from fundusforge.benchmark.scoring.results import Scores


def command(
    data: Annotated[Path, Argument(help="The truth: a dataset, an exported folder or a public database.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder for the report.")],
    predictions: Annotated[
        list[Path] | None,
        Argument(help="One folder or CSV file for each algorithm, which is named after it."),
    ] = None,
    task: Annotated[
        list[str] | None, Option(metavar="NAME", help="Score only this task; says what bare files hold.")
    ] = None,
    tool: Annotated[
        list[str] | None,
        Option(
            "--from", metavar="TOOL", help="vascx, automorph, lwnet or a TOML file. Once, or once for each."
        ),
    ] = None,
    match: Match = None,
    only_predicted: Annotated[
        bool, Option("--only-predicted", help="Leave out the images that no algorithm answered.")
    ] = False,
    threshold: Annotated[float, Option(help="The probability from which a pixel counts.")] = 0.5,
    resize: Annotated[
        bool, Option("--resize", help="Scale masks to the photograph; never stretches.")
    ] = False,
    worst: Annotated[int, Option(min=0, help="Worst cases to show for each task and algorithm.")] = 3,
    fail_under: Annotated[
        list[str] | None,
        Option(metavar="METRIC=VALUE", help="Exit with status 1 if a mean is worse than this. Repeatable."),
    ] = None,
    key: Annotated[Path | None, Option(help="The private key of a blind export, to score its IDs.")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Score algorithms against the truth, and write a report."""
    bounds = dict(map(_bound, fail_under or []))
    from fundusforge.benchmark.scoring.job import score

    scores = score(
        data,
        predictions or [],
        output,
        tasks=task or [],
        tool=tool,
        match=match,
        only_predicted=only_predicted,
        threshold=threshold,
        resize=resize,
        worst=worst,
        key=key,
        overwrite=overwrite,
        workers=workers,
    )
    print_scores(scores)
    print(f"Report: {output / 'report.html'}")
    if shortfalls := scores.shortfalls(bounds):
        print(*(f"Failed: {line}" for line in shortfalls), sep="\n", file=sys.stderr)
        raise Exit(1)


def print_scores(scores: "Scores") -> None:
    """Print each task's headline, then the warnings."""
    from fundusforge.benchmark.scoring.report.files import warnings_of
    from fundusforge.benchmark.scoring.report.tables import summary_table

    table = summary_table(scores)
    print(f"{counted(len(scores.ids), 'image')}. {table.caption}:", table.plain(), sep="\n")
    for warning in warnings_of(scores):
        print(f"Note: {warning}", file=sys.stderr)


def _bound(text: str) -> tuple[str, float]:
    metric, _, value = text.partition("=")
    try:
        if math.isfinite(bound := float(value)):
            return metric.strip().casefold(), bound
    except ValueError:
        pass
    raise InputError(f"--fail-under takes METRIC=VALUE, such as vessels_dice=0.8, not {text!r}")
