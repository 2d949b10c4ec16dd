"""``fundusforge validate``."""

from pathlib import Path
from typing import Annotated

import typer

from fundusforge.cli.options import Data, Match, Workers


def command(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder for the report.")],
    real: Annotated[
        Path | None,
        typer.Option(help="Real photographs with vessel masks. Default: bundled figures of healthy HRF."),
    ] = None,
    real_match: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only the real IDs that match, such as '*_h'.")
    ] = None,
    match: Match = None,
    check: Annotated[
        list[str] | None,
        typer.Option(help="noise, segmenters, measures, shapes, patches or rank; repeatable. Default: all."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(help="Most pictures to measure on each side. Default: 60.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 if any row fails.")] = False,
    workers: Workers = None,
) -> None:
    """Compare phantoms with real photographs, and write report.html and validation.json."""
    from fundusforge.benchmark.realism.report import significant
    from fundusforge.benchmark.realism.validation import DEFAULT_LIMIT, validate

    validation = validate(
        data,
        real,
        output=output,
        match=match,
        real_match=real_match,
        checks=check,
        limit=DEFAULT_LIMIT if limit is None else limit,
        workers=workers,
    )
    for note in validation.notes:
        typer.echo(note)
    for row in validation.failed:
        real_value, phantom_value = significant(row.real.value), significant(row.phantom.value)
        cause = " (spread)" if row.within_limits else ""
        typer.echo(f"fail  {row.label}{cause}: real {real_value}, phantoms {phantom_value}")
    typer.echo(f"{validation.headline} See {output / 'report.html'}")
    if strict and not validation.passed:
        raise typer.Exit(1)
