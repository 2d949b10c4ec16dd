"""Each population's stated shift, recovered from the truth of the same eyes with and without it."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from fundusforge import phantoms
from fundusforge.generator.recipes.catalogue import populations
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.recipes.recipe import resolve

EYES = 8


@cache
def eyes(population):
    return list(phantoms(EYES, seed="shifts", population=population, camera="128x128"))


def mean(population, measure):
    return np.mean([measure(sample) for sample in eyes(population)])


def ratio(population, measure):
    return mean(population, measure) / mean("healthy", measure)


def measured(column):
    return lambda sample: sample.truth.measurements[column]


def kinds(sample):
    return Counter(lesion.kind for lesion in sample.truth.lesion_records)


def brightness(sample):
    return sample.image[sample.truth.fov].mean()


def disc_fovea_mm(sample):
    landmarks = sample.truth.landmarks
    return np.hypot(*(landmarks.fovea - landmarks.disc)) * sample.um_per_px / 1000


def test_the_bundled_names():
    assert set(populations()) == {
        *("healthy", "hypertensive", "diabetic", "glaucoma", "myopic", "elderly", "amd", "tortuous"),
        *("light-fundus", "dark-fundus", "screening"),
        *("diabetic-mild", "diabetic-moderate", "diabetic-severe", "diabetic-treated"),
        *("diabetic-proliferative", "amd-early", "amd-atrophic", "amd-wet", "myopic-pathological"),
    }


@pytest.mark.parametrize("population", populations())
def test_shares_sum_to_one_and_leave_the_camera_alone(population):
    components = resolve(population, "chase", None)
    assert sum(component.share for component in components) == pytest.approx(1)
    camera = resolve("healthy", "chase", None)[0].settings
    fixed = [key for key in camera if key.startswith("camera.") or key in ("view.centre", "optics.blur_um")]
    assert all(component.settings[key] == camera[key] for component in components for key in fixed)


@pytest.mark.parametrize(
    ("population", "column", "stated", "tolerance"),
    [
        ("hypertensive", "crae_um", 1 - 4 * 4.4 / 144, 0.035),
        ("diabetic-mild", "crae_um", 1, 0.001),
        ("elderly", "crae_um", 1 - 4 * 2.1 / 144, 0.01),
        ("diabetic-mild", "crve_um", 1, 0.001),
        ("diabetic-moderate", "crve_um", 237 / 221, 0.01),
        ("diabetic-severe", "crve_um", 263 / 221, 0.03),
        ("diabetic-severe", "crae_um", 1, 0.01),
    ],
)
def test_calibres(population, column, stated, tolerance):
    assert ratio(population, measured(column)) == pytest.approx(stated, abs=tolerance)


HEALTHY = {"dr_grade": 0, "referable_dr": 0, "dme_grade": 0, "glaucoma": 0, "amd_grade": 0}
NAMED_GRADES = {
    **{name: {} for name in ("healthy", "elderly", "myopic", "myopic-pathological")},
    "diabetic-mild": {"dr_grade": 1},
    "diabetic-moderate": {"dr_grade": 2, "referable_dr": 1},
    "diabetic-severe": {"dr_grade": 3, "referable_dr": 1},
    "diabetic-proliferative": {"dr_grade": 4, "referable_dr": 1},
    "diabetic-treated": {"dr_grade": 4, "referable_dr": 1},
    "glaucoma": {"glaucoma": 1},
    "amd-early": {"amd_grade": 1},
    "amd": {"amd_grade": 2},
    "amd-atrophic": {"amd_grade": 3},
    "amd-wet": {"amd_grade": 3},
}
# The usual cameras' fields, with fewer pixels.
CAMERAS = {"drive": (565, 584), "hrf": (600, 400), "idrid": (600, 400), "chase": (333, 320)}


@pytest.mark.parametrize("population", NAMED_GRADES)
def test_a_population_delivers_the_grade_that_it_names_and_no_other(population):
    wanted = HEALTHY | NAMED_GRADES[population]
    if wanted["referable_dr"]:
        del wanted["dme_grade"]
    for camera, (width, height) in CAMERAS.items():
        size = {"camera.width_px": width, "camera.height_px": height}
        grades = phantoms(1, seed=population + camera, population=population, camera=camera, overrides=size)[
            0
        ].truth.grades
        # A photograph of the disc may lack the fovea, and one of the macula may cut the disc.
        assert set(wanted) - set(grades) <= (
            {"dme_grade", "amd_grade"} if camera == "chase" else {"glaucoma"}
        )
        assert all(grades.get(column, level) == level for column, level in wanted.items()), (camera, grades)


def test_severe_eyes_have_over_twenty_haemorrhages_in_each_quadrant():
    without = {"lesions.irma": 0, "lesions.beaded_veins": 0}
    severe = phantoms(4, seed="four", population="diabetic-severe", camera="drive", overrides=without)
    assert [sample.truth.grades["dr_grade"] for sample in severe] == [3] * 4


# Beside lesions, what each disease may change.
SIGNS = {
    "diabetic": {"vessels.vein_scale", "vessels.tortuosity_scale"},
    "amd": set(),
    "glaucoma": {"retina.fibres", *(key for key in PARAMETERS if key.startswith("disc."))},
    "hypertensive": {key for key in PARAMETERS if key.startswith("vessels.")},
    "myopic": {"eye.disc_fovea_mm", "retina.tessellation", "retina.macula"}
    | {key for key in PARAMETERS if key.startswith(("disc.", "vessels."))},
}


@pytest.mark.parametrize("population", [name for name in populations() if name.split("-")[0] in SIGNS])
def test_a_disease_changes_only_its_own_signs(population):
    healthy = resolve("healthy", "idrid", None)[0].settings
    for component in resolve(population, "idrid", None):
        changed = {key for key, setting in component.settings.items() if setting != healthy.get(key)}
        assert {key for key in changed if not key.startswith("lesions.")} <= SIGNS[population.split("-")[0]]


@pytest.mark.parametrize("population", ["diabetic-severe", "amd-wet"])
def test_away_from_its_signs_a_diseased_eye_is_the_healthy_one(population):
    same = {"vessels.vein_scale": 1, "vessels.tortuosity_scale": 1}
    healthy, sick = (
        phantoms(1, seed=3, population=name, camera="drive", overrides=same)[0]
        for name in ("healthy", population)
    )
    assert np.mean(healthy.image[sick.truth.fov] == sick.image[sick.truth.fov]) > 0.5


def test_hypertension_closes_the_forks_and_nicks_the_veins():
    angle = ratio("hypertensive", lambda sample: sample.truth.bifurcations[:, 2].mean())
    assert angle == pytest.approx(74 / 84, abs=0.03)
    assert mean("hypertensive", lambda sample: kinds(sample)["arteriovenous_nicking"]) > 1


def test_glaucoma_enlarges_the_cup():
    assert mean("glaucoma", measured("vertical_cdr")) == pytest.approx(0.76, abs=0.05)
    assert mean("healthy", measured("vertical_cdr")) < 0.55


def test_myopia_moves_the_fovea_and_bares_a_crescent():
    assert mean("myopic", disc_fovea_mm) - mean("healthy", disc_fovea_mm) == pytest.approx(3 * 0.2, abs=0.06)
    assert all(kinds(sample)["peripapillary_atrophy"] == 1 for sample in eyes("myopic"))


def test_tortuous_vessels_are_longer_than_their_chords():
    assert ratio("tortuous", lambda sample: sample.truth.measurements["tortuosity"] - 1) > 2


def test_amd_has_soft_drusen_in_the_macula():
    for sample in eyes("amd"):
        soft = np.array([(one.x, one.y) for one in sample.truth.lesion_records if one.form == "soft"])
        from_fovea_mm = np.hypot(*(soft - sample.truth.landmarks.fovea).T) * sample.um_per_px / 1000
        assert len(soft) > 3 and np.median(from_fovea_mm) < 2.5


def test_pigment_changes_the_retina_but_hardly_the_disc():
    assert ratio("dark-fundus", brightness) < 0.85 < 1.07 < ratio("light-fundus", brightness)
    assert ratio("dark-fundus", lambda sample: sample.image[sample.truth.cup].mean()) > 0.95


def test_lesions_grow_with_severity():
    assert not any(map(kinds, eyes("healthy")))
    assert all(set(kinds(sample)) <= {"microaneurysm"} for sample in eyes("diabetic-mild"))
    totals = [
        mean(f"diabetic-{severity}", lambda sample: kinds(sample).total())
        for severity in ("mild", "moderate", "severe")
    ]
    assert 0 < totals[0] < totals[1] / 2 < totals[2] / 4
    assert all(kinds(sample)["laser_scar"] > 30 for sample in eyes("diabetic-treated"))


def test_screening_mixes_eyes_framing_and_poor_photographs():
    samples = list(phantoms(40, seed="shifts", population="screening", camera="64x64"))
    assert len({sample.population for sample in samples}) > 6
    poor = [
        drawn["optics.defocus_um"] > 40 or drawn["optics.haze"] > 0.3 or drawn["optics.exposure_stops"] < -1.2
        for drawn in (sample.parameters for sample in samples)
    ]
    assert 0.08 < np.mean(poor) < 0.45
    off_centre_mm = [np.hypot(*(s.truth.landmarks.fovea - 31.5)) * s.um_per_px / 1000 for s in samples]
    assert min(off_centre_mm) < 0.4 and max(off_centre_mm) > 2


OPTICAL = [key for key in PARAMETERS if key.startswith("optics.")]
OPTICAL += ["camera.noise", "camera.jpeg_quality", "camera.red_gain", "camera.saturation", "lesions.contrast"]


@cache
def diseased(key=None):
    overrides = {"lesions.nicked_crossings": 3, "lesions.atrophy_mm": 0.4, "optics.blur_um": 30}
    if key:
        overrides[key] = 0.3 * PARAMETERS[key].low + 0.7 * PARAMETERS[key].high
    return phantoms(1, seed=2, population="diabetic-severe", camera="260x240", overrides=overrides)[0]


@pytest.mark.parametrize("key", OPTICAL)
def test_an_optical_factor_changes_the_picture_and_no_label(key):
    plain, changed = diseased(), diseased(key)
    assert (plain.image != changed.image).any()
    for name, label in vars(plain.truth).items():
        if name == "grades":  # quality is that of the picture
            assert label | {"quality": 0} == changed.truth.grades | {"quality": 0}
            continue
        other = getattr(changed.truth, name)
        if name in ("graph", "landmarks"):
            label, other = vars(label), vars(other)
        np.testing.assert_equal(other, label, err_msg=name)
