"""A release's datasheet: a README.md that Zenodo shows as text and Hugging Face as a dataset card."""

import json
from collections.abc import Mapping
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Environment, StrictUndefined

from fundusforge.benchmark.realism.report import rows_table
from fundusforge.benchmark.release.contents import Contents
from fundusforge.benchmark.release.metadata import citation
from fundusforge.benchmark.release.realism import validate_release
from fundusforge.benchmark.report.page import Table, markdown_text
from fundusforge.datasets.formats.pictures import write_png
from fundusforge.datasets.galleries import gallery
from fundusforge.datasets.summary import summarise

DATASHEET, GALLERY = "README.md", "gallery.png"
GALLERY_EYES = 6


def write_datasheet(contents: Contents, workers: int | None) -> None:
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
    environment.filters |= {"text": markdown_text, "json": json.dumps}
    page = environment.from_string(files(__package__).joinpath("datasheet.md").read_text("utf-8")).render(
        contents=contents,
        release=release,
        shown=shown,
        splits=_splits_table(contents),
        compared=compared,
        validation=validation,
        checks={check: rows_table(list(rows)) for check, rows in checks},
        versions=contents.public[shown].headers[0].versions,
        example=contents.name_of(contents.public[shown].headers[0].path),
        citation=citation(contents),
    )
    (contents.folder / DATASHEET).write_text(page, "utf-8")


def _splits_table(contents: Contents) -> Table:
    rows = []
    for name, dataset in contents.public.items():
        summary = summarise(dataset)
        described: Mapping[str, Any] = contents.labelled[name].description
        recipe = described["recipe"]
        seed = "withheld, with the truth" if contents.release.splits[name].hidden else described["seed"]
        megabytes = sum(header.path.stat().st_size for header in dataset.headers) / 1e6
        camera = f"{recipe['camera']} ({', '.join(summary.sizes)})"
        rows.append([name, recipe["population"], camera, seed, f"{len(dataset):,}", f"{megabytes:,.1f}"])
    return Table(["Split", "Population", "Camera", "Seed", "Eyes", "MB"], rows, text_columns=4)
