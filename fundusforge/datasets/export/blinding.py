"""Blind copies, from which no truth can be read or regenerated, and the private keys that undo them."""

import json
import math
import re
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from fundusforge.datasets.formats.outputs import new_file
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.hdf5.samples import is_file_name
from fundusforge.datasets.renaming import Renamed, Unlabelled
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError

KEY_FORMAT = {"format": "fundusforge-key", "format_version": 1}
BLIND = {"blind": True}  # all that a blind copy says of itself
MIN_SEED_BITS = 80  # beyond any search, yet reached by every random 128-bit number
_ID_BYTES = 8


@dataclass(frozen=True)
class Key:
    """The secrets of a blind copy: the original's description, seed included, and blind ID -> original ID."""

    description: Mapping[str, Any]
    ids: Mapping[str, str]


def new_key(dataset: Dataset) -> Key:
    """Random IDs for a dataset's samples, in random order. A seed that could be guessed is refused."""
    _refuse_guessable(dataset)
    # The letter keeps spreadsheets from reading an ID such as 12e34 as a number.
    ids = dict(sorted((f"b{secrets.token_hex(_ID_BYTES)}", original) for original in dataset.ids))
    return Key(dataset.description, ids)


def blind_copy(dataset: Dataset, key: Key) -> Dataset:
    """The photographs alone, under the key's IDs."""
    return Unlabelled(dataset, _positions(dataset, key), list(key.ids), BLIND)


def under_blind_ids(dataset: Dataset, key: Key) -> Dataset:
    """The original samples, with their truth, under the IDs that submissions use."""
    return Renamed(dataset, _positions(dataset, key), list(key.ids), BLIND)


def private_path(public: Path, chosen: StrPath | None, suffix: str, *, reuse: bool = False) -> Path:
    """A new path for the secrets of a ``public`` folder: the ``chosen`` one, or its own with a suffix."""
    public = public.resolve()
    path = Path(chosen) if chosen else public.with_name(public.name + suffix)
    if path.resolve().is_relative_to(public):
        raise InputError(f"{path} is private, so it cannot lie in {public}, which is to be shared")
    if path.exists() and not reuse:
        raise InputError(
            f"{path} already exists, and a key is never replaced; move it or choose another name"
        )
    return path


def write_key(path: StrPath, key: Key) -> None:
    """Write a key that only its owner can read. An existing one is never replaced."""
    with new_file(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_text(json.dumps({**KEY_FORMAT, **asdict(key)}, indent=1))


def read_key(path: StrPath) -> Key:
    """Read what `write_key` wrote."""
    try:
        stored = json.loads(Path(path).read_bytes())
        if any(stored[name] != value for name, value in KEY_FORMAT.items()):
            raise ValueError(f"it is {stored['format']} of version {stored['format_version']}")
        key = Key(dict(stored["description"]), dict(stored["ids"]))
        if not key.ids or not all(map(is_file_name, (*key.ids, *key.ids.values()))):
            raise ValueError("its IDs are not file names")
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a Fundusforge key, or is damaged: {error}") from error
    return key


def is_key(path: Path) -> bool:
    """Whether a file says that it is a key."""
    with path.open("rb") as file:
        return f'"{KEY_FORMAT["format"]}"'.encode() in file.read(100)


def refuse_real_tiles(dataset: Dataset, allowed: bool) -> None:
    """Raise `InputError` if phantoms that are about to be shared hold pieces of patients' photographs."""
    if not allowed and any(part.get("profile", {}).get("real_tiles") for part in _parts(dataset)):
        raise InputError(
            "The profile holds real tiles, so its phantoms contain pieces of patients' photographs. "
            "If you may share those, or will keep the files to yourself, pass --allow-real-tiles"
        )


def is_guessable(seed: str) -> bool:
    """Whether a seed is anything but a long decimal or hexadecimal number with no pattern in either base."""
    digits = seed.lower().removeprefix("0x").replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{1,1000}", digits):
        return True
    forms = [(digits, 10), (f"{int(digits):x}", 16)] if digits.isdecimal() else [(digits, 16)]
    return any(_unpatterned_bits(*form) < MIN_SEED_BITS for form in forms)


def _unpatterned_bits(digits: str, base: int) -> float:
    """The bits in the digits that neither repeat an earlier run nor count on as one did."""
    steps = [(int(after, base) - int(before, base)) % base for before, after in pairwise(digits)]
    return len(set(zip(steps, steps[1:], steps[2:], strict=False))) * math.log2(base)


def _parts(dataset: Dataset) -> list[Mapping[str, Any]]:
    """The description of each dataset that has been joined into this one."""
    parts: list[Any] = [dataset.description]
    while any("parts" in part for part in parts):
        parts = [inner for part in parts for inner in part.get("parts", [part])]
    return parts


def _refuse_guessable(dataset: Dataset) -> None:
    for part in _parts(dataset):
        if "seed" in part and is_guessable(str(part["seed"])):
            raise InputError(
                f"The seed {part['seed']} could be guessed, and the truth regenerated from it. "
                "Generate the phantoms with no seed, or with a random 128-bit number"
            )
        if "seed" not in part and dataset[0].truth.coverage is not None:
            raise InputError(
                "These phantoms' seed is not recorded; blind the HDF5 file that `generate` wrote"
            )


def _positions(dataset: Dataset, key: Key) -> list[int]:
    positions = {sample_id: index for index, sample_id in enumerate(dataset.ids)}
    if absent := [original for original in key.ids.values() if original not in positions]:
        raise InputError(f"The key belongs to another dataset: this one has no sample {absent[0]}")
    return [positions[original] for original in key.ids.values()]
