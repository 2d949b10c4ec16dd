"""Grading a photograph: the rules that grade a phantom's truth, applied to what the networks find."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.formats.records import centre_landmarks
from fundusforge.datasets.grading import Grade, apply_rules, glaucoma_grade
from fundusforge.datasets.types import Truth
from fundusforge.detector.analysis import LEAST_DISC_IN_VIEW, known_scale
from fundusforge.detector.networks.masks import Segmentation
from fundusforge.detector.networks.peaks import anchor
from fundusforge.detector.networks.specification import VESSEL
from fundusforge.detector.reading import Picture, read_fundus
from fundusforge.geometry.landmarks import FOVEA, inside

# A network finds a few lesions in most healthy eyes. A kind's evidence is the sum, over its pieces, of their
# peak log odds above SURE_LOGIT. The limits are from `python timings/detection.py calibration`.
SURE_LOGIT = 2.0
LEAST_TOTAL = 28.6  # of all kinds, for retinopathy: 85% of phantoms without lesions have less
LEAST_EVIDENCE = {"microaneurysm": 4.9, "haemorrhage": 0.5, "hard_exudate": 1.8, "soft_exudate": 1.2}  # 75%
REFERABLE_KINDS = ("haemorrhage", "hard_exudate", "soft_exudate")
EVIDENCE_SLOPE = 1.74  # log odds of referable disease for each e-fold of evidence
CUP_DOUBT = 0.047  # the logistic scale of the error in the cup's size, as a logarithm; likewise
REJECT = 2  # the level of `quality` at which a picture cannot show that disease is absent
_SEVERE = 3
_MOST_CUP_CHANGE, _HALVINGS = 1.2, 9


@dataclass(frozen=True)
class Grading:
    """One photograph's grades.

    Attributes
    ----------
    grades
        By column of grades.csv: the levels, ``referable_dr_probability`` and ``glaucoma_probability``.
        A grade that the picture or the networks cannot support is absent.
    reasons
        For each level, the findings that decided it.
    withheld
        For each grade that is absent, why.
    """

    grades: Mapping[str, float]
    reasons: Mapping[str, tuple[str, ...]]
    withheld: Mapping[str, str]


def grade(image: Picture, *, networks: str | Path | None = None) -> Grading:
    """Grade retinopathy, macular oedema, glaucoma and quality. This is research software, not a diagnosis.

    Parameters
    ----------
    image
        A path, an array or a `Sample`.
    networks
        A folder of networks, in place of the bundled ones.

    Returns
    -------
    Grading
        With ``grades``, their ``reasons``, and why any are ``withheld``.

    Examples
    --------
    >>> eye = fundusforge.phantoms(1, seed=0, camera="800x800", population="diabetic-severe")[0]
    >>> fundusforge.grade(eye).grades["referable_dr"]
    1
    """
    fundus = read_fundus(image, networks)
    found = Segmentation(fundus.image, fundus.layout, networks)
    evidence = lesion_evidence(found)
    diseased = sum(evidence.values()) >= LEAST_TOTAL
    seen = _findings(
        found, [kind for kind in evidence if diseased and evidence[kind] >= LEAST_EVIDENCE[kind]]
    )
    um_per_px = known_scale(found, fundus.um_per_px)
    grades = apply_rules(found.view.image, seen, um_per_px and um_per_px / found.view.zoom)
    if grades["dr_grade"].level == _SEVERE:
        grades["dr_grade"] = Grade(_SEVERE, (*grades["dr_grade"].reasons, "new vessels were not looked for"))
    odds = {"referable_dr": EVIDENCE_SLOPE * referral_margin(evidence)}
    _, disc, cup = found.disc_and_cup
    if found.disc_in_view >= LEAST_DISC_IN_VIEW and (disc > 0.5).any():
        grades["glaucoma"] = glaucoma_grade({}, disc > 0.5, cup > 0.5)
        odds["glaucoma"] = cup_margin(disc, cup) / CUP_DOUBT

    withheld = {column: why for column in GRADE_LEVELS if (why := _why_not(column, grades))}
    given = {column: grades[column] for column in GRADE_LEVELS if column not in withheld}
    values: dict[str, float] = {column: each.level for column, each in given.items()}
    values |= {f"{column}_probability": float(expit(odds[column])) for column in odds if column in given}
    return Grading(values, {column: each.reasons for column, each in given.items()}, withheld)


def lesion_evidence(found: Segmentation) -> dict[str, float]:
    """For each kind, the sum over its pieces of their peak log odds above SURE_LOGIT."""
    evidence = {}
    for kind in LEAST_EVIDENCE:
        probability = found.lesions[kind]
        mask = probability > 0.5
        count, pieces = cv2.connectedComponents(mask.view(np.uint8))
        peaks = np.full(count, 0.5)
        np.maximum.at(peaks, pieces[mask], np.minimum(probability[mask], 0.9999))
        evidence[kind] = float(np.maximum(np.log(peaks / (1 - peaks)) - SURE_LOGIT, 0).sum())
    return evidence


def referral_margin(
    evidence: Mapping[str, float], total: float = LEAST_TOTAL, limits: Mapping[str, float] = LEAST_EVIDENCE
) -> float:
    """The logarithm of the evidence over the least at which the rules would find referable disease."""
    strongest = max(evidence[kind] / limits[kind] for kind in REFERABLE_KINDS)
    return float(np.log(max(min(strongest, sum(evidence[kind] for kind in limits) / total), 0.01)))


def cup_margin(disc: np.ndarray, cup: np.ndarray) -> float:
    """The logarithm of the cup's size over the least size at which the rule would call it glaucoma."""
    area = cv2.moments(cup)
    if not (cup > 0.5).any():
        return -_MOST_CUP_CHANGE
    centre = area["m10"] / area["m00"], area["m01"] / area["m00"]
    margin, step = 0.0, _MOST_CUP_CHANGE
    for _ in range(_HALVINGS):
        scaled = cv2.warpAffine(cup, cv2.getRotationMatrix2D(centre, 0, np.exp(-margin)), cup.shape[::-1])
        step /= 2
        margin += step if glaucoma_grade({}, disc > 0.5, np.minimum(scaled, disc) > 0.5).level else -step
    return margin


def _findings(found: Segmentation, kinds: list[str]) -> Truth:
    """What the rules need, in the round view: the lesions of these kinds, the vessels and the landmarks."""
    view, (disc, radius_px) = found.view, found.disc_in(found.view)
    fovea = view.from_picture(found.layout.view.to_picture(anchor(found.layout, FOVEA)))
    disc_seen, fovea_seen = inside(np.array([disc, fovea]), view.mask)
    return Truth(
        fov=view.mask,
        vessels=found.vessels.mask(VESSEL) & view.mask,
        lesions={kind: found.lesions[kind] > 0.5 for kind in kinds},
        landmarks=centre_landmarks(
            disc if disc_seen and found.disc_in_view > 0 else None,
            fovea if fovea_seen else None,
            disc_radius_px=radius_px,
        ),
    )


def _why_not(column: str, grades: Mapping[str, Grade]) -> str:
    """Why a grade cannot be given; empty if it can."""
    if column == "amd_grade":
        return "the networks do not find pigment change or late AMD"
    if column not in grades:
        return "the disc is not wholly in view" if column != "dme_grade" else "the macula cannot be placed"
    if column in ("dr_grade", "referable_dr", "dme_grade"):
        sign = grades["dme_grade" if column == "dme_grade" else "referable_dr"].level
        if not sign and ("quality" not in grades or grades["quality"].level == REJECT):
            return "the picture is too poor to show that there are no lesions"
    return ""
