"""Trial phantoms, whose vessels and patches stay put while their look changes."""

from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from fundusforge.benchmark.realism.appearance import appearance_measures
from fundusforge.benchmark.realism.eyes import HRF_FIELD_PX, Eye, eye_at_scale
from fundusforge.benchmark.realism.features import patch_features
from fundusforge.benchmark.realism.patches import PATCH_SIDES_PX, cut_patches
from fundusforge.benchmark.realism.segmenters import segmenter_scores
from fundusforge.datasets.types import Sample
from fundusforge.fov import FieldOfView
from fundusforge.generator.learning import calibration
from fundusforge.generator.parameters import PARAMETERS
from fundusforge.generator.profile import load_profile
from fundusforge.generator.rendering import in_pixels, paint
from fundusforge.generator.scene import Scene, draw_scene
from fundusforge.generator.streams import Streams
from fundusforge.generator.vasculature import Vasculature
from fundusforge.generator.view import View

SIDE = PATCH_SIDES_PX[0]
DRAWS = 12  # of the patches that `validate` cuts from each eye
CONTEXT = ("rank", "outward", "arcade")  # what a table tells of each patch's place, after its features
_CROP_PX = {"retina": 704, "disc": 512}
_KINDS = {"retina": ("background", "vessel"), "disc": ("disc",)}
_CROP_PATCHES = 24  # of each kind

Tables = dict[str, np.ndarray]  # patch kind -> (N, features and context)
Values = dict[str, float]  # validate's other rows that depend on the look


@dataclass(frozen=True)
class Trial:
    """A phantom's number, its vessels, and for each kind (N, 5) the top, left and CONTEXT of its patches."""

    index: int
    vasculature: Vasculature
    corners: dict[str, np.ndarray]


def column_names() -> list[str]:
    """Of a table."""
    return [*patch_features(np.zeros((1, SIDE, SIDE, 3), np.uint8)), *CONTEXT]


def measure_real(sample: Sample) -> tuple[Tables, Values]:
    """A photograph's patches, which are other draws than those of `validate`, and its rows."""
    eye = eye_at_scale(sample, HRF_FIELD_PX)
    tables = {kind: _table(eye.image, corners) for kind, corners in _corners(eye).items()}
    return tables, segmenter_scores(eye) | appearance_measures(eye)


def new_trial(index: int) -> Trial:
    """Grow a phantom's vessels, and place its patches."""
    scene = _scene(index)
    view = View.of(scene.drawn)
    return Trial(index, scene.vasculature, _corners(_eye(scene, view, _painted(scene, view)[1])))


def measure_whole(trial: Trial, draw: int, rows: bool) -> tuple[Tables, Values]:
    """One draw of a trial's patches, as the generator now paints it, and its other ``rows`` if wanted."""
    scene = _known_scene(trial)
    view = View.of(scene.drawn)
    image, vessels = _painted(scene, view)
    tables = {kind: _table(image, np.split(corners, DRAWS)[draw]) for kind, corners in trial.corners.items()}
    return tables, _values(image, view, _eye(scene, view, vessels)) if rows else {}


class Crop:
    """A small part of a trial's ``"retina"``, or its ``"disc"``, which is much quicker to paint."""

    def __init__(self, trial: Trial, place: str, random: np.random.Generator) -> None:
        scene, side = _known_scene(trial), _CROP_PX[place]
        view, first = View.of(scene.drawn), trial.corners[_KINDS[place][0]][:, :2]
        middle = first.mean(axis=0) if place == "disc" else random.choice(first)
        top, left = np.clip(middle + (SIDE - side) / 2, 0, np.subtract(view.shape, side)) // 16 * 16
        to_picture = view.to_picture.copy()
        to_picture[:2, 2] -= left, top
        centre = view.centre_px[0] - left, view.centre_px[1] - top
        self._trial, self._view = (
            trial,
            replace(view, shape=(side, side), centre_px=centre, to_picture=to_picture),
        )
        self._eye = _eye(scene, self._view, _painted(scene, self._view)[1]) if place == "retina" else None
        self._corners = {}
        for kind in _KINDS[place]:
            corners = trial.corners[kind] - (top, left, 0, 0, 0)
            within = ((corners[:, :2] >= 0) & (corners[:, :2] <= side - SIDE)).all(axis=1)
            if within.any():
                self._corners[kind] = random.permutation(corners[within])[:_CROP_PATCHES]

    def measure(self) -> tuple[Tables, Values]:
        """As the generator now paints it."""
        image = _painted(_known_scene(self._trial), self._view)[0]
        tables = {kind: _table(image, corners) for kind, corners in self._corners.items()}
        return tables, _values(image, self._view, self._eye) if self._eye else {}


