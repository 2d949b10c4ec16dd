"""What `learn` fits from photographs, its file, and the draws that a phantom takes from it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.archives import load_arrays, save_arrays
from fundusforge.errors import InputError
from fundusforge.generator.disc.outline import DISC_TRAITS
from fundusforge.generator.fields.lattice import COARSEST, COARSEST_SHAPE, Window
from fundusforge.generator.fields.quilting import DETAIL_STEP, TILE_PX, Dictionary, stored_tiles
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.tissue import Numbers, usual_tissue

FORMAT_VERSION = 2
DEFAULT = "hrf"
BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("data").glob("*.profile"))}

COLOUR_FLOOR = 12.0  # grey levels added before a logarithm or a ratio, since blue is nearly black
CHANNELS = ("red", "green", "blue")
MACULA_SIGMAS_MM = {"core": 0.33, "surround": 0.95}
DEPTH_WIDTHS_MM = np.array([0.015, 0.025, 0.035, 0.05, 0.07, 0.095, 0.125])

# One row of these for each eye, after its loadings on the colour modes. Positive ones are logarithms.
SIGNED_TRAITS = tuple(f"macula_{part}_{channel}" for part in MACULA_SIGMAS_MM for channel in CHANNELS)
POSITIVE_TRAITS = (
    *("artery_equivalent_mm", "vein_equivalent_mm", "vessels.upper_arcade_mm", "vessels.lower_arcade_mm"),
    *("excess_length", "vessel_depth", "artery_reflex", "vein_reflex"),
    *("inner_mottle", "pigment_mottle", "retina.tessellation", "retina.sheen"),
)

_TILE_VALUES = TILE_PX * TILE_PX * 3
_DRAWN_TILES = 1024  # for each cluster of a statistics-only profile
_MIX_CONCENTRATION = 0.25  # of the Dirichlet weights: a handful of eyes make most of each average
_BUNDLED_MODES, _BUNDLED_EYES = 5, 256
_METERED = Window(top=30, left=42, shape=(42, 53))  # the posterior pole
_MOST_RED = 425.0  # before the tone curve
_LIMIT_SD = 2.0  # Gaussian draws are cut off here, since a few eyes say nothing of the tails


@dataclass(frozen=True)
class Texture:
    """Tiles by cluster: real ones, or for each cluster a Gaussian from which they are drawn.

    ``centres`` is (K, 2). Real: ``tiles`` (N, 7, 7, 3) int8 and ``clusters`` (N,), with no ``factors``.
    Statistics only: ``factors`` (K, 147, 147), the Cholesky factors in grey levels, and no tiles.
    """

    centres: np.ndarray
    tiles: np.ndarray
    clusters: np.ndarray
    factors: np.ndarray

    @classmethod
    def of_tiles(cls, centres: np.ndarray, tiles: np.ndarray, clusters: np.ndarray) -> "Texture":
        return cls(centres, tiles, clusters, np.empty((0, _TILE_VALUES, _TILE_VALUES), np.float16))

    def statistics_only(self) -> "Texture":
        factors = []
        for cluster in range(len(self.centres)):
            detail = self.tiles[self.clusters == cluster].reshape(-1, _TILE_VALUES) * np.float32(DETAIL_STEP)
            covariance = detail.T @ detail / max(len(detail), 1)
            factors.append(np.linalg.cholesky(covariance + 1e-3 * np.eye(_TILE_VALUES)))
        return Texture(self.centres, self.tiles[:0], self.clusters[:0], np.array(factors, np.float16))

    @cached_property
    def dictionary(self) -> Dictionary:
        if not len(self.factors):
            return Dictionary.index(self.tiles, self.clusters, self.centres)
        white = np.random.default_rng(0).standard_normal((len(self.factors), _DRAWN_TILES, _TILE_VALUES))
        tiles = stored_tiles(white @ self.factors.astype(np.float64).transpose(0, 2, 1))
        clusters = np.repeat(np.arange(len(self.factors)), _DRAWN_TILES)
        return Dictionary.index(tiles.reshape(-1, TILE_PX, TILE_PX, 3), clusters, self.centres)


@dataclass(frozen=True)
class Profile:
    """The look of one camera's eyes.

    Attributes
    ----------
    um_per_px
        The scale of the photographs, and so of the tiles.
    sources
        The name, citation and licence of each database that it was fitted on.
    colour_mean, colour_modes : (3, rows, columns) and (M, 3, rows, columns)
        log(colour + COLOUR_FLOOR) on the coarsest lattice, without disc, vessels, macula or vignette.
        Here and in a scene, colour is light: grey levels before the camera's tone curve.
    eyes : (N, M + traits)
        For each eye, its loadings on the modes, SIGNED_TRAITS, and the logarithms of POSITIVE_TRAITS.
    disc_regression, disc_spread : (4, traits) and (J, traits)
        The joint Gaussian of DISC_TRAITS: its mean from (1, log colour round the disc), and a factor of
        its covariance.
    mottle : (levels, 2)
        On each lattice, the relative SD of the inner retina's mottle and of the pigment's.
    vessel_depths : (2, widths)
        Green contrast d of arteries and of veins, at DEPTH_WIDTHS_MM.
    vessel_colours : (2, 3, 4)
        What each takes from a channel, as weights on d red, d green, d blue and d^2 times that channel.
    """

    um_per_px: float
    sources: tuple[Mapping[str, str], ...]
    colour_mean: np.ndarray
    colour_modes: np.ndarray
    eyes: np.ndarray
    disc_regression: np.ndarray
    disc_spread: np.ndarray
    mottle: np.ndarray
    vessel_depths: np.ndarray
    vessel_colours: np.ndarray
    grain: Texture
    artery_texture: Texture
    vein_texture: Texture
    tissue: Numbers = field(default_factory=usual_tissue)

    @property
    def real_tiles(self) -> bool:
        """Whether it holds patients' pixels."""
        return any(len(getattr(self, name).tiles) for name in _TEXTURES)

    @cached_property
    def hash(self) -> str:
        digest = sha256(json.dumps([self.um_per_px, dict(self.tissue.flat())]).encode())
        for array in self._arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def statistics_only(self) -> "Profile":
        """A profile with no real tile and no real eye: a few colour modes, and Gaussians for the rest."""
        modes = len(self.colour_modes)
        kept = min(_BUNDLED_MODES, modes // 3)
        eyes = np.delete(self.eyes, np.s_[kept:modes], axis=1)
        _, sizes, axes = np.linalg.svd(eyes - eyes.mean(axis=0), full_matrices=False)  # covariance, not eyes
        draws = np.random.default_rng(0).standard_normal((_BUNDLED_EYES, len(sizes)))
        invented = eyes.mean(axis=0) + (draws - draws.mean(axis=0)) * sizes @ axes / np.sqrt(len(eyes) - 1)
        low, high = np.quantile(eyes, (0.02, 0.98), axis=0)
        invented = np.clip(invented, low, high)
        textures = {name: getattr(self, name).statistics_only() for name in _TEXTURES}
        return replace(self, colour_modes=self.colour_modes[:kept], eyes=invented, **textures)

    def draw(self, streams: Streams) -> tuple[np.ndarray, dict[str, float]]:
        """One eye's correspondence map, as log colour, and its traits and its disc's.

        Both are one random weighted average of the eyes. Averaging shrinks the departure from the mean eye,
        so that departure is scaled back to the size of a single eye's.
        """
        weights = streams.generator("colour map").dirichlet(np.full(len(self.eyes), _MIX_CONCENTRATION))
        mean = self.eyes.mean(axis=0)
        eye = mean + weights @ (self.eyes - mean) / np.linalg.norm(weights)
        eye = np.clip(eye, self.eyes.min(axis=0), self.eyes.max(axis=0))
        loadings, signed, positive = np.split(eye, np.cumsum([len(self.colour_modes), len(SIGNED_TRAITS)]))
        colours = np.tensordot(np.append(1, loadings).astype(np.float32), self._colour_basis, 1)
        # Cameras meter their flash, so that red barely clips.
        colours -= max(np.quantile(_METERED.crop(colours[0]), 0.97) - np.log(_MOST_RED + COLOUR_FLOOR), 0)
        draws = streams.generator("disc model").standard_normal(len(self.disc_spread))
        disc = np.append(1, at_disc(colours)) @ self.disc_regression
        disc += np.clip(draws, -_LIMIT_SD, _LIMIT_SD) @ self.disc_spread
        values = np.concatenate([signed, np.exp(positive), disc]).tolist()
        return colours, dict(zip(SIGNED_TRAITS + POSITIVE_TRAITS + DISC_TRAITS, values, strict=True))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        meta = {"um_per_px": self.um_per_px, "sources": self.sources, "tissue": dict(self.tissue.flat())}
        save_arrays(path, "profile", FORMAT_VERSION, meta, self._arrays(), overwrite=overwrite)

    @cached_property
    def _colour_basis(self) -> np.ndarray:
        return np.concatenate([self.colour_mean[None], self.colour_modes], dtype=np.float32)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _ARRAYS} | {
            f"{name}.{part}": getattr(getattr(self, name), part) for name in _TEXTURES for part in _PARTS
        }


