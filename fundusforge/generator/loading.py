"""Finding a profile's file, and opening it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.archives import load_arrays
from fundusforge.datasets.observers import Observer
from fundusforge.errors import InputError
from fundusforge.generator.disc.outline import DISC_TRAITS
from fundusforge.generator.fields.lattice import COARSEST_SHAPE
from fundusforge.generator.fields.textures import Texture
from fundusforge.generator.fields.upgrading import upgraded_eyes, upgraded_textures
from fundusforge.generator.profile import (
    ARRAYS,
    DEPTH_WIDTHS_MM,
    FORMAT_VERSION,
    POSITIVE_TRAITS,
    SIGNED_TRAITS,
    TEXTS,
    TEXTURE_PARTS,
    TEXTURES,
    Profile,
)
from fundusforge.generator.recipes.parameters import checked_settings
from fundusforge.generator.tissue import usual_tissue

DEFAULT = "hrf"
BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("data").glob("*.profile"))}


def find_profile(name: str | Path | None) -> Path:
    """The file of a bundled profile, or else the file of that name."""
    if isinstance(name, Profile):
        raise InputError("Give a profile's name or its file; `profile.save(path)` writes one")
    path = BUNDLED.get(str(DEFAULT if name is None else name).strip().lower()) or Path(str(name))
    if not path.is_file():
        raise InputError(f"{name} is neither a file nor one of the profiles: {', '.join(BUNDLED)}")
    return path


def load_profile(path: str | Path | None = None) -> Profile:
    """Open a profile.

    Parameters
    ----------
    path
        A file that `learn` wrote, or the name of a bundled profile. The default is ``"hrf"``.

    Returns
    -------
    Profile

    Examples
    --------
    >>> fundusforge.load_profile("chase")
    <Profile of CHASE_DB1: statistics only>
    """
    path = find_profile(path)
    status = path.stat()
    return _load(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=6)
def _load(path: Path, *_stamp: int) -> Profile:
    meta, arrays = load_arrays(path, "profile", FORMAT_VERSION)
    try:
        parts: dict[str, Any] = {name: arrays[name] for name in ARRAYS}
        if "tissue" in meta:
            parts |= {
                name: Texture(*(arrays[f"{name}.{part}"] for part in TEXTURE_PARTS)) for name in TEXTURES
            }
        else:
            parts |= upgraded_textures(arrays) | {"eyes": upgraded_eyes(arrays["eyes"])}
        parts |= {name: tuple(map(str, meta.get(name, ()))) for name in TEXTS}
        parts |= {name: checked_settings(meta.get(name, {}), name) for name in ("patients", "camera")}
        parts["observer"] = Observer.of(meta["observer"]) if meta.get("observer") else None
        usual = dict(usual_tissue().flat())
        parts["tissue"] = usual_tissue().changed(
            {k: v for k, v in meta.get("tissue", {}).items() if k in usual}
        )
        sources = tuple({str(key): str(text) for key, text in source.items()} for source in meta["sources"])
        profile = Profile(float(meta["um_per_px"]), sources, **parts)
        _check(profile)
    except (AttributeError, IndexError, InputError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged profile: {error}") from error
    return profile


def _check(profile: Profile) -> None:
    """Compiled loops trust these shapes, so a stranger's file must have them."""
    modes = len(profile.colour_modes)
    shapes = {
        "colour_mean": (3, *COARSEST_SHAPE),
        "colour_modes": (modes, 3, *COARSEST_SHAPE),
        "eyes": (max(len(profile.eyes), 1), modes + len(SIGNED_TRAITS) + len(POSITIVE_TRAITS)),
        "disc_regression": (4, len(DISC_TRAITS)),
        "disc_spread": (len(profile.disc_spread), len(DISC_TRAITS)),
        "vessel_depths": (2, len(DEPTH_WIDTHS_MM)),
        "vessel_colours": (2, 3, 4),
    }
    for name, array in profile.arrays().items():
        if array.shape != shapes.get(name, array.shape) or not np.isfinite(array).all():
            raise ValueError(f"{name} should be finite numbers of shape {shapes.get(name, array.shape)}")
    for name in TEXTURES:
        getattr(profile, name).check()
