"""The files that a study writes: one page to read, and the same figures as JSON and CSV."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from fundusforge import __version__
from fundusforge.benchmark.report.page import (
    Block,
    Details,
    Gallery,
    Notice,
    Section,
    save_figures,
    write_page,
)
from fundusforge.benchmark.stress import tables
from fundusforge.benchmark.stress.cases import Illustrations
from fundusforge.benchmark.stress.findings import Effect, Reading, Study
from fundusforge.benchmark.stress.plots import effect_plot, response_plot
from fundusforge.benchmark.stress.responses import flip_table, turning_table
from fundusforge.datasets.formats.documents import json_text
from fundusforge.datasets.formats.tables import write_table

FILES = PAGE, DOCUMENT, CURVES, PER_IMAGE = "report.html", "stress.json", "curves.csv", "per_image.csv"
FORMAT_VERSION = 1


def write_report(folder: Path, study: Study, pictures: Illustrations) -> None:
    """Write FILES, the figures and a grader's responses into an empty folder."""
    write_table(folder / PER_IMAGE, study.rows("per_image"))
    write_table(folder / CURVES, study.rows("curves"))
    if study.responses:
        write_table(folder / "responses.csv", study.rows("responses"))
    (folder / DOCUMENT).write_text(json_text(_document(study, pictures)), encoding="utf-8")
    design, camera = study.design, study.design.conditions[0].phantoms.camera
    subtitle = (
        f"{design.eyes} {design.population} eyes of seed {design.seed} through the {camera} camera: "
        f"{design.photographs:,} photographs"
        + "".join(f", {key} = {value}" for key, value in design.overrides.items())
    )
    sections = list(_sections(study, pictures))
    write_page(folder / PAGE, f"Stress study of {study.algorithm}", sections, subtitle)
    save_figures(folder, sections)


def _sections(study: Study, pictures: Illustrations) -> Iterator[Section]:
    method = (
        "One factor varies at a time, and each eye is compared with itself at the factor's first level. "
        f"A metric breaks at the first level where the whole 95% interval of that drop is {study.drop:g} or "
        "more. A missing answer counts as the worst result, and a landmark out of view is not scored."
    )
    summary: list[Block] = [*map(Notice, tables.notes(study)), method]
    summary += [table for table in (tables.ranking_table(study), tables.breaking_table(study)) if table.rows]
    yield Section("Summary", summary)
    if study.responses:
        graded = [
            table for table in (turning_table(study.responses), flip_table(study.responses)) if table.rows
        ]
        yield Section("Grades", graded or ["No factor changed a grade, either given or true."])
    in_full = _in_full(study, "Population", study.populations)
    yield Section("Populations", [tables.population_table(study), in_full])
    if pictures.cases:
        keys = dict.fromkeys(case.yardstick.task.picture_key for case, _ in pictures.cases)
        caption = " ".join([*keys, "Each command writes a file whose last phantom is the one shown."])
        yield Section("Worst cases", [Gallery([picture for _, picture in pictures.cases], caption)])
    for name, effect in study.effects.items():
        factor = effect.factor
        blocks: list[Block] = [f"{factor.key}: {factor.meaning}."]
        blocks += [pictures.levels[name]] if name in pictures.levels else []
        blocks += [response_plot(factor, study.responses[name].values())] if study.responses else []
        by_level = {level: effect.readings(index) for index, level in enumerate(factor.level_names)}
        blocks += [effect_plot(effect, study.yardsticks), _in_full(study, "Level", by_level)]
        yield Section(name, blocks)


def _in_full(study: Study, heading: str, readings: Mapping[str, Mapping[str, Reading]]) -> Details:
    blocks = [
        tables.readings_table(heading, {name: own[each.name] for name, own in readings.items()}, each)
        for each in study.yardsticks
    ]
    return Details("Paired drops, errors in microns and cases scored", blocks)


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
        "responses": list(study.rows("responses")),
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
