"""The textures and traits of a profile of format 1, as format 2 holds them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fundusforge.generator.fields.lattice import refined
from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.fields.quilting import stored_tiles
from fundusforge.generator.fields.textures import Texture

# Format 1 has tiles of 7 px in quarters of a grey level, and the SDs of two kinds of mottle on five lattices.
_SIDE, _GREY_STEP, _FLOOR = 7, 0.25, 12.0
_MOTTLE_COLOURS = np.array(
    [[0.45, 0.7, 0.4], [1.0, 0.35, 0.3]], np.float32
)  # of the inner retina; of pigment
_GRAIN_GAIN = 0.7


def upgraded_eyes(eyes: np.ndarray) -> np.ndarray:
    """With the usual red and blue of vessels, and little glow, since the colour maps hold most of that."""
    return np.column_stack([eyes, np.tile(np.log([1, 1, 0.4]), (len(eyes), 1))])


def upgraded_textures(arrays: Mapping[str, np.ndarray]) -> dict[str, Texture]:
    """The five textures. The grain becomes the finest scale, and the mottle the two coarser ones."""
    grain, mottle = _tiles(arrays, "grain"), arrays["mottle"].astype(np.float32).reshape(5, 2)
    return {
        "grain": replace(grain, gains=np.full(3, _GRAIN_GAIN)),
        "capillaries": _mottle(mottle[1:2], 24, grain.centres),
        "mottle": _mottle(mottle[2:], 48, grain.centres),
        **{name: _tiles(arrays, name) for name in ("artery_texture", "vein_texture")},
    }


def _tiles(arrays: Mapping[str, np.ndarray], name: str) -> Texture:
    centres, clusters, factors = (arrays[f"{name}.{part}"] for part in ("centres", "clusters", "factors"))
    detail = arrays[f"{name}.tiles"] * np.float32(_GREY_STEP)
    if len(factors):
        white = np.random.default_rng(0).standard_normal((len(factors), 256, factors.shape[1]), np.float32)
        detail = (white @ factors.astype(np.float32).transpose(0, 2, 1)).reshape(-1, _SIDE, _SIDE, 3)
        clusters = np.repeat(np.arange(len(factors)), white.shape[1])
    colours = (centres[:, [0, 1, 1]] * (1, 1, 0.6) + _FLOOR).astype(np.float32)[clusters]
    tiles = stored_tiles(detail.transpose(0, 3, 1, 2) / colours[..., None, None])
    texture = Texture.of_tiles(centres + _FLOOR, tiles, np.pad(colours, ((0, 0), (2, 0))))
    return texture.statistics_only() if len(factors) else texture


def _mottle(sds: np.ndarray, side: int, centres: np.ndarray, count: int = 64) -> Texture:
    detail = np.zeros((count, 3, side, side), np.float32)
    for octave, parts in enumerate(sds):
        noise = refined(white_noise(octave, (2 * count, side >> octave, side >> octave)), octave)
        detail += np.einsum(
            "npyx,pc->ncyx", noise.reshape(count, 2, side, side), parts[:, None] * _MOTTLE_COLOURS
        )
    return Texture.of_tiles(centres[:1], stored_tiles(detail), np.zeros((count, 5))).statistics_only()
