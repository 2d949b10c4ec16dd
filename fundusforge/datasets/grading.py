"""The grades of a photograph, by published rules, from masks and landmarks. docs/grades.md states them.

The masks may be a phantom's own or an algorithm's. A kind of lesion that has no mask counts as absent, and
only landmarks in view are used, so that an exported folder gives the same grades.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.datasets.types import Truth
from fundusforge.datasets.visibility import shares_seen
from fundusforge.geometry.landmarks import DISC, FOVEA, Landmarks, inside
from fundusforge.geometry.pieces import pieces, pixels

USUAL_DISC_UM = 1840.0  # its mean diameter (Br J Ophthalmol 90:353), for where the disc or scale is unknown

# The international scale (Wilkinson et al., Ophthalmology 2003;110:1677).
_PROLIFERATIVE = ("new_vessels", "preretinal_haemorrhage")
_MODERATE = ("haemorrhage", "hard_exudate", "soft_exudate", "venous_beading")
_HAEMORRHAGES_A_QUADRANT, _BEADED_QUADRANTS, _REFERABLE = 20, 2, 2
# The Beckman classification (Ferris et al., Ophthalmology 2013;120:844).
_LATE_AMD = ("geographic_atrophy", "subretinal_haemorrhage", "fibrous_scar")
_MACULA_DISCS, _MEDIUM_DRUSE_UM, _LARGE_DRUSE_UM = 2, 63, 125
# The structural limits of Foster et al. (Br J Ophthalmol 2002;86:238), and two signs that we add.
_LARGE_CUP, _THIN_RIM = 0.7, 0.1
_GLAUCOMATOUS = ("fibre_defect", "disc_haemorrhage")
# Our own limits, on the share of each part of the picture in which vessels can be seen.
_GOOD_SHARE, _USABLE_SHARE = 0.65, 0.25
# In disc diameters: what must be in the field for a part to be in view, and for the rim to be measured. The
# field's edge would otherwise pass for the disc's.
_SIDES = np.array([0.5, -0.5, 0.5j, -0.5j])
_POLES = np.array([0.3 + 0.6j, -0.3 + 0.6j, 0.3 - 0.6j, -0.3 - 0.6j])

Masks = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Grade:
    """A level of one column of grades.csv, and the findings that decided it, in words."""

    level: int
    reasons: tuple[str, ...]


def apply_rules(image: np.ndarray, found: Truth, um_per_px: float | None) -> dict[str, Grade]:
    """Every grade that can be given, by column of grades.csv.

    ``found`` holds what is known of the (H, W, 3) ``image``: any of ``lesions``, ``landmarks``, ``disc``,
    ``cup``, ``vessels`` and ``fov``, as bool masks. A column is left out when its rule lacks something:
    `dme_grade` and `amd_grade` need the fovea in view, `glaucoma` the disc, and `quality` vessels and fov.
    Without ``um_per_px``, the disc is taken to have the usual size.
    """
    disc, fovea = (_in_view(found.landmarks, point) for point in (DISC, FOVEA))
    disc_px = 2 * found.landmarks.disc_radius_px if found.landmarks and disc is not None else np.nan
    um_per_px = um_per_px or USUAL_DISC_UM / disc_px
    if np.isnan(disc_px):
        disc_px = USUAL_DISC_UM / um_per_px
    middle = complex(image.shape[1] - 1, image.shape[0] - 1) / 2
    retinopathy = diabetic_grade(found.lesions, next(at for at in (fovea, disc, middle) if at is not None))
    grades = {
        "dr_grade": retinopathy,
        "referable_dr": Grade(int(retinopathy.level >= _REFERABLE), retinopathy.reasons),
    }
    scaled = not np.isnan(disc_px)
    if fovea is not None and scaled:
        grades["dme_grade"] = oedema_grade(found.lesions, fovea, disc_px)
    poles = disc is not None and (found.fov is None or _framed(disc + disc_px * _POLES, found.fov))
    if poles and found.disc is not None and found.cup is not None and found.disc.any():
        grades["glaucoma"] = glaucoma_grade(found.lesions, found.disc, found.cup)
    if fovea is not None and scaled:
        grades["amd_grade"] = amd_grade(found.lesions, fovea, disc_px, um_per_px)
    if found.vessels is not None and found.fov is not None and scaled:
        grades["quality"] = quality_grade(image, found.vessels, found.fov, disc, fovea, disc_px, um_per_px)
    return grades


def diabetic_grade(lesions: Masks, centre: complex) -> Grade:
    """0 to 4 on the international scale. Quadrants meet at ``centre``, which is x + iy in pixels."""
    if signs := _present(lesions, _PROLIFERATIVE):
        return Grade(4, signs)
    severe = list(_present(lesions, ("irma",)))
    if "haemorrhage" in lesions:
        fewest = _by_quadrant(pieces(lesions["haemorrhage"])[0] - centre).min()
        if fewest > _HAEMORRHAGES_A_QUADRANT:
            severe.append(f"{fewest} or more haemorrhages in each quadrant")
    if "venous_beading" in lesions:
        beaded = np.count_nonzero(_by_quadrant(pieces(lesions["venous_beading"])[0] - centre))
        if beaded >= _BEADED_QUADRANTS:
            severe.append(f"venous beading in {beaded} quadrants")
    if severe:
        return Grade(3, tuple(severe))
    if signs := _present(lesions, _MODERATE):
        return Grade(2, signs)
    if _present(lesions, ("microaneurysm",)):
        return Grade(1, ("microaneurysms only",))
    return Grade(0, ("no diabetic lesion",))


def oedema_grade(lesions: Masks, fovea: complex, disc_px: float) -> Grade:
    """IDRiD's risk of macular oedema, 0 to 2. ``disc_px`` is the disc's diameter."""
    discs = _nearest(lesions, "hard_exudate", fovea) / disc_px
    if np.isinf(discs):
        return Grade(0, ("no hard exudate",))
    return Grade(2 if discs <= 1 else 1, (f"hard exudate {discs:.2f} disc diameters from the fovea",))


def glaucoma_grade(lesions: Masks, disc: np.ndarray, cup: np.ndarray) -> Grade:
    """1 for a large vertical cup/disc ratio, a thin rim at a pole, a fibre defect or a disc haemorrhage."""
    left, top, width, height = cv2.boundingRect(disc.astype(bool, copy=False).view(np.uint8))
    disc, cup = (mask[top : top + height, left : left + width] for mask in (disc, cup))
    rows = np.flatnonzero(cup.any(axis=1))
    ratio = (np.ptp(rows) + 1) / height if len(rows) else 0
    # From 11 to 1 o'clock and from 5 to 7 lies the middle half of the disc's columns.
    polar = (np.abs(np.arange(width) - (width - 1) / 2) <= width / 4) & cup.any(axis=0)
    gaps = [cup[::way, polar].argmax(axis=0) - disc[::way, polar].argmax(axis=0) for way in (1, -1)]
    rim, signs = np.min(gaps, initial=height // 2) / height, _present(lesions, _GLAUCOMATOUS)
    level = int(ratio >= _LARGE_CUP or rim <= _THIN_RIM or bool(signs))
    return Grade(level, (f"vertical cup/disc ratio {ratio:.2f}", f"rim of {rim:.2f} disc diameters", *signs))


def amd_grade(lesions: Masks, fovea: complex, disc_px: float, um_per_px: float) -> Grade:
    """Beckman's stages as 0 (none, or normal ageing), 1 (early), 2 (intermediate) and 3 (late)."""
    reach = _MACULA_DISCS * disc_px
    if late := tuple(_in_words(kind) for kind in _LATE_AMD if _nearest(lesions, kind, fovea) <= reach):
        return Grade(3, late)
    places, areas = pieces(lesions.get("drusen", np.zeros((1, 1), bool)))
    # Less half a pixel, so that a coarse camera does not round a small druse up.
    largest_um = (
        2 * np.sqrt(areas[np.abs(places - fovea) <= reach].max(initial=0) / np.pi) - 0.5
    ) * um_per_px
    if largest_um <= _MEDIUM_DRUSE_UM:
        return Grade(0, (f"no druse over {_MEDIUM_DRUSE_UM} um in the macula",))
    reason = f"drusen of up to {largest_um:.0f} um"
    if _nearest(lesions, "pigment_change", fovea) <= reach:
        return Grade(2, (reason, "pigment change"))
    return Grade(2 if largest_um > _LARGE_DRUSE_UM else 1, (reason,))


