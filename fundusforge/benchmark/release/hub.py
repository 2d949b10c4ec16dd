"""A release as Hugging Face reads it: Parquet files of pictures, and the names that the Hub knows."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from fundusforge.benchmark.release.contents import ReleaseContents
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.export.layouts import hub_row
from fundusforge.datasets.formats.outputs import new_file
from fundusforge.datasets.formats.png import encode_png
from fundusforge.datasets.hdf5.reader import open_hdf5
from fundusforge.datasets.types import LAYER_GROUPS, LAYERS, Dataset, Sample
from fundusforge.parallel import ordered_map

ROW_GROUP_BYTES = 50_000_000  # the viewer reads a whole group to show one row of it
ROW_GROUP_ROWS = 100
_WORDS = ("id", "population", "eye")
# From docs/hub/repositories-licenses.md of huggingface/hub-docs. The Hub refuses a card with any other name.
_FAMILIES = {
    "odbl-1.0": "odbl",
    "odc-by-1.0": "odc-by",
    "pddl-1.0": "pddl",
    "c-uda-1.0": "c-uda",
    "lgpllr": "lgpl-lr",
}
_SAME_AS_SPDX = re.compile(
    r"cc0-1\.0|cc-by-(2\.0|2\.5|3\.0|4\.0)|cc-by-(sa|nc-nd)-[34]\.0|cc-by-(nc|nc-sa)-[234]\.0|cc-by-nd-4\.0"
    r"|cdla-(sharing-1|permissive-[12])\.0|apache-2\.0|mit|bsd-[23]-clause|bsd-3-clause-clear|isc|unlicense"
    r"|(afl|osl|agpl|gpl|lgpl)-3\.0|(artistic|ecl|epl|etalab|gpl|mpl)-2\.0|(bsl|epl)-1\.0|lgpl-2\.1|eupl-1\.1"
    r"|lppl-1\.3c|ms-pl|ncsa|ofl-1\.1|postgresql|wtfpl|zlib"
)


def licence_fields(spdx: str) -> dict[str, str]:
    """A dataset card's fields for a licence. One that the Hub does not list is given by name and address."""
    name = re.sub(r"(-only|-or-later|\+)$", "", spdx.lower())
    if name in _FAMILIES or _SAME_AS_SPDX.fullmatch(name):
        return {"license": _FAMILIES.get(name, name)}
    link = {} if name.startswith("licenseref") else {"license_link": f"https://spdx.org/licenses/{spdx}.html"}
    return {"license": "other", "license_name": name, **link}


def column_types(contents: ReleaseContents) -> dict[str, str]:
    """The type of each column: "image", or a type of Arrow's. All the splits must have the same columns."""
    stored = (
        name for split in contents.public.values() for h in split.headers for name in h.contents["arrays"]
    )
    layers = [n for n in stored if LAYERS.get(n) in ("mask", "labels") or n.partition("/")[0] in LAYER_GROUPS]
    values = [str(column) for table in contents.tables.values() for column in table.dropna(axis=1, how="all")]
    types = {"id": "string", "image": "image", **{name.replace("/", "_"): "image" for name in layers}}
    for column in values:
        types.setdefault(
            column, "string" if column in _WORDS else "int64" if column in GRADE_LEVELS else "float64"
        )
    return types


def write_parquet(contents: ReleaseContents, workers: int | None) -> None:
    """Write a Parquet file beside each public shard, unless an interrupted call finished it."""
    import pyarrow as pa
    from pyarrow import parquet

    types, picture = column_types(contents), pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    features = {
        c: {"_type": "Image"} if t == "image" else {"dtype": t, "_type": "Value"} for c, t in types.items()
    }
    schema = pa.schema(
        [(column, picture if kind == "image" else pa.type_for_alias(kind)) for column, kind in types.items()],
        {"huggingface": json.dumps({"info": {"features": features}})},
    )
    for shard in (path for split in contents.public.values() for path in split.paths):
        if (path := shard.with_suffix(".parquet")).exists():
            continue
        dataset = open_hdf5(shard)
        rows = ordered_map(partial(_row, dataset), range(len(dataset)), workers=workers, progress=path.name)
        with (
            new_file(path) as temporary,
            parquet.ParquetWriter(temporary, schema, use_dictionary=False) as file,
        ):
            for group in _grouped(rows):
                file.write_table(pa.Table.from_pylist(group, schema))


def parquet_files(contents: ReleaseContents, split: str) -> list[str]:
    """The names of a split's Parquet files."""
    return [Path(path).with_suffix(".parquet").name for path in contents.public[split].paths]


def parquet_row(sample: Sample) -> dict[str, Any]:
    """A sample's values, and its pictures as PNG files."""
    values, pictures = hub_row(sample)
    encoded = {
        layer.replace("/", "_"): {"bytes": encode_png(pixels), "path": f"{sample.id}.png"}
        for layer, pixels in pictures.items()
    }
    return {
        **values,
        **{name: int(level) for name, level in sample.truth.grades.items() if name in values},
        **encoded,
    }


def row_bytes(row: Mapping[str, Any]) -> int:
    """About how much room a row takes."""
    return sum(len(cell["bytes"]) for cell in row.values() if isinstance(cell, dict))


def _row(dataset: Dataset, index: int) -> dict[str, Any]:
    return parquet_row(dataset[index])


def _grouped(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    group: list[dict[str, Any]] = []
    for row in rows:
        group.append(row)
        if len(group) == ROW_GROUP_ROWS or sum(map(row_bytes, group)) >= ROW_GROUP_BYTES:
            yield group
            group = []
    if group:
        yield group
