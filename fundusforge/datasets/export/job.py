"""A dataset as a folder of ordinary files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fundusforge.datasets.export import blinding, layouts
from fundusforge.datasets.formats.outputs import new_folder, refuse_filled
from fundusforge.datasets.formats.pictures import StrPath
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
    blind: bool = False,
    key: StrPath | None = None,
    workers: int | None = None,
) -> Path | None:
    """Write any dataset into a new or empty ``folder``, in one of FORMATS.

    With ``blind``, only the photographs are written, under random IDs. The private key to them goes to
    ``key``, by default ``FOLDER.key.json`` beside the folder, and its path is returned.
    """
    folder, format = Path(folder), format.lower()
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}; choose from {', '.join(FORMATS)}")
    if key and not blind:
        raise InputError("Only a blind export has a key; add --blind")
    refuse_filled(folder)
    dataset = open_dataset(data)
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
