"""The files that a study writes: one page to read, and the same figures as JSON and CSV."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from fundusforge import __version__
from fundusforge.benchmark.report.page import Block, Details, Gallery, Notice, Section, write_page
from fundusforge.benchmark.stress import tables
from fundusforge.benchmark.stress.cases import Illustrations
from fundusforge.benchmark.stress.design import Condition
from fundusforge.benchmark.stress.findings import Effect, Reading, Study
from fundusforge.benchmark.stress.plots import effect_plot
from fundusforge.datasets.formats.documents import json_text
from fundusforge.datasets.formats.tables import Row, write_table
from fundusforge.generator.recipes.parameters import PARAMETERS

FILES = PAGE, DOCUMENT, CURVES, PER_IMAGE = "report.html", "stress.json", "curves.csv", "per_image.csv"
FORMAT_VERSION = 1
POPULATION = "population"  # stands for the factor in the rows that compare populations


def write_report(folder: Path, study: Study, pictures: Illustrations) -> None:
    """Write every one of FILES into an empty folder."""
    write_table(folder / PER_IMAGE, _image_rows(study))
    write_table(folder / CURVES, _curve_rows(study))
    (folder / DOCUMENT).write_text(json_text(_document(study, pictures)), encoding="utf-8")
    design = study.design
    subtitle = (
        f"{design.eyes} {design.population} eyes of seed {design.seed} through the {design.camera} camera: "
        f"{design.eyes * len(design.conditions):,} photographs"
        + "".join(f", {key} = {value}" for key, value in design.overrides.items())
    )
    write_page(
        folder / PAGE, f"Stress study of {study.algorithm}", list(_sections(study, pictures)), subtitle
    )


def _sections(study: Study, pictures: Illustrations) -> Iterator[Section]:
    method = (
        "One factor varies at a time, and each eye is compared with itself at the factor's first level. "
        f"A metric breaks at the first level where the whole 95% interval of that drop is {study.drop:g} or "
        "more. A missing answer counts as the worst result, and a landmark out of view is not scored."
    )
    summary: list[Block] = [*map(Notice, tables.notes(study)), method]
    summary += [table for table in (tables.ranking_table(study), tables.breaking_table(study)) if table.rows]
    yield Section("Summary", summary)
    in_full = _in_full(study, "Population", study.populations)
    yield Section("Populations", [tables.population_table(study), in_full])
    if pictures.cases:
        keys = dict.fromkeys(case.yardstick.task.picture_key for case, _ in pictures.cases)
        caption = " ".join([*keys, "Each command writes a file whose last phantom is the one shown."])
        yield Section("Worst cases", [Gallery([picture for _, picture in pictures.cases], caption)])
    for name, effect in study.effects.items():
        factor = effect.factor
        meaning = f"{factor.key}: {PARAMETERS[factor.key].meaning}."
        strip = [pictures.levels[name]] if name in pictures.levels else []
        in_full = _in_full(study, "Level", _by_level(effect))
        yield Section(name, [meaning, *strip, effect_plot(effect, study.yardsticks), in_full])


def _in_full(study: Study, heading: str, readings: Mapping[str, Mapping[str, Reading]]) -> Details:
    blocks = [
        tables.readings_table(heading, {name: own[each.name] for name, own in readings.items()}, each)
        for each in study.yardsticks
    ]
    return Details("Paired drops, errors in microns and cases scored", blocks)


def _by_level(effect: Effect) -> dict[str, dict[str, Reading]]:
    return {
        level: {metric: curve[index] for metric, curve in effect.curves.items()}
        for index, level in enumerate(tables.level_names(effect.factor))
    }


def _points(study: Study) -> Iterator[tuple[Row, Condition, Mapping[str, Reading]]]:
    """Each population and each level: the cells that name it, its condition, and its readings."""
    for name, condition in study.design.populations.items():
        yield {"factor": POPULATION, "level": name}, condition, study.populations[name]
    for name, effect in study.effects.items():
        levels = zip(effect.factor.levels, study.design.levels[name], _by_level(effect).values(), strict=True)
        for level, condition, readings in levels:
            yield {"factor": name, "level": level}, condition, readings


def _image_rows(study: Study) -> Iterator[Row]:
    for names, condition, _ in _points(study):
        trials = zip(condition.phantoms.ids, study.trials[condition.identity], strict=True)
        for eye, (image_id, trial) in enumerate(trials):
            outcome = {"seconds": trial.seconds, "failure": trial.failure, **trial.values}
            yield {**names, "index": eye, "image": image_id, **outcome}


def _curve_rows(study: Study) -> Iterator[Row]:
    for names, _, readings in _points(study):
        for metric, reading in readings.items():
            yield {
                **names,
                "metric": metric,
                **asdict(reading.score),
                **{f"drop_{name}": value for name, value in asdict(reading.drop).items()},
                "broken": int(reading.broken),
                **{f"error_um_{name}": getattr(reading.error_um, name) for name in ("mean", "low", "high")},
                "error_um_median": reading.median_error_um,
            }


def _document(study: Study, pictures: Illustrations) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "fundusforge": __version__,
        "algorithm": study.algorithm,
        "eyes": dict(study.design.conditions[0].phantoms.description),
        "drop": study.drop,
        "metrics": [each.name for each in study.yardsticks],
        "notes": tables.notes(study),
        "factors": [_effect_document(effect) for effect in study.effects.values()],
        "populations": {
            name: {metric: asdict(reading) for metric, reading in readings.items()}
            for name, readings in study.populations.items()
        },
        "worst_cases": [
            {"image": case.id, "description": case.description, "command": case.command}
            for case, _ in pictures.cases
        ],
    }


def _effect_document(effect: Effect) -> dict[str, object]:
    metrics = {
        metric: {
            "harm": asdict(effect.harms[metric]),
            "breaks_at": effect.breaking_level(metric),
            "curve": [asdict(reading) for reading in curve],
        }
        for metric, curve in effect.curves.items()
    }
    overall = {"harm": asdict(effect.harm), "breaks_at": effect.breaking_level()}
    return {**asdict(effect.factor), "unit": effect.factor.unit, **overall, "metrics": metrics}
