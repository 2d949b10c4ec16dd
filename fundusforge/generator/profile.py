"""What `learn` fits from photographs, and the draws that a phantom takes from it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.archives import save_arrays
from fundusforge.datasets.observers import Observer
from fundusforge.errors import InputError
from fundusforge.generator.disc.outline import DISC_TRAITS
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.fields.textures import Texture
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.tissue import Numbers, usual_tissue

FORMAT_VERSION = 2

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
    *("vessels.red_contrast", "vessels.blue_contrast", "retina.glow"),
)

MOTTLE_LEVEL = 2  # of the coarsest lattice that is quilted
RETINA_TEXTURES = ("grain", "capillaries", "mottle")  # by the level of their lattice
STRIP_ROWS = 7  # of a vessel's texture, across the vessel
_MIX_CONCENTRATION = 1.5  # of all the Dirichlet weights together: two or three eyes make most of each average
_MOST_DOUBT = 1.3  # farther out, colours that no eye has begin
_LIMIT_SD = 2.0  # Gaussian draws are cut off here, since a few eyes say nothing of the tails


@dataclass(frozen=True, repr=False)
class Profile:
    """One camera, its patients and its observers, as `learn` fits them.

    Attributes
    ----------
    um_per_px
        The scale of the photographs.
    sources
        The name, citation and licence of each database that it was fitted on.
    colour_mean, colour_modes : (3, rows, columns) and (M, 3, rows, columns)
        log(colour + COLOUR_FLOOR) on the coarsest lattice, without disc, vessels or macula. Here and in a
        scene, colour is light: grey levels before the camera's gains, vignette and tone curve.
    eyes : (N, M + traits)
        For each eye, its loadings on the modes, SIGNED_TRAITS, and the logarithms of POSITIVE_TRAITS.
    disc_regression, disc_spread : (4, traits) and (J, traits)
        The joint Gaussian of DISC_TRAITS: its mean from (1, log colour round the disc), and a factor of
        its covariance.
    vessel_depths : (2, widths)
        Green contrast d of arteries and of veins, at DEPTH_WIDTHS_MM.
    vessel_colours : (2, 3, 4)
        What each takes from a channel, as weights on d red, d green, d blue and d^2 times that channel.
    grain, capillaries, mottle, artery_texture, vein_texture
        What is quilted: the retina on lattices of 14, 28 and 56 um, and a strip along each kind of vessel.
    tissue
        The named numbers of the modelled layers and of the trees.
    patients, camera
        Settings of parameters, which a recipe's own settings override.
    observer
        How the photographs' vessel masks were drawn; None if they had none.
    model_labelled
        The kinds of label that the bundled networks supplied, because the photographs lacked them.
    photographs
        A fingerprint of each photograph, by which `validate` knows them.
    notes
        What `learn` had to say about them. They name files, and so are not saved.

    Examples
    --------
    >>> fundusforge.load_profile("drive").camera["camera.width_px"]
    565.0
    """

    um_per_px: float
    sources: tuple[Mapping[str, str], ...]
    colour_mean: np.ndarray
    colour_modes: np.ndarray
    eyes: np.ndarray
    disc_regression: np.ndarray
    disc_spread: np.ndarray
    vessel_depths: np.ndarray
    vessel_colours: np.ndarray
    grain: Texture
    capillaries: Texture
    mottle: Texture
    artery_texture: Texture
    vein_texture: Texture
    tissue: Numbers = field(default_factory=usual_tissue)
    patients: Mapping[str, Setting] = field(default_factory=dict)
    camera: Mapping[str, Setting] = field(default_factory=dict)
    observer: Observer | None = None
    model_labelled: tuple[str, ...] = ()
    photographs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        kind = "real tiles" if self.real_tiles else "statistics only"
        return f"<Profile of {', '.join(source['name'] for source in self.sources)}: {kind}>"

    @property
    def retina_textures(self) -> tuple[Texture, ...]:
        """By the level of their lattice."""
        return tuple(getattr(self, name) for name in RETINA_TEXTURES)

    @property
    def real_tiles(self) -> bool:
        """Whether it holds patients' pixels."""
        return any(len(getattr(self, name).tiles) for name in TEXTURES)

    @cached_property
    def hash(self) -> str:
        """Of everything in it that a phantom depends on."""
        digest = sha256(json.dumps(self._numbers(), sort_keys=True).encode())
        for array in self.arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def with_tissue(self, changes: Mapping[str, Any]) -> "Profile":
        """A copy in which some tissue numbers, given by their dotted names, have other values."""
        try:
            return replace(self, tissue=self.tissue.changed(changes))
        except ValueError as error:
            raise InputError(str(error)) from None

    def draw(self, streams: Streams) -> tuple[np.ndarray, dict[str, float]]:
        """One eye's correspondence map, as log colour, and its traits and its disc's."""
        loadings, signed, positive = self._mixed_eye(streams)
        colours = np.tensordot(loadings, self._colour_basis, 1)
        draws = streams.generator("disc model").standard_normal(len(self.disc_spread))
        disc = np.append(1, at_disc(colours)) @ self.disc_regression
        disc += np.clip(draws, -_LIMIT_SD, _LIMIT_SD) @ self.disc_spread
        values = np.concatenate([signed, np.exp(positive), disc]).tolist()
        return colours, dict(zip(SIGNED_TRAITS + POSITIVE_TRAITS + DISC_TRAITS, values, strict=True))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write it to a file, which `load_profile` opens."""
        meta = self._numbers() | {name: getattr(self, name) for name in ("sources", *TEXTS)}
        save_arrays(path, "profile", FORMAT_VERSION, meta, self.arrays(), overwrite=overwrite)

    def _mixed_eye(self, streams: Streams) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One random weighted average of the eyes: its loadings after a 1, and its two kinds of trait.

        Averaging shrinks the departure from the mean eye, so that is scaled back to a single eye's. A few
        eyes understate how far the next one may lie from their mean, and the scale makes up for that too.
        """
        weights = streams.generator("colour map").dirichlet(
            np.full(len(self.eyes), _MIX_CONCENTRATION / len(self.eyes))
        )
        mean = self.eyes.mean(axis=0)
        eye = mean + weights @ (self.eyes - mean) / np.linalg.norm(weights)
        doubt = min(np.sqrt((len(self.eyes) + 1) / max(len(self.eyes) - 1, 1)), _MOST_DOUBT)
        eye = mean + doubt * (np.clip(eye, self.eyes.min(axis=0), self.eyes.max(axis=0)) - mean)
        loadings, signed, positive = np.split(eye, np.cumsum([len(self.colour_modes), len(SIGNED_TRAITS)]))
        return np.append(1, loadings).astype(np.float32), signed, positive

    @cached_property
    def _colour_basis(self) -> np.ndarray:
        return np.concatenate([self.colour_mean[None], self.colour_modes], dtype=np.float32)

    def _numbers(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("um_per_px", "patients", "camera")},
            "observer": self.observer and asdict(self.observer),
            "tissue": dict(self.tissue.flat()),
        }

    def arrays(self) -> dict[str, np.ndarray]:
        """Its arrays, by their names in its file."""
        return {name: getattr(self, name) for name in ARRAYS} | {
            f"{name}.{part}": getattr(getattr(self, name), part)
            for name in TEXTURES
            for part in TEXTURE_PARTS
        }