def quality_grade(
    image: np.ndarray,
    vessels: np.ndarray,
    fov: np.ndarray,
    disc: complex | None,
    fovea: complex | None,
    disc_px: float,
    um_per_px: float,
) -> Grade:
    """0 (good), 1 (usable) or 2 (reject), by how much of the disc, the macula and the vessels can be seen."""
    centres = {"disc": disc, "macula": fovea}
    framed = {
        name: at for name, at in centres.items() if at is not None and _framed(at + disc_px * _SIDES, fov)
    }
    shares = shares_seen(image, vessels, fov, framed, disc_px, um_per_px)
    least = min(shares.values())
    level = max((least < _GOOD_SHARE) + (least < _USABLE_SHARE), len(centres) - len(framed))
    seen = (f"vessels seen in {share:.0%} of the {name}" for name, share in shares.items())
    return Grade(level, (*seen, *(f"the {name} is not in view" for name in centres if name not in framed)))


def _in_view(landmarks: Landmarks | None, point: int) -> complex | None:
    return complex(*landmarks.points[point]) if landmarks and landmarks.visible[point] else None


def _framed(places: np.ndarray, fov: np.ndarray) -> bool:
    return bool(inside(np.column_stack([places.real, places.imag]), fov).all())


def _in_words(kind: str) -> str:
    return "IRMA" if kind == "irma" else kind.replace("_", " ")


def _present(lesions: Masks, kinds: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_in_words(kind) for kind in kinds if kind in lesions and lesions[kind].any())


def _nearest(lesions: Masks, kind: str, place: complex) -> float:
    """The distance to the kind's nearest pixel; infinite if it has none."""
    return float(np.abs(pixels(lesions[kind]) - place).min(initial=np.inf)) if kind in lesions else np.inf


def _by_quadrant(offsets: np.ndarray) -> np.ndarray:
    return np.bincount(2 * (offsets.imag >= 0) + (offsets.real >= 0), minlength=4)
