"""Lesions as whole phantoms show them."""

from functools import cache

import cv2
import numpy as np
import pytest

from fundusforge import phantoms
from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.generator.lesions.forms import forms
from fundusforge.generator.lesions.parameters import LESION_PARAMETERS
from fundusforge.geometry.graph import ARTERY, VEIN

CLEAN = {"camera.noise": 0, "camera.jpeg_quality": 0, "optics.blur_um": 1}
EVERYTHING = dict.fromkeys(forms(), 3) | {"atrophy_mm": 0.4, "nicked_crossings": 4, "beaded_veins": 2}
EVERYTHING |= {"laser_scars": 60}
IN_FRONT = {form.kind for form in forms().values() if form.in_front}


@cache
def eye(camera="640x480", seed=1, turn=0, **lesions):
    overrides = {f"lesions.{name}": value for name, value in lesions.items()}
    overrides |= CLEAN | {"view.rotation_deg": turn}
    return phantoms(1, seed=seed, camera=camera, overrides=overrides)[0]


def in_mm(sample):
    """Each record's place in the frame of the disc and the fovea, and its diameter."""
    disc, fovea = sample.truth.landmarks.points[:2] @ (1, 1j)
    records, mm = sample.truth.lesion_records, sample.um_per_px / 1000
    places = np.array([complex(one.x, one.y) for one in records]) - disc
    diameters = 2 * np.sqrt([one.area_px / np.pi for one in records])
    return mm * places * np.exp(-1j * np.angle(fovea - disc)), mm * diameters


def test_a_healthy_eye_has_an_empty_mask_of_every_kind():
    truth = eye().truth
    assert tuple(truth.lesions) == LESION_KINDS and not truth.lesion_records
    assert all(mask.shape == truth.fov.shape and not mask.any() for mask in truth.lesions.values())


@pytest.mark.parametrize("seed", [1, 2])
def test_records_account_for_every_pixel_of_the_masks(seed):
    truth = eye(seed=seed, **EVERYTHING).truth
    for kind, mask in truth.lesions.items():
        areas, xs, ys = np.array([(r.area_px, r.x, r.y) for r in truth.lesion_records if r.kind == kind]).T
        rows, columns = np.nonzero(mask)
        assert (areas.sum(), areas @ xs, areas @ ys) == pytest.approx((len(rows), columns.sum(), rows.sum()))
        assert not (mask & ~truth.fov).any()
        assert kind in IN_FRONT or not (mask & truth.disc).any()
    assert {"dot", "flame"} < {one.form for one in truth.lesion_records if one.kind == "haemorrhage"}


@pytest.mark.parametrize("name", forms())
def test_the_picture_changes_where_the_mask_is(name):
    form, count = forms()[name], {"atrophy_mm": 1, "laser_scars": 40}.get(name, 3)
    plain, sick = eye(), eye(**{name: count, "laser_pigment": 0, "size_scale": 2})
    mask = sick.truth.lesions[form.kind]
    change = (sick.image[..., 1].astype(int) - plain.image[..., 1]) * np.sign(form.look.contrast)
    assert np.median(change[mask]) >= 3
    assert change[mask].sum() > 0.6 * change.sum()
    away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) * sick.um_per_px
    inside_rim = cv2.erode(sick.truth.fov.view(np.uint8), np.ones((61, 61), np.uint8)) > 0
    assert not change[(away > 3000) & inside_rim].any()
    np.testing.assert_array_equal(sick.truth.coverage, plain.truth.coverage)


def test_every_camera_sees_the_same_lesions():
    lesions = {"medium_drusen": 20, "soft_exudates": 3, "exudate_plaques": 1, "geographic_atrophy": 1}
    fine, coarse = eye("900x900", **lesions), eye("400x400", turn=50, **lesions)
    (places, diameters), (other_places, other_diameters) = in_mm(fine), in_mm(coarse)
    assert [one.kind for one in fine.truth.lesion_records] == [
        one.kind for one in coarse.truth.lesion_records
    ]
    assert np.abs(places - other_places).max() < coarse.um_per_px / 1000
    assert np.median(np.abs(diameters - other_diameters)) < 0.5 * coarse.um_per_px / 1000


def test_a_higher_count_keeps_the_earlier_lesions_and_the_other_kinds():
    few, many = (eye(hard_exudates=count, microaneurysms=20).truth for count in (30, 90))
    assert set(few.lesion_records) < set(many.lesion_records)


