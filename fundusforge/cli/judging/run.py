"""``fundusforge run``."""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fundusforge.cli.options import Codes, Data, Match, Overwrite, Resume, Scheduler, Workers
from fundusforge.cli.wording import counted

_FAILURES_SHOWN = 10


def command(
    algorithm: Annotated[
        str,
        Argument(
            help="A bundled name, module:function, file.py:function, or a quoted command with {image} and "
            "{output}, or {images} and {output_dir}."
        ),
    ],
    data: Data,
    output: Annotated[Path, Option("-o", "--output", metavar="PREDICTIONS", help="The folder to write.")],
    task: Annotated[
        str | None, Option(metavar="NAME", help="What a lone mask, point or number is for. Default: vessels.")
    ] = None,
    tool: Annotated[
        str | None, Option("--from", metavar="TOOL", help="The tool whose layout the command writes.")
    ] = None,
    match: Match = None,
    codes: Codes = None,
    time_limit: Annotated[
        float,
        Option("--time-limit", "--timeout", metavar="SECONDS", help="The time allowed for one photograph."),
    ] = 300,
    resume: Resume = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run an algorithm on every photograph, and write its predictions."""
    from fundusforge.benchmark.algorithms.running import run

    done = run(
        algorithm,
        data,
        output,
        task=task,
        tool=tool,
        codes=codes or (),
        match=match,
        time_limit_s=time_limit,
        resume=resume,
        overwrite=overwrite,
        workers=workers,
        scheduler=scheduler,
    )
    for image_id, failure in islice(done.failures.items(), _FAILURES_SHOWN):
        print(f"Failed: {image_id}: {failure}", file=sys.stderr)
    kept = f", {done.kept} of them from the earlier run" if done.kept else ""
    answered = done.count - len(done.failures)
    print(f"{output} holds predictions for {answered} of {counted(done.count, 'photograph')}{kept}")
    if done.failures:
        print(f"{output / 'run.csv'} lists the failures; --resume tries them again", file=sys.stderr)
    if len(done.failures) == done.count:
        raise Exit(1)
