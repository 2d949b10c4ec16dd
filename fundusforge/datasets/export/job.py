"""A dataset as a folder of ordinary files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from fundusforge.datasets.export import blinding, layouts
from fundusforge.datasets.formats.outputs import new_folder, refuse_filled
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.observers import as_observed
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError

FORMATS: dict[str, Callable[[Path, Dataset, int | None], None]] = {
    "fundusforge": layouts.write_own_layout,
    "drive": layouts.write_drive,
    "nnunet": layouts.write_nnunet,
    "nnunet-artery-vein": partial(layouts.write_nnunet, layer="artery_vein"),
    "huggingface": layouts.write_huggingface,
}


def export(
    data: Source,
    folder: StrPath,
    *,
    format: str = "fundusforge",
    labels: Literal["exact", "observer"] = "exact",
    blind: bool = False,
    key: StrPath | None = None,
    allow_real_tiles: bool = False,
    workers: int | None = None,
) -> Path | None:
    """Write any dataset as ordinary pictures and tables.

    Parameters
    ----------
    data
        Anything that `open_dataset` opens.
    folder
        A new or empty folder, which is filled only once the export is whole.
    format
        "fundusforge", "drive", "nnunet", "nnunet-artery-vein" or "huggingface".
    labels
        "exact" truth, or the vessel masks as the profile's "observer" would draw them.
    blind, key
        Write only the photographs, under random IDs. The private key to them goes to ``key``, by default
        ``FOLDER.key.json`` beside the folder.
    allow_real_tiles
        Export even though the profile puts pieces of patients' photographs into the phantoms.
    workers
        The number of processes; by default all cores.

    Returns
    -------
    Path or None
        The key of a blind export.

    Examples
    --------
    >>> fundusforge.export(fundusforge.phantoms(2, camera="160x128"), "eyes", blind=True, workers=1).name
    'eyes.key.json'
    """
    folder, format = Path(folder), format.lower()
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}; choose from {', '.join(FORMATS)}")
    if key and not blind:
        raise InputError("Only a blind export has a key; add --blind")
    if labels not in ("exact", "observer"):
        raise InputError(f"Unknown labels {labels!r}; choose exact or observer")
    if blind and labels == "observer":
        raise InputError("A blind export has no labels; give --labels observer to `score`")
    refuse_filled(folder)
    dataset = as_observed(open_dataset(data)) if labels == "observer" else open_dataset(data)
    blinding.refuse_real_tiles(dataset, allow_real_tiles)
    key_path = blinding.private_path(folder, key, ".key.json") if blind else None
    if key_path:
        secrets = blinding.new_key(dataset)
        dataset = blinding.blind_copy(dataset, secrets)
    nested = format.startswith("nnunet") and not layouts.is_nnunet_name(folder.resolve().name)
    with new_folder(folder) as temporary:
        FORMATS[format](temporary / layouts.NNUNET_FOLDER if nested else temporary, dataset, workers)
        if key_path:
            blinding.write_key(key_path, secrets)
    return key_path
