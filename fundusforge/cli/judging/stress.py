"""``fundusforge stress``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusforge.cli.making.generate import parse_settings
from fundusforge.cli.options import Codes, Overwrite, Resume, Scheduler, Workers


def command(
    algorithm: Annotated[
        str, Argument(help="Anything that `run` takes, such as detect or file.py:function.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder for the report.")],
    factor: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A bundled factor, a TOML file, KEY=LEVEL,LEVEL,... or all. Repeatable."),
    ] = None,
    compare: Annotated[
        list[str] | None, Option(metavar="POPULATION", help="A population to compare, or all. Repeatable.")
    ] = None,
    n: Annotated[int, Option("-n", "--count", "--eyes", help="How many eyes at each level.")] = 30,
    seed: Annotated[str, Option(help="Fixed by default, so that algorithms meet the same eyes.")] = "0",
    population: Annotated[str, Option(help="The eyes on which the factors are varied.")] = "healthy",
    camera: Annotated[
        str | None, Option(help="As for `generate`. Default: the profile's own, or drive without --profile.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Fix a parameter throughout. Repeatable.")
    ] = None,
    profile: Annotated[str | None, Option(help="As for `generate`.")] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A metric to judge by. Repeatable. Default: one for each task."),
    ] = None,
    drop: Annotated[float, Option(help="The loss in a metric that counts as breaking.")] = 0.05,
    worst: Annotated[int, Option(min=0, help="Worst cases to show, of factors and of populations.")] = 6,
    task: Annotated[str | None, Option(metavar="NAME", help="As for `run`.")] = None,
    tool: Annotated[str | None, Option("--from", metavar="TOOL", help="As for `run`.")] = None,
    codes: Codes = None,
    time_limit: Annotated[
        float, Option("--time-limit", "--timeout", help="Seconds for one photograph.")
    ] = 300,
    threshold: Annotated[float, Option(help="As for `score`.")] = 0.5,
    resize: Annotated[bool, Option("--resize", help="As for `score`.")] = False,
    resume: Resume = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find where an algorithm breaks, by varying one factor at a time on the same eyes.

    With neither --factor nor --compare, the study has every bundled factor and population. For an
    algorithm that gives grades, it also shows what it takes to be referred, and what flips an answer.
    """
    from fundusforge.benchmark.stress import tables
    from fundusforge.benchmark.stress.report import PAGE
    from fundusforge.benchmark.stress.study import stress

    study = stress(
        algorithm,
        output,
        factors=factor or (),
        compare=compare or (),
        n=n,
        seed=seed,
        population=population,
        camera=camera,
        overrides=parse_settings(settings or []),
        profile=profile,
        metrics=metric or (),
        drop=drop,
        worst=worst,
        task=task,
        tool=tool,
        codes=codes or (),
        threshold=threshold,
        resize=resize,
        time_limit_s=time_limit,
        resume=resume,
        overwrite=overwrite,
        workers=workers,
        scheduler=scheduler,
    )
    for table in tables.summary_tables(study):
        print(table.caption.partition(". Red ")[0].rstrip(".") + ":", table.plain(), sep="\n", end="\n\n")
    for note in tables.notes(study):
        print(f"Note: {note}", file=sys.stderr)
    print(f"Wrote {output / PAGE}")
