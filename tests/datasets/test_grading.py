"""The rules at their limits, and a second, plain implementation of docs/grades.md on an exported folder."""

import csv
from collections import Counter, defaultdict
from statistics import mean

import numpy as np
import pytest
from PIL import Image
from skimage.measure import label, regionprops

from fundusforge import Truth, export, phantoms
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.grading import amd_grade, apply_rules, diabetic_grade, glaucoma_grade, oedema_grade

CENTRE = 100 + 100j


def marks(*places, size=1):
    mask = np.zeros((200, 240), bool)
    for place in places:
        x, y = int((CENTRE + place).real), int((CENTRE + place).imag)
        mask[y : y + size, x : x + size] = True
    return mask


def quadrants(*counts):
    corners = (1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j)
    return marks(
        *(3 * (n + 1) * corner for corner, count in zip(corners, counts, strict=False) for n in range(count))
    )


@pytest.mark.parametrize(
    ("lesions", "level"),
    [
        ({}, 0),
        ({"haemorrhage": marks(), "drusen": marks(5), "laser_scar": marks(9)}, 0),
        ({"microaneurysm": quadrants(30, 30, 30, 30)}, 1),
        ({"soft_exudate": marks(5)}, 2),
        ({"haemorrhage": quadrants(30, 30, 30, 20)}, 2),
        ({"haemorrhage": quadrants(21, 21, 21, 21)}, 3),
        ({"venous_beading": quadrants(3)}, 2),
        ({"venous_beading": quadrants(1, 1)}, 3),
        ({"irma": marks(5)}, 3),
        ({"irma": marks(5), "new_vessels": marks(9)}, 4),
        ({"preretinal_haemorrhage": marks(9)}, 4),
    ],
)
def test_the_international_scale(lesions, level):
    grade = diabetic_grade(lesions, CENTRE)
    assert grade.level == level and grade.reasons


def test_oedema_turns_on_one_disc_diameter():
    assert [oedema_grade({"hard_exudate": marks(*at)}, CENTRE, 50).level for at in ([], [51], [90, 50j])] == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("lesions", "level"),
    [
        ({"drusen": marks(0, size=6), "pigment_change": marks(20)}, 0),
        ({"drusen": marks(0, size=7)}, 1),
        ({"drusen": marks(0, size=11), "pigment_change": marks(61)}, 1),
        ({"drusen": marks(0, size=12)}, 2),
        ({"drusen": marks(0, size=7), "pigment_change": marks(60)}, 2),
        ({"drusen": marks(70, size=12), "geographic_atrophy": marks(61)}, 0),
        ({"fibrous_scar": marks(60)}, 3),
    ],
)
def test_beckmans_stages(lesions, level):
    assert amd_grade(lesions, CENTRE, disc_px=30, um_per_px=10).level == level


def test_glaucoma_is_a_large_cup_a_thin_rim_or_a_sign():
    disc = marks(-50 - 50j, size=100)
    cups = [
        marks(),
        marks(-35 - 35j, size=69),
        marks(-35 - 35j, size=70),
        marks(-20 - 39j, size=40),
        marks(-20 - 40j, size=40),
    ]
    assert [glaucoma_grade({}, disc, cup).level for cup in cups] == [0, 0, 1, 0, 1]
    assert glaucoma_grade({"fibre_defect": marks(70)}, disc, cups[1]).level == 1


def test_what_cannot_be_judged_is_left_out():
    grades = apply_rules(np.zeros((200, 240, 3), np.uint8), Truth(lesions={"haemorrhage": marks(5)}), None)
    assert {column: grade.level for column, grade in grades.items()} == {"dr_grade": 2, "referable_dr": 1}


@pytest.mark.parametrize(
    ("fault", "levels"),
    [("optics.defocus_um", (0, 150)), ("optics.haze", (0, 0.9)), ("view.shift_x_mm", (0, 4))],
)
def test_quality_falls_with_what_hides_the_retina(fault, levels):
    good, poor = (phantoms(1, seed=1, camera="drive", overrides={fault: value})[0] for value in levels)
    assert (good.truth.grades["quality"], poor.truth.grades["quality"]) == (0, 1 if "view" in fault else 2)


def test_a_disc_that_the_field_cuts_is_never_taken_for_glaucoma():
    shifts = [
        {"view.centre": 1, "view.shift_x_mm": mm, "camera.field_deg": 33} for mm in np.arange(-1, 1.6, 0.3)
    ]
    eyes = (
        phantoms(1, seed=3, population="myopic", camera="300x300", overrides=shift)[0] for shift in shifts
    )
    assert {eye.truth.grades.get("glaucoma") for eye in eyes} == {0, None}


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {row["image"]: row for row in csv.DictReader(file)}