ARRAYS = tuple(each.name for each in fields(Profile) if each.type is np.ndarray)
TEXTURES = tuple(each.name for each in fields(Profile) if each.type is Texture)
TEXTURE_PARTS = tuple(each.name for each in fields(Texture))
TEXTS = ("model_labelled", "photographs")


def trait(eyes: np.ndarray, name: str) -> np.ndarray:
    """A view of the column of a table of eyes that holds the logarithms of one of POSITIVE_TRAITS."""
    return eyes[:, POSITIVE_TRAITS.index(name) - len(POSITIVE_TRAITS)]


def at_disc(colours: np.ndarray) -> np.ndarray:
    """(3,) the value of a whole colour map at the disc's centre."""
    column, row = np.rint(Window().to_nodes(np.zeros(2))).astype(int)
    return colours[:, row, column]


def texture_gains(level: int, inner: float, pigment: float) -> np.ndarray:
    """(3,) how strong an eye's texture is in each channel, from its two traits of mottle."""
    return np.array([pigment, inner, inner]) if level == MOTTLE_LEVEL else np.full(3, np.sqrt(inner))


def strip_colour(centres: np.ndarray) -> np.ndarray:
    """(3,) the colour that a vessel's texture is a share of."""
    return centres[0, [0, 1, 1]] * (1, 1, 0.6)
