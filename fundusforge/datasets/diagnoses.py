"""The kinds of lesion that have masks, and the grades that a whole photograph can have."""

LESION_KINDS = (
    "microaneurysm",
    "haemorrhage",
    "hard_exudate",
    "soft_exudate",
    "drusen",
    "laser_scar",
    "peripapillary_atrophy",
    "arteriovenous_nicking",
    "venous_beading",
    "irma",
    "new_vessels",
    "preretinal_haemorrhage",
    "pigment_change",
    "geographic_atrophy",
    "subretinal_haemorrhage",
    "fibrous_scar",
    "patchy_atrophy",
    "fibre_defect",
    "disc_haemorrhage",
)

# The columns of grades.csv, and how many levels each has, counted from 0.
GRADE_LEVELS = {"dr_grade": 5, "referable_dr": 2, "dme_grade": 3, "glaucoma": 2, "amd_grade": 4, "quality": 3}