def plain_grades(folder, name):
    def picture(part):
        return np.asarray(Image.open(folder / part / f"{name}.png"))

    def lesion(kind):
        return picture(f"lesions/{kind}") > 0

    def has(*kinds):
        return any(lesion(kind).any() for kind in kinds)

    def blobs(kind):
        return [(complex(*blob.centroid[::-1]), blob.area) for blob in regionprops(label(lesion(kind)))]

    def per_quadrant(kind):
        return Counter((at.real >= centre.real, at.imag >= centre.imag) for at, _ in blobs(kind))

    def near(kind, discs):
        rows, columns = np.nonzero(lesion(kind))
        return (np.hypot(columns - fovea.real, rows - fovea.imag) <= discs * diameter).any()

    um, row = float(table(folder / "images.csv")[name]["um_per_px"]), table(folder / "landmarks.csv")[name]
    disc, fovea = (
        row[f"{n}_x"] and complex(float(row[f"{n}_x"]), float(row[f"{n}_y"])) for n in ("disc", "fovea")
    )
    diameter, centre = 2 * float(row["disc_radius"]) if disc else 1840 / um, fovea or disc
    four = sum(count > 20 for count in per_quadrant("haemorrhage").values()) == 4
    steps = [
        has("microaneurysm"),
        has("haemorrhage", "hard_exudate", "soft_exudate", "venous_beading"),
        four or len(per_quadrant("venous_beading")) >= 2 or has("irma"),
        has("new_vessels", "preretinal_haemorrhage"),
    ]
    grades = {
        "dr_grade": max(level * met for level, met in enumerate(steps, 1)),
        "referable_dr": any(steps[1:]),
    }
    if fovea:
        grades["dme_grade"] = has("hard_exudate") + int(near("hard_exudate", 1))
        areas = [area for at, area in blobs("drusen") if abs(at - fovea) <= 2 * diameter]
        druse = (np.sqrt(4 * max(areas, default=0) / np.pi) - 0.5) * um
        late = any(near(kind, 2) for kind in ("geographic_atrophy", "subretinal_haemorrhage", "fibrous_scar"))
        grades["amd_grade"] = (
            3 if late else 0 if druse <= 63 else 2 if druse > 125 or near("pigment_change", 2) else 1
        )
    poles = [disc + diameter * complex(x, y) for x in (-0.3, 0.3) for y in (-0.6, 0.6)] if disc else []
    field = np.pad(picture("fov"), 100)
    if poles and all(field[round(at.imag) + 100, round(at.real) + 100] for at in poles):
        grades["glaucoma"] = large_cup(picture("disc"), picture("cup")) or has(
            "fibre_defect", "disc_haemorrhage"
        )
    parts = picture("images")[..., 1].astype(int), picture("vessels"), picture("fov")
    return grades | {"quality": plain_quality(*parts, (disc, fovea), diameter, um)}


def large_cup(disc, cup):
    rows, columns = np.nonzero(disc)
    height, width, middle = np.ptp(rows) + 1, np.ptp(columns) + 1, (columns.min() + columns.max()) / 2
    rims = []
    for column in set(np.nonzero(cup)[1]):
        if abs(column - middle) <= width / 4:
            outer, inner = np.flatnonzero(disc[:, column]), np.flatnonzero(cup[:, column])
            rims += [inner[0] - outer[0], outer[-1] - inner[-1]]
    return (np.ptp(np.nonzero(cup)[0]) + 1) / height >= 0.7 or min(rims) / height <= 0.1


def plain_quality(green, vessels, fov, landmarks, diameter, um):
    def in_field(x, y):
        return 1 <= x < fov.shape[1] and 0 <= y < fov.shape[0] and fov[y, x]

    step, reach, side = (max(round(length / um), 1) for length in (90, 110, 1500))
    cells, seen = defaultdict(list), {}
    for row, column in (step * np.argwhere(vessels[::step, ::step])).tolist():
        for x, y in (
            (column + reach, row),
            (column - reach, row),
            (column, row + reach),
            (column, row - reach),
        ):
            if in_field(x, y) and not vessels[y, x]:
                probe = green[y, x], green[y, x] - green[row, column], abs(green[y, x] - green[y, x - 1])
                cells[side * complex(column // side + 0.5, row // side + 0.5)].append(probe)
    for place, probes in cells.items():
        level, depth, grain = np.mean(probes, axis=0)
        seen[place] = int(depth >= max(1.5, 0.018 * level, 0.6 * grain))
    shares = [mean(seen.values())]
    for at in filter(None, landmarks):
        ends = [at + way * diameter / 2 for way in (1, -1, 1j, -1j)]
        if all(in_field(round(end.real), round(end.imag)) for end in ends):
            shares.append(mean(value for place, value in seen.items() if abs(place - at) <= 1.5 * diameter))
    return max(0 if min(shares) >= 0.65 else 1 if min(shares) >= 0.25 else 2, 3 - len(shares))


EYES = [
    ("healthy", {}),
    ("diabetic-mild", {"optics.defocus_um": 55, "disc.cup_ratio": 0.8}),
    ("diabetic-moderate", {"optics.haze": 0.85, "lesions.beaded_veins": 1}),
    ("diabetic-severe", {"lesions.irma": 0, "lesions.beaded_veins": 0}),
    ("diabetic-proliferative", {"view.centre": 0, "camera.field_deg": 22}),
    ("glaucoma", {"lesions.beaded_veins": 2}),
    ("amd-early", {"lesions.hard_exudates": 1, "view.shift_x_mm": 4}),
    ("amd", {"lesions.hard_exudates": 1}),
    ("amd-wet", {"lesions.exudate_plaques": 10}),
]


def test_every_grade_can_be_derived_again_from_an_exported_folder(tmp_path):
    levels = defaultdict(set)
    for number, (population, overrides) in enumerate(EYES):
        folder = tmp_path / str(number)
        export(
            phantoms(1, seed=number, population=population, camera="drive", overrides=overrides),
            folder,
            workers=1,
        )
        ((name, row),) = table(folder / "grades.csv").items()
        written = {column: float(row[column]) for column in GRADE_LEVELS if row.get(column)}
        assert plain_grades(folder, name) == written, population
        for column, level in written.items():
            levels[column].add(level)
    assert {column: len(found) for column, found in levels.items()} == GRADE_LEVELS
