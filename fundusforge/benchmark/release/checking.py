"""All that can be known to be wrong with a release before its hours of drawing."""

from collections.abc import Mapping
from typing import Any

from fundusforge.benchmark.release.hub import parquet_row, row_bytes
from fundusforge.benchmark.release.realism import check_comparison
from fundusforge.benchmark.release.recipe import Release
from fundusforge.datasets.export.blinding import refuse_real_tiles
from fundusforge.datasets.hdf5.writer import packed
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError

# For one record: help.zenodo.org/docs/deposit/manage-files
ZENODO_FILES, ZENODO_BYTES = 100, 50_000_000_000
SMALL_FILES = 6  # the datasheet, its gallery, the index, the checksums, Croissant and the citation


def check_release(release: Release, splits: Mapping[str, Dataset], allow_real_tiles: bool) -> None:
    """Raise `InputError` for a release that would fail, leak, or not fit where it is to be uploaded."""
    owners: dict[str, str] = {}
    for name, dataset in splits.items():
        description: Any = dataset.description
        if (owner := owners.setdefault(description["seed"], name)) != name:
            raise InputError(f"The splits {owner} and {name} have the same seed, so they would share eyes")
        refuse_real_tiles(dataset, allow_real_tiles)
    check_comparison(release)
    if "zenodo" in release.archives:
        _check_zenodo(release, splits)


def _check_zenodo(release: Release, splits: Mapping[str, Dataset]) -> None:
    for_hub = "huggingface" in release.archives
    way_out = 'If it is not for Zenodo, set archives = ["huggingface"]'
    shards = sum(-(-len(dataset) // release.samples_per_file) for dataset in splits.values())
    if (files := SMALL_FILES + shards * (1 + for_hub)) > ZENODO_FILES:
        raise InputError(
            f"The release would have {files:,} files, and Zenodo takes {ZENODO_FILES}. "
            f"Raise samples_per_file, or have fewer splits. {way_out}"
        )
    size = 0
    for dataset in splits.values():  # One phantom of each split gives its size.
        sample = dataset[0]
        size += len(dataset) * (len(packed(sample)) + (row_bytes(parquet_row(sample)) if for_hub else 0))
    if size > ZENODO_BYTES:
        raise InputError(
            f"The release needs about {size / 1e9:,.0f} GB, and Zenodo takes {ZENODO_BYTES / 1e9:.0f} GB. "
            f'Draw fewer eyes, or set archives = ["zenodo"] to leave out the Parquet copy. {way_out}'
        )
