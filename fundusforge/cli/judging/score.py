"""``fundusforge score``."""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from fundusforge.cli.options import Codes, Match, Overwrite, TruthCodes, Workers
from fundusforge.cli.wording import counted
from fundusforge.errors import InputError

if TYPE_CHECKING:
    from fundusforge.benchmark.scoring.results import Scores


def command(
    data: Annotated[
        Path, Argument(help="The truth: a dataset, a folder, a public database or a CSV of grades.")
    ],
    predictions: Annotated[
        list[Path] | None,
        Argument(help="One folder, ZIP or CSV file for each algorithm, which is named after it."),
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="The folder for the report.")
    ] = None,
    task: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A task that every algorithm must answer, and that bare files hold. Repeatable.",
        ),
    ] = None,
    tool: Annotated[
        list[str] | None,
        Option(
            "--from", metavar="TOOL", help="vascx, automorph, lwnet or a TOML file. Once, or once for each."
        ),
    ] = None,
    labels: Annotated[
        str,
        Option(
            metavar="exact|observer", help="A phantom's true vessels, or those that observers would draw."
        ),
    ] = "exact",
    codes: Codes = None,
    truth_codes: TruthCodes = None,
    match: Match = None,
    only_predicted: Annotated[
        bool, Option("--only-predicted", help="Leave out the images that no algorithm was run on.")
    ] = False,
    threshold: Annotated[float, Option(help="The probability from which a pixel or a grade counts.")] = 0.5,
    resize: Annotated[
        bool, Option("--resize", help="Scale masks to the photograph; never stretches.")
    ] = False,
    worst: Annotated[int, Option(min=0, help="Worst cases to show for each task and algorithm.")] = 3,
    fail_under: Annotated[
        list[str] | None,
        Option(metavar="METRIC=VALUE", help="Exit with status 1 if a mean is worse than this. Repeatable."),
    ] = None,
    key: Annotated[
        Path | None, Option(help="The private key of a blind copy. The report is then one for participants.")
    ] = None,
    private: Annotated[
        Path | None,
        Option(metavar="DIR", help="With --key, where single images' results go. Default: beside it."),
    ] = None,
    name: Annotated[
        str | None, Option(help="What the report calls the dataset. Default: its file's name.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Only check the predictions' format. This needs no truth and no -o.")
    ] = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Score algorithms against the truth and write a report, or check a submission's format."""
    bounds = dict(map(_bound, fail_under or []))
    reading: dict[str, Any] = {"tasks": task or [], "tool": tool, "codes": codes or [], "match": match}
    reading |= {"resize": resize, "workers": workers}
    if check:
        if output or bounds:
            raise InputError("--check scores nothing and writes no report, so it takes no -o or --fail-under")
        return _check(data, predictions or [], reading)
    if output is None:
        raise InputError("Name the report's folder with -o, or only check the format with --check")
    from fundusforge.benchmark.scoring.job import score
    from fundusforge.benchmark.scoring.report.files import private_folder

    scores = score(
        data,
        predictions or [],
        output,
        labels=labels,
        truth_codes=truth_codes or [],
        only_predicted=only_predicted,
        threshold=threshold,
        worst=worst,
        key=key,
        private=private,
        name=name,
        overwrite=overwrite,
        **reading,
    )
    print_scores(replace(scores, public=True) if key else scores)
    print(f"Report{' for participants' if key else ''}: {output / 'report.html'}")
    if key:
        print(
            f"Private report, with single images: {(private or private_folder(output, key)) / 'report.html'}"
        )
    if shortfalls := scores.shortfalls(bounds):
        print(*(f"Failed: {line}" for line in shortfalls), sep="\n", file=sys.stderr)
        raise Exit(1)


def print_scores(scores: "Scores") -> None:
    """Print each task's headline and the overall ranking, and then the warnings."""
    from fundusforge.benchmark.scoring.report.sections import labels_advice, warnings_of
    from fundusforge.benchmark.scoring.report.tables import main_table, ranking_tables
    from fundusforge.benchmark.scoring.results import UNREAD_TRUTH

    main = main_table(scores)
    caption = main.caption.replace(" The best is in bold.", "")
    print(f"{counted(len(scores.ids), 'image')}. {caption}", main.plain(), sep="\n")
    for table in ranking_tables(scores):
        print("", table.caption, table.plain(), sep="\n")
    if advice := labels_advice(scores):
        print(advice)
    for warning in warnings_of(scores):
        if not warning.startswith(UNREAD_TRUTH):  # Opening the truth has printed that already.
            print(f"Note: {warning}", file=sys.stderr)


def _check(data: Path, predictions: list[Path], reading: dict[str, Any]) -> None:
    from fundusforge.benchmark.scoring.checking import check_submission

    checks = check_submission(data, predictions, **reading)
    for check in checks:
        verdict = counted(len(check.problems), "problem") if check.problems else "the format is right"
        print(f"{check.name}: {verdict}, for {counted(check.images, 'image')}.")
        print(f"It answers: {', '.join(check.tasks) or 'no task'}.")
        for kind, lines in (("Problem", check.problems), ("Note", check.notes)):
            for line in lines:
                print(f"{kind}: {line}", file=sys.stderr)
    if any(check.problems for check in checks):
        raise Exit(1)


def _bound(text: str) -> tuple[str, float]:
    metric, _, value = text.partition("=")
    try:
        if math.isfinite(bound := float(value)):
            return metric.strip().casefold(), bound
    except ValueError:
        pass
    raise InputError(f"--fail-under takes METRIC=VALUE, such as vessels_dice=0.8, not {text!r}")
