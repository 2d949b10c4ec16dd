"""A release's datasheet: a README.md that Zenodo shows as text and Hugging Face as a dataset card."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Environment, StrictUndefined

from fundusforge.benchmark.realism.report import rows_table
from fundusforge.benchmark.release.contents import ReleaseContents
from fundusforge.benchmark.release.hub import licence_fields, parquet_files
from fundusforge.benchmark.release.metadata import citation
from fundusforge.benchmark.release.realism import validate_release
from fundusforge.benchmark.release.recipe import Release, hub_name
from fundusforge.benchmark.report.page import Table, markdown_text
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.formats.documents import read_toml
from fundusforge.datasets.formats.pictures import write_png
from fundusforge.datasets.galleries import gallery
from fundusforge.datasets.hdf5.releases import DATASHEET, GALLERY
from fundusforge.datasets.summary import summarise
from fundusforge.generator.recipes.catalogue import populations

GALLERY_EYES = 6


def write_datasheet(contents: ReleaseContents, workers: int | None) -> None:
    """Write the datasheet and its gallery. Both show only what the public files hold."""
    release = contents.release
    shown = release.public_splits[0] if release.public_splits else next(iter(release.splits))
    sheet = gallery(
        contents.public[shown], count=GALLERY_EYES, view="both" if release.public_splits else "photographs"
    )
    write_png(contents.folder / GALLERY, sheet)
    compared, validation = validate_release(contents, workers)
    checks = groupby(validation.rows if validation else (), lambda row: row.check)
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"text": markdown_text, "json": partial(json.dumps, ensure_ascii=False)}
    page = environment.from_string(files(__package__).joinpath("datasheet.md").read_text("utf-8")).render(
        contents=contents,
        release=release,
        shown=shown,
        card=_card(contents),
        splits=_splits_table(contents),
        eyes=_eyes_table(contents),
        grades=_grades_table(contents),
        shown_on_hub=hub_name(shown),
        compared=compared,
        validation=validation,
        checks={check: rows_table(list(rows)) for check, rows in checks},
        versions=contents.public[shown].headers[0].versions,
        example=contents.public[shown].paths[0].name,
        citation=citation(contents),
    )
    (contents.folder / DATASHEET).write_text(page, "utf-8")


def _card(contents: ReleaseContents) -> dict[str, Any]:
    """The fields that Hugging Face reads from the top of the page."""
    release = contents.release
    card: dict[str, Any] = {"pretty_name": release.heading, **licence_fields(release.licence)}
    card["task_categories"] = ["image-segmentation", "keypoint-detection", "image-classification"]
    card["tags"] = ["medical", "retina", "fundus", "synthetic"]
    if "huggingface" in release.archives:
        splits = [{"split": hub_name(name), "path": parquet_files(contents, name)} for name in release.splits]
        card["configs"] = [{"config_name": "default", "data_files": splits}]
    return card


def _eyes_table(contents: ReleaseContents) -> Table:
    """Each kind of eye and its share. Of a hidden split only the recipe's shares are told, not its counts."""
    rows = []
    for name, dataset in contents.labelled.items():
        described: Mapping[str, Any] = dataset.description
        amounts: Counter[str] = Counter()
        if hidden := contents.release.splits[name].hidden:
            for part in described["recipe"]["components"]:
                amounts[part["name"]] += part["share"]
        else:
            amounts.update(summarise(dataset).populations)
        for kind, amount in amounts.most_common():
            share = f"{100 * amount / amounts.total():.3g}%"
            counted = [f"about {share}", "withheld"] if hidden else [share, f"{amount:,}"]
            rows.append([name, kind, _meaning(contents.release, name, kind), *counted])
    return Table(["Split", "Kind of eye", "Meaning", "Share", "Eyes"], rows, text_columns=3)


def _meaning(release: Release, name: str, kind: str) -> str:
    """What a kind of eye is, in the words of its recipe, and what the split changes about it."""
    split, meaning = release.splits[name], populations().get(kind)
    if (own := release.located(split.population)).name == f"{kind}.toml":
        meaning = read_toml(own).get("description")
    changes = "" if split.hidden else f": {json.dumps(split.overrides)}"
    return (meaning or "A recipe of the authors'.") + (
        f" The split sets other values{changes}." if split.overrides else ""
    )


def _grades_table(contents: ReleaseContents) -> Table:
    """How many eyes of each public split have each level of each grade."""
    levels = range(max(GRADE_LEVELS.values()))
    rows = [
        [name, grade, *(f"{(table[grade] == level).sum():,}" if level < count else "" for level in levels)]
        for name, table in contents.tables.items()
        for grade, count in GRADE_LEVELS.items()
        if grade in table
    ]
    return Table(["Split", "Grade", *(f"Level {level}" for level in levels)], rows, text_columns=2)


def _splits_table(contents: ReleaseContents) -> Table:
    rows = []
    for name, dataset in contents.public.items():
        summary = summarise(dataset)
        described: Mapping[str, Any] = contents.labelled[name].description
        recipe = described["recipe"]
        seed = "withheld, with the truth" if contents.release.splits[name].hidden else described["seed"]
        megabytes = sum(header.path.stat().st_size for header in dataset.headers) / 1e6
        camera = f"{recipe['camera']} ({', '.join(summary.sizes)})"
        rows.append([name, camera, seed, f"{len(dataset):,}", f"{megabytes:,.1f}"])
    return Table(["Split", "Camera", "Seed", "Eyes", "HDF5, MB"], rows, text_columns=3)
