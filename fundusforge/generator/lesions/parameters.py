"""The parameters of lesions. Counts are for the whole eye, so a narrow field shows fewer."""

from fundusforge.generator.recipes.distributions import Parameter


def _count(most: int, meaning: str) -> Parameter:
    return Parameter(0.0, "count", 0, most, meaning)


LESION_PARAMETERS = {
    "lesions.microaneurysms": _count(500, "Microaneurysms"),
    "lesions.dot_haemorrhages": _count(300, "Dot and blot haemorrhages"),
    "lesions.flame_haemorrhages": _count(100, "Flame haemorrhages, along the nerve fibres"),
    "lesions.large_haemorrhages": _count(10, "Haemorrhages of the fovea's size and darkness"),
    "lesions.hard_exudates": _count(1500, "Hard exudates, in clusters and rings"),
    "lesions.exudate_plaques": _count(10, "Confluent hard exudates, as bright as the disc"),
    "lesions.soft_exudates": _count(40, "Soft exudates (cotton-wool spots)"),
    "lesions.hard_drusen": _count(1000, "Small, sharp drusen"),
    "lesions.soft_drusen": _count(300, "Large, soft drusen in the macula"),
    "lesions.laser_scars": _count(1500, "Scars of panretinal laser, outside the macula"),
    "lesions.laser_pigment": Parameter({"uniform": [0, 0.8]}, "", 0, 1, "Dark pigment in those scars"),
    "lesions.size_scale": Parameter(1.0, "x", 0.3, 3, "Diameters of all the lesions above"),
    "lesions.contrast": Parameter({"lognormal": [1, 0.12]}, "x", 0, 3, "Contrast of all the lesions above"),
    "lesions.atrophy_mm": Parameter(0.0, "mm", 0, 2, "Greatest width of the peripapillary atrophy"),
    "lesions.atrophy_deg": Parameter({"uniform": [150, 360]}, "deg", 60, 720, "Its arc; over 360 is a ring"),
    "lesions.nicked_crossings": _count(40, "Crossings where the artery nicks the vein, if there are so many"),
    "lesions.nicking_depth": Parameter(
        {"uniform": [0.4, 0.7]}, "", 0.1, 0.9, "Share of its calibre lost there"
    ),
}
