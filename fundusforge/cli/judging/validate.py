"""``fundusforge validate``."""

from pathlib import Path
from typing import Annotated

import typer

from fundusforge.cli.options import Codes, Data, Match, Overwrite, TruthCodes, Workers


def command(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the report.")],
    real: Annotated[
        Path | None,
        typer.Option(
            help="Real photographs, with or without labels. Default: bundled figures of healthy HRF."
        ),
    ] = None,
    algorithm: Annotated[
        list[str] | None,
        typer.Option(help="Anything that `run` takes, to be scored on both sides. Repeatable."),
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="As for `run`.")] = None,
    tool: Annotated[
        str | None, typer.Option("--from", metavar="TOOL", help="As for `run`; for the commands among them.")
    ] = None,
    codes: Codes = None,
    truth_codes: TruthCodes = None,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="As for `run`.")] = 300,
    real_match: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only the real IDs that match, such as '*_h'.")
    ] = None,
    match: Match = None,
    check: Annotated[
        list[str] | None,
        typer.Option(
            help="noise, segmenters, measures, shapes, patches, rank, features or algorithms. Repeatable. "
            "Default: all that can run. Naming features downloads its network, once."
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(help="Most pictures to measure on each side. Default: 60.")
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(metavar="NAME|DIR", help="For the features check. Default: facebook/dinov2-small."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 unless it passes.")] = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Compare phantoms with real photographs, and write report.html and validation.json."""
    from fundusforge.benchmark.algorithms.commands import PLACEHOLDER
    from fundusforge.benchmark.algorithms.loading import load_algorithm
    from fundusforge.benchmark.realism.likeness import NETWORK
    from fundusforge.benchmark.realism.report import forecast_table, significant
    from fundusforge.benchmark.realism.validation import DEFAULT_LIMIT, validate

    runners = [
        load_algorithm(
            each,
            task=task,
            tool=tool if PLACEHOLDER.search(each) else None,
            codes=codes or (),
            time_limit_s=time_limit,
        )
        for each in dict.fromkeys(algorithm or ())
    ]
    validation = validate(
        data,
        real,
        output=output,
        algorithms=runners,
        match=match,
        real_match=real_match,
        truth_codes=truth_codes or (),
        checks=check,
        limit=DEFAULT_LIMIT if limit is None else limit,
        network=network or NETWORK,
        overwrite=overwrite,
        workers=workers,
    )
    for note in validation.notes:
        typer.echo(note)
    if validation.forecasts:
        typer.echo(forecast_table(validation).plain())
    for row in validation.rows:
        summary = row.check == "features" or (row.check == "algorithms" and row.statistic != "difference")
        if row.verdict == "fail" or summary:
            spread = row.verdict == "fail" and row.within_limits
            first, second = (
                significant(side.sd if spread else side.value) for side in (row.real, row.phantom)
            )
            values = significant(row.result.value) if summary else f"real {first}, phantoms {second}"
            typer.echo(f"{row.verdict}  {row.label}{', its SD' * spread}: {values}")
    typer.echo(f"{validation.headline} See {output / 'report.html'}")
    if strict and not validation.passed:
        raise typer.Exit(1)