_ARRAYS = tuple(each.name for each in fields(Profile) if each.type is np.ndarray)
_TEXTURES = tuple(each.name for each in fields(Profile) if each.type is Texture)
_PARTS = tuple(each.name for each in fields(Texture))


def at_disc(colours: np.ndarray) -> np.ndarray:
    """(3,) the value of a whole colour map at the disc's centre."""
    column, row = np.rint(Window().to_nodes(np.zeros(2))).astype(int)
    return colours[:, row, column]


def find_profile(name: str | Path | None) -> Path:
    """The file of a bundled profile, or else the file of that name."""
    path = BUNDLED.get(str(DEFAULT if name is None else name).strip().lower()) or Path(str(name))
    if not path.is_file():
        raise InputError(f"{name} is neither a file nor one of the profiles: {', '.join(BUNDLED)}")
    return path


def load_profile(path: str | Path | None = None) -> Profile:
    """The bundled profile of a name, or the one in a file."""
    path = find_profile(path)
    status = path.stat()
    return _load(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=6)
def _load(path: Path, *_stamp: int) -> Profile:
    meta, arrays = load_arrays(path, "profile", FORMAT_VERSION)
    try:
        parts: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
        parts |= {name: Texture(*(arrays[f"{name}.{part}"] for part in _PARTS)) for name in _TEXTURES}
        sources = tuple({str(key): str(text) for key, text in source.items()} for source in meta["sources"])
        usual = dict(usual_tissue().flat())  # format 1 has no tissue numbers of its own
        tissue = usual_tissue().changed({k: v for k, v in meta.get("tissue", {}).items() if k in usual})
        profile = Profile(float(meta["um_per_px"]), sources, **parts, tissue=tissue)
        _check(profile)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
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
        "mottle": (COARSEST + 1, 2),
        "vessel_depths": (2, len(DEPTH_WIDTHS_MM)),
        "vessel_colours": (2, 3, 4),
    }
    for name in _TEXTURES:
        texture = getattr(profile, name)
        shapes[f"{name}.centres"] = (len(texture.centres), 2)
        shapes[f"{name}.tiles"] = (len(texture.clusters), TILE_PX, TILE_PX, 3)
        shapes[f"{name}.clusters"] = (len(texture.tiles),)
        shapes[f"{name}.factors"] = (len(texture.factors) and len(texture.centres), *[_TILE_VALUES] * 2)
        if name != "grain" and len(texture.centres) != 1:
            raise ValueError(f"{name} should have one cluster")
        if not np.isin(texture.clusters, range(len(texture.centres))).all():
            raise ValueError(f"{name} has tiles of no cluster")
    for name, array in profile._arrays().items():
        if array.shape != shapes[name] or not np.isfinite(array).all():
            raise ValueError(f"{name} should be finite numbers of shape {shapes[name]}, not {array.shape}")
