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
)

# The columns of grades.csv, and how many levels each has, counted from 0.
GRADE_LEVELS = {"dr_grade": 5, "referable_dr": 2, "dme_grade": 3, "glaucoma": 2, "amd_grade": 4, "quality": 3}