def _scene(index: int) -> Scene:
    """Every third has the better of HRF's two JPEG qualities, as every third photograph has."""
    quality = PARAMETERS["camera.jpeg_quality"].default["choice"][index % 3 > 0]
    profile = load_profile()  # which is cached, with its tiles
    profile.mottle[:] = calibration.USUAL_MOTTLE
    return draw_scene(profile, {"camera.jpeg_quality": quality}, Streams.of("tuning", index, training=True))


def _known_scene(trial: Trial) -> Scene:
    with patch("fundusforge.generator.scene.grow_vasculature", lambda *_: trial.vasculature):
        return _scene(trial.index)


def _painted(scene: Scene, view: View) -> tuple[np.ndarray, np.ndarray]:
    """The photograph and its vessel mask."""
    image, truth = paint(scene, view, in_pixels(scene.vasculature.graph, view))
    return image, truth["artery_vein"] > 0


def _eye(scene: Scene, view: View, vessels: np.ndarray) -> Eye:
    """With no picture yet. It keeps what is worked out from its mask."""
    disc = view.to_pixels(np.zeros(2)), scene.disc.radius_mm / view.mm_per_px
    return Eye(None, view.aperture >= 128, vessels, HRF_FIELD_PX, np.array(view.centre_px), *disc)


def _values(image: np.ndarray, view: View, eye: Eye) -> Values:
    vars(eye)["image"] = image
    field = FieldOfView(view.shape, eye.field_centre, view.field_px, (0, 0, *view.shape[::-1]))
    with patch("fundusforge.detector.segmentation.find_fov", lambda _: field):
        return segmenter_scores(eye) | appearance_measures(eye)


def _corners(eye: Eye) -> dict[str, np.ndarray]:
    """`cut_patches` on a picture whose pixels spell their own places."""
    places = np.arange(eye.fov.size, dtype="<u4").reshape(*eye.fov.shape, 1).view(np.uint8)[..., :3]
    eye, draws = replace(eye, image=places), {}
    for draw in range(DRAWS):
        for kind, patches in cut_patches(eye, np.random.default_rng(draw)).items():
            top, left = np.divmod(patches[:, 0, 0] @ (1, 256, 256**2), eye.fov.shape[1])
            corners = np.column_stack([top, left, _context(eye, kind, left + 1j * top + (1 + 1j) * SIDE / 2)])
            draws.setdefault(kind, []).append(corners)
    return {kind: np.concatenate(parts) for kind, parts in draws.items()}


def _context(eye: Eye, kind: str, places: np.ndarray) -> np.ndarray:
    """(N, 3) a vessel's rank of width, how far out a patch lies, and how near to an arcade (or how nasal)."""
    away = places - complex(*eye.disc)
    x, y = -eye.nasal_sign * away.real / eye.disc_radius_px, away.imag / eye.disc_radius_px
    if kind == "disc":
        return np.column_stack([0 * x, np.hypot(x, y), -x])
    arcade = np.exp(-((np.abs(y - 0.12 * x) - 2 * np.sqrt(np.maximum(x, 0))) ** 2) / 4 - ((x - 3) / 4) ** 4)
    rank = np.linspace(0, kind == "vessel", len(x))
    return np.column_stack([rank, np.abs(places - complex(*eye.field_centre)) / eye.field_px, arcade])


def _table(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    patches = np.array(
        [image[top : top + SIDE, left : left + SIDE] for top, left in corners[:, :2].astype(int)]
    )
    return np.column_stack([*patch_features(patches).values(), corners[:, 2:]]).astype(np.float32)
