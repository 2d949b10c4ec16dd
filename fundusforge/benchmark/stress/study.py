"""Finding where an algorithm breaks, by changing one thing at a time about the same eyes."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from fundusforge.benchmark.algorithms.base import TIME_LIMIT_S, Algorithm
from fundusforge.benchmark.algorithms.loading import load_algorithm
from fundusforge.benchmark.algorithms.resuming import begin
from fundusforge.benchmark.algorithms.trials import Bench, Trial, kept_trials, run_trials
from fundusforge.benchmark.algorithms.yardsticks import chosen_yardsticks
from fundusforge.benchmark.scoring.tasks.base import check_threshold
from fundusforge.benchmark.stress.cases import illustrate
from fundusforge.benchmark.stress.design import Design, chosen_populations
from fundusforge.benchmark.stress.factors import ALL, chosen_factors
from fundusforge.benchmark.stress.findings import Study
from fundusforge.benchmark.stress.report import FILES, write_report
from fundusforge.benchmark.stress.retakes import forget
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.formats.journal import Journal
from fundusforge.datasets.formats.outputs import new_report, refuse_report
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.errors import InputError
from fundusforge.generator.fields.streams import seed_text
from fundusforge.generator.loading import load_profile

Choices = StrPath | Sequence[StrPath]

DEFAULT_CAMERA = "drive"  # the smallest, and so the quickest
_JOURNAL = ".trials"
_PROBED_EYES = 2


def stress(
    algorithm: str | Callable[..., Any] | Algorithm,
    output: StrPath,
    *,
    factors: Choices = (),
    compare: Choices = (),
    n: int = 30,
    seed: int | str = 0,
    population: StrPath = "healthy",
    camera: StrPath | None = None,
    overrides: Mapping[str, object] | None = None,
    profile: str | Path | None = None,
    metrics: str | Sequence[str] = (),
    drop: float = 0.05,
    worst: int = 6,
    task: str | None = None,
    tool: StrPath | None = None,
    codes: str | Sequence[str] = (),
    threshold: float = 0.5,
    resize: bool = False,
    time_limit_s: float = TIME_LIMIT_S,
    resume: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Study:
    """Score an algorithm on the same eyes under many conditions, and write the report into ``output``.

    Parameters
    ----------
    algorithm, task, tool, codes, time_limit_s, workers, scheduler
        As for `run`.
    output
        The folder for ``report.html``, the tables and the figures.
    factors, compare
        The factors to vary (bundled names, TOML files or ``"KEY=LEVEL,LEVEL,..."``), and the populations to
        compare with ``population``. ``"all"`` is every bundled one. With neither given, the study has
        them all, but those for graders only if the algorithm gives grades.
    n, seed, population, camera, overrides, profile
        The eyes, as for `phantoms`. The seed is fixed, so that two algorithms meet the same eyes.
        The camera is by default the profile's own, or ``drive`` if no profile is given.
    metrics, drop
        The metrics to judge (by default one for each task that the algorithm answers), and the loss in a
        metric that counts as breaking.
    worst
        How many factors and how many populations have their worst case shown; 0 for no photographs.
    threshold, resize
        As for `score`.
    resume, overwrite
        Keep the scores that an earlier call left in ``output``, or discard them. Scores are never kept
        after the algorithm, one of its files or the eyes have changed.

    Returns
    -------
    Study
        Its ``effects`` hold each factor's curves, and its ``responses`` a grader's answers.

    Examples
    --------
    >>> small = {"n": 1, "camera": "96x96", "worst": 0, "workers": 1}
    >>> fundusforge.stress(lambda image: image[..., 1] < 60, "study", factors="haze", **small)
    <Study of <lambda>: eyes 1, factors 1, populations 1, photographs 5>
    """
    check_threshold(threshold)
    if not 0 < drop < math.inf or worst < 0:
        raise InputError(f"The drop must be above 0 and the worst cases 0 or more, not {drop} and {worst}")
    varied, compared = (listed(factors), listed(compare)) if factors or compare else ([ALL], [ALL])
    camera = str(camera) if camera else None if profile else DEFAULT_CAMERA
    eyes = n, seed_text(seed), camera, str(population), overrides or {}, profile
    design = Design(*eyes, (), chosen_populations(compared))
    chosen = chosen_factors(varied)
    runner = load_algorithm(algorithm, task=task, tool=tool, codes=codes, time_limit_s=time_limit_s)
    bench = Bench(runner, threshold, resize, workers, scheduler)
    folder, journal = Path(output), Journal(Path(output) / _JOURNAL, Path(output))
    inputs = [varied, compared, population, camera, profile, list(runner.files())]
    replacing = overwrite or (resume and journal.has_parts())
    refuse_report(folder, "stress", FILES, overwrite=replacing, inputs=inputs)
    with closing(runner), ExitStack() as cleanup:
        cleanup.callback(forget)
        if not (factors or compare or _grades(bench, design)):
            chosen = tuple(factor for factor in chosen if not factor.for_graders)
        design = replace(design, factors=chosen)
        cleanup.enter_context(journal.locked())
        if overwrite and not resume and journal.has_parts() and not scheduler:
            runner.check()  # A slip in its name must not cost the earlier scores.
        kept = kept_trials(journal, design.photographs) if resume else {}
        used = (trial.files for trial in kept.values())
        begin(journal, runner, _plan(bench, design), used, resume=resume, overwrite=overwrite)
        study = _study(bench, design, journal, listed(metrics), drop)
        with new_report(folder, "stress", overwrite=replacing, inputs=inputs) as stage:
            write_report(stage, study, illustrate(study, bench, worst))
    return study


def _grades(bench: Bench, design: Design) -> bool:
    """Whether the algorithm gives a grade for one of the first unchanged eyes."""
    subjects = [(design.conditions[0].samples, eye) for eye in range(min(design.eyes, _PROBED_EYES))]
    trials = run_trials(replace(bench, workers=1), subjects, (0, ""))
    bench.algorithm.close()  # The workers load their own.
    return any(part.startswith("grades/") for part in trials[0].parts)


def _study(bench: Bench, design: Design, journal: Journal, metrics: Sequence[str], drop: float) -> Study:
    order = design.order()
    subjects = [(condition.samples, eye) for condition, eye in order]
    done = run_trials(bench, subjects, (design.eyes, "the unchanged eyes"), journal)
    trials: dict[str, list[Trial]] = {}
    for (condition, _), trial in zip(order, done, strict=True):
        trials.setdefault(condition.identity, []).append(trial)
    yardsticks = chosen_yardsticks(done, lambda: subjects[0][0][0].truth.measurements, metrics)
    return Study(bench.algorithm.name, design, trials, yardsticks, drop)


def _plan(bench: Bench, design: Design) -> dict[str, object]:
    """All that a trial's scores depend on, besides the algorithm."""
    identities = "".join(condition.identity for condition in design.conditions)
    return {
        "threshold or --resize": [bench.threshold, bench.resize],
        "seed": design.seed,
        "number of eyes": design.eyes,
        "camera, factor, population or setting": sha256(identities.encode()).hexdigest(),
        "profile": load_profile(design.profile).hash,
        "first photograph": sha256(design.conditions[0].samples[0].image.tobytes()).hexdigest(),
    }
