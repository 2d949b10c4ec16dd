"""The files that archives and citation managers read: an index, checksums, Croissant and CFF."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fundusforge.benchmark.release.contents import ReleaseContents
from fundusforge.benchmark.release.hub import column_types
from fundusforge.benchmark.release.recipe import Author
from fundusforge.datasets.formats.tables import write_table
from fundusforge.datasets.hdf5.reader import open_hdf5
from fundusforge.datasets.hdf5.releases import CHECKSUMS, INDEX, sha256

CROISSANT, CITATION = "croissant.json", "CITATION.cff"
_INDEX_COLUMNS = ("image", "split", "file")
_DATA_TYPES = {"string": "sc:Text", "int64": "sc:Integer", "float64": "sc:Float", "image": "sc:ImageObject"}
_MEDIA_TYPES = {".h5": "application/x-hdf5", ".csv": "text/csv", ".parquet": "application/x-parquet"}
# The JSON-LD context that Croissant 1.0 prescribes.
_CROISSANT_TERMS = (
    *("citeAs", "column", "equivalentProperty", "extract", "field", "fileProperty", "fileObject", "fileSet"),
    *("format", "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet"),
    *("references", "regex", "repeated", "replace", "samplingRate", "separator", "source", "subField"),
    "transform",
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _CROISSANT_TERMS},
}


def write_metadata(contents: ReleaseContents) -> None:
    """Write the four files. The checksums cover everything else in the folder, so call this last."""
    folder = contents.folder
    for path in (
        folder / CROISSANT,
        folder / CHECKSUMS,
        *folder.glob(".*.tmp.*"),
    ):  # from an interrupted call
        path.unlink(missing_ok=True)
    _write_index(contents)
    (folder / CITATION).write_text(_citation_file(contents), "utf-8")
    digests = {path.name: sha256(path) for path in sorted(folder.iterdir())}
    (folder / CROISSANT).write_text(json.dumps(_croissant(contents, digests), indent=1), "utf-8")
    digests[CROISSANT] = sha256(folder / CROISSANT)
    lines = (f"{digest}  {name}\n" for name, digest in digests.items())
    (folder / CHECKSUMS).write_text("".join(lines), "utf-8", newline="\n")


def citation(contents: ReleaseContents) -> str:
    """The release as one line of a reference list."""
    release = contents.release
    authors = "; ".join(author.name for author in release.authors)
    line = f"{authors} ({contents.date.year}). {release.heading}, version {contents.version}."
    return f"{line} {release.url}" if release.url else line


def _write_index(contents: ReleaseContents) -> None:
    rows = (
        {"image": sample_id, "split": split, "file": header.path.name}
        for split, dataset in contents.public.items()
        for header in dataset.headers
        for sample_id in open_hdf5(header.path).ids
    )
    write_table(contents.folder / INDEX, rows, _INDEX_COLUMNS, overwrite=True)


def _citation_file(contents: ReleaseContents) -> str:
    """Citation File Format 1.2, whose values are written as JSON, which is also YAML."""
    release = contents.release
    fields = {
        "cff-version": "1.2.0",
        "message": "If you use this dataset, please cite it and the sources named in its README.",
        "type": "dataset",
        "title": release.heading,
        "abstract": release.description,
        "version": contents.version,
        "date-released": contents.date.isoformat(),
        "license": release.licence,
        "url": release.url,
        "authors": [_citation_author(author) for author in release.authors],
    }
    return "".join(
        f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in _given(fields).items()
    )


def _citation_author(author: Author) -> dict[str, Any]:
    family, _, given = (part.strip() for part in author.name.partition(","))
    person = {"family-names": family, "given-names": given, "affiliation": author.affiliation}
    return _given({**(person if given else {"name": author.name}), "orcid": _orcid_url(author)})


def _orcid_url(author: Author) -> str | None:
    return author.orcid and f"https://orcid.org/{author.orcid}"


def _croissant(contents: ReleaseContents, digests: Mapping[str, str]) -> dict[str, Any]:
    release = contents.release
    creators = [
        _given(
            {
                "@type": "Person" if "," in one.name else "Organization",
                "name": one.name,
                "url": _orcid_url(one),
            }
        )
        for one in release.authors
    ]
    described: dict[str, Any] = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": release.name,
        "description": release.description,
        "version": contents.version,
        "license": f"https://spdx.org/licenses/{release.licence}.html",
        "url": release.url,
        "datePublished": contents.date.isoformat(),
        "creator": creators,
        "citeAs": citation(contents),
        "isBasedOn": [f"{one.name}. {one.citation} Licence: {one.licence}" for one in contents.credits],
        "distribution": [
            _file_object(contents.folder, name, digest)
            for name, digest in digests.items()
            if Path(name).suffix in _MEDIA_TYPES
        ],
        "recordSet": [
            _records("samples", {"fileObject": {"@id": INDEX}}, dict.fromkeys(_INDEX_COLUMNS, "string"))
        ],
    }
    if "huggingface" in release.archives:
        files = {"@type": "cr:FileSet", "@id": "parquet", "name": "parquet", "includes": "*.parquet"}
        described["distribution"].append({**files, "encodingFormat": _MEDIA_TYPES[".parquet"]})
        described["recordSet"].append(
            _records("pictures", {"fileSet": {"@id": "parquet"}}, column_types(contents))
        )
    return _given(described)


def _file_object(folder: Path, name: str, digest: str) -> dict[str, str]:
    return {
        "@type": "cr:FileObject",
        "@id": name,
        "name": name,
        "contentUrl": name,
        "contentSize": f"{(folder / name).stat().st_size} B",
        "encodingFormat": _MEDIA_TYPES[Path(name).suffix],
        "sha256": digest,
    }


def _records(name: str, source: Mapping[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    """A table whose first column is its key. Parquet holds a picture as the ``bytes`` of a PNG file."""
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{column}",
            "name": column,
            "dataType": _DATA_TYPES[kind],
            "source": {**source, "extract": {"column": column}}
            | ({"transform": {"jsonPath": "bytes"}} if kind == "image" else {}),
        }
        for column, kind in columns.items()
    ]
    key = {"@id": fields[0]["@id"]}
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "key": key, "field": fields}


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