def test_lesions_can_pass_for_the_disc_and_the_fovea():
    for seed in range(3):
        plain, sick = eye(seed=seed), eye(seed=seed, exudate_plaques=1, large_haemorrhages=3)
        green = cv2.GaussianBlur(sick.image[..., 1].astype(np.float32), (0, 0), 3)
        x, y = np.rint(plain.truth.landmarks.fovea).astype(int)
        assert green[sick.truth.lesions["hard_exudate"]].max() > plain.image[..., 1][plain.truth.disc].mean()
        assert green[sick.truth.lesions["haemorrhage"]].min() < 1.1 * plain.image[y, x, 1]


def test_atrophy_hugs_the_temporal_side_of_the_disc():
    sick = eye(atrophy_mm=0.6, atrophy_deg=200)
    mask, (place,) = sick.truth.lesions["peripapillary_atrophy"], in_mm(sick)[0]
    width_px = cv2.distanceTransform((~sick.truth.disc).view(np.uint8), cv2.DIST_L2, 5)[mask]
    assert width_px.min() == 1 and width_px.max() * sick.um_per_px == pytest.approx(600, rel=0.3)
    assert place.real > abs(place.imag)


def test_atrophy_is_pale_in_most_eyes():
    def paler(seed):
        plain, sick = eye("320x240", seed), eye("320x240", seed, atrophy_mm=0.6, atrophy_deg=200)
        mask = sick.truth.lesions["peripapillary_atrophy"]
        return np.median(sick.image[mask, 1]) > np.median(plain.image[mask, 1])

    assert sum(map(paler, range(6))) >= 5


def test_nicking_narrows_the_vein_at_crossings_in_every_label():
    plain, sick = eye("900x900").truth, eye("900x900", nicked_crossings=3, nicking_depth=0.6).truth
    mask, kept = sick.lesions["arteriovenous_nicking"], sick.graph.widths / plain.graph.widths
    narrowed = kept < 1
    assert kept.min() == pytest.approx(0.4, abs=0.01) and kept.max() == 1
    assert set(sick.graph.kinds[sick.graph.point_segments()[narrowed]]) == {VEIN}
    lost = plain.artery_vein != sick.artery_vein
    assert lost.any() and not (lost & (cv2.dilate(mask.view(np.uint8), np.ones((5, 5), np.uint8)) == 0)).any()
    assert sick.coverage[mask].sum() < plain.coverage[mask].sum()
    np.testing.assert_array_equal(sick.artery_vein & ARTERY, plain.artery_vein & ARTERY)
    np.testing.assert_array_equal(sick.bifurcations, plain.bifurcations)
    whole = [nick for nick in sick.lesion_records if np.hypot(nick.x - 450, nick.y - 450) < 410]
    assert whole
    for nick in whole:
        assert np.hypot(*(sick.crossings - (nick.x, nick.y)).T).min() < 2  # a bent vein moves its centroid


def test_beading_swells_and_pinches_the_main_veins_and_spares_their_forks():
    plain, sick = eye().truth, eye(beaded_veins=2).truth
    kept, mask = sick.graph.widths / plain.graph.widths, sick.lesions["venous_beading"]
    assert kept.min() < 0.85 and kept.max() > 1.15
    assert set(sick.graph.kinds[sick.graph.point_segments()[kept != 1]]) == {VEIN}
    assert (kept[sick.graph.offsets[:-1]] == 1).all()
    assert (mask & sick.vessels).sum() > 0.8 * mask.sum()


def test_new_vessels_are_labelled_apart_from_the_trees():
    plain, sick = eye().truth, eye(new_vessels=1, disc_new_vessels=1).truth
    tufts = sick.lesions["new_vessels"]
    np.testing.assert_array_equal(sick.artery_vein, plain.artery_vein)
    assert {one.form for one in sick.lesion_records} == {"disc", "elsewhere"}
    assert (tufts & sick.disc).any() and 0 < (tufts & sick.vessels).sum() < 0.5 * tufts.sum()


def test_no_contrast_leaves_the_picture_alone():
    hidden = eye(**EVERYTHING | {"contrast": 0, "nicked_crossings": 0, "beaded_veins": 0})
    np.testing.assert_array_equal(hidden.image, eye().image)


@pytest.mark.parametrize("end", ["low", "high"])
def test_every_parameter_can_be_at_its_limit(end):
    limits = {key: getattr(parameter, end) for key, parameter in LESION_PARAMETERS.items()}
    least = {f"lesions.{name}": count for name, count in EVERYTHING.items()} | {"lesions.contrast": 1}
    overrides = limits | (least if end == "low" else {"lesions.size_scale": 1})
    truth = phantoms(1, seed=0, camera="96x64", overrides=overrides)[0].truth
    assert truth.grades["dr_grade"] == 4
    assert sum(one.area_px for one in truth.lesion_records) == sum(
        mask.sum() for mask in truth.lesions.values()
    )
