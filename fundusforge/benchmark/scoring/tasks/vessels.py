"""Vessel segmentation, and arteries against veins."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from fundusforge.benchmark.scoring.metrics.pixels import Confusion, Ranking, at_threshold, confusion, ranking
from fundusforge.benchmark.scoring.metrics.shapes import (
    cl_dice,
    half_widths,
    pixel_points,
    surface_distances,
)
from fundusforge.benchmark.scoring.tasks.base import (
    LABELS,
    MASK_KEY,
    Case,
    Marks,
    Metric,
    Outcome,
    Tallies,
    Task,
    failure_of,
)
from fundusforge.benchmark.scoring.tasks.masks import mask_hints, pooled_ranking, ranking_tally
from fundusforge.datasets.types import Prediction
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN

WIDTH_EDGES_PX = (2, 4, 8, 16)
DISC_REGION_R, MACULA_REGION_R = 2.0, 3.0  # in disc radii; the macula is about 5.5 mm across
PERIPHERY_FROM = 0.8  # of the field's radius
_REGIONS = {"disc": "Disc", "macula": "Macula", "periphery": "Periphery", "elsewhere": "Elsewhere"}
_WIDTHS = {
    f"width_under_{WIDTH_EDGES_PX[0]}px": f"under {WIDTH_EDGES_PX[0]} px",
    **{f"width_{low}_to_{high}px": f"{low} to {high} px" for low, high in pairwise(WIDTH_EDGES_PX)},
    f"width_from_{WIDTH_EDGES_PX[-1]}px": f"{WIDTH_EDGES_PX[-1]} px and more",
}
_COUNTED = {
    "dice": "Dice",
    "iou": "IoU",
    "mcc": "MCC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}
_FURTHER = "Further metrics"
_PIXEL_METRICS = (
    *(Metric(f"vessels_{name}", label) for name, label in _COUNTED.items()),
    Metric("vessels_fpr", "FPR", "lower", 4),
    Metric("vessels_roc_auc", "ROC AUC"),
    Metric("vessels_pr_auc", "PR AUC"),
    Metric("vessels_precision", "Precision", table=_FURTHER),
    Metric("vessels_accuracy", "Accuracy", table=_FURTHER),
)
BY_LABELS = {
    "dice": "Dice",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "roc_auc": "ROC AUC",
}  # the metrics that are given against both kinds of label
_BY_WIDTH = "Share of the true centreline found, by true width"
_BY_REGION = "Share of the true vessel pixels found, by region"


@dataclass(frozen=True)
class _TrueVessels:
    """The true mask and its skeleton; each skeleton pixel's class of width, and each mask pixel's region."""

    mask: np.ndarray
    skeleton: np.ndarray
    width_classes: np.ndarray
    regions: np.ndarray


class Vessels(Task):
    """A vessel mask or probability map."""

    part = "vessels"
    title = "Vessels"
    names = ("vessels",)
    picture_key = MASK_KEY
    method = "Pixels inside the field of view are scored. Areas under curves use every threshold."
    metrics = (
        *_PIXEL_METRICS,
        Metric("vessels_cldice", "clDice", table=_FURTHER),
        Metric("vessels_surface_distance_px", "Mean surface distance, px", "lower", 2, _FURTHER),
        Metric("vessels_hausdorff95_px", "95% Hausdorff distance, px", "lower", 1, _FURTHER),
        *(Metric(f"vessels_recall_{name}", label, table=_BY_WIDTH) for name, label in _WIDTHS.items()),
        *(Metric(f"vessels_recall_{name}", label, table=_BY_REGION) for name, label in _REGIONS.items()),
        *(
            Metric(f"vessels_{name}_{labels}", f"{label}, {labels} labels", table=None)
            for labels in LABELS
            for name, label in BY_LABELS.items()
        ),
    )
    pooled_metrics = (*_PIXEL_METRICS, Metric("vessels_dice_upper_bound", "Dice, tuned here (upper bound)"))

    def has_truth(self, case: Case) -> bool:
        return case.truth.vessels is not None and bool(case.fov.any())

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        if self.part not in case.shared:
            case.shared[self.part] = _true_vessels(case)
        true: _TrueVessels = case.shared[self.part]
        field = case.counted(self.part)
        probability, failure = case.probability(prediction.vessels, self.part, field)
        mask = at_threshold(probability, case.threshold) & field
        counts, ranks = confusion(true.mask, mask, field), ranking(true.mask, probability, field)
        mean_distance, hausdorff = surface_distances(true.mask, mask)
        values = {
            **_pixel_values(counts, ranks),
            "vessels_cldice": cl_dice(true.mask, true.skeleton, mask, _thin(mask)),
            "vessels_surface_distance_px": mean_distance,
            "vessels_hausdorff95_px": hausdorff,
            **_recalls(list(_WIDTHS), true.width_classes, mask[true.skeleton]),
            **_recalls(list(_REGIONS), true.regions, mask[true.mask]),
        }
        for labels, drawn in case.vessel_labels.items():
            own = values
            if drawn is not case.truth.vessels:
                own = _pixel_values(confusion(drawn, mask, field), ranking(drawn, probability, field))
            values |= {f"vessels_{name}_{labels}": own[f"vessels_{name}"] for name in BY_LABELS}
        return Outcome(
            values,
            {"confusion": counts, "ranking": ranking_tally(ranks, true.mask, probability, field)},
            failure_of(failure, bool(true.mask.any()), bool(mask.any())),
            mask_hints(self.title, counts, probability),
        )

    def pooled(self, tallies: Tallies) -> dict[str, float]:
        ranks = pooled_ranking(tallies)
        upper_bound = max(ranks.best_dice, tallies["confusion"].dice)
        return {**_pixel_values(tallies["confusion"], ranks), "vessels_dice_upper_bound": upper_bound}

    def marks(self, case: Case, prediction: Prediction) -> Marks:
        probability = case.probability(prediction.vessels, self.part, case.counted(self.part))[0]
        return Marks(case.truth.vessels & case.fov, at_threshold(probability, case.threshold) & case.fov)


class ArteryVein(Task):
    """Each vessel pixel's class."""

    part = "artery_vein"
    title = "Arteries and veins"
    names = ("artery_vein",)
    picture_key = "White is right, blue is not detected and orange is of the wrong class."
    method = (
        "True artery and vein pixels are scored, and true crossings left out. On all of them, a pixel that "
        "is not called artery or vein is wrong; on the detected ones it is left out."
    )
    metrics = pooled_metrics = (
        Metric("artery_vein_accuracy", "Accuracy, all true vessels"),
        Metric("artery_vein_artery_sensitivity", "Arteries right"),
        Metric("artery_vein_vein_sensitivity", "Veins right"),
        Metric("artery_vein_detected_share", "Share detected"),
        Metric("artery_vein_detected_accuracy", "Accuracy, detected vessels"),
        Metric("artery_vein_detected_balanced_accuracy", "Balanced accuracy, detected"),
        Metric("artery_vein_artery_dice", "Artery Dice"),
        Metric("artery_vein_vein_dice", "Vein Dice"),
    )

    def has_truth(self, case: Case) -> bool:
        return case.truth.artery_vein is not None

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        labels, failure = case.probability(prediction.artery_vein, self.part)
        true = np.asarray(case.truth.artery_vein)
        chosen = ((true | labels) > 0) & case.fov
        table = np.bincount(4 * true[chosen] + labels[chosen], minlength=16).reshape(4, 4)
        values = self.pooled({"table": table})
        swapped = table[ARTERY, VEIN] + table[VEIN, ARTERY] > 3 * (table[ARTERY, ARTERY] + table[VEIN, VEIN])
        hints = (
            (f"{self.title}: the classes look swapped; arteries are red and veins blue",) if swapped else ()
        )
        failure = failure_of(failure, bool(table[1:].any()), bool(table[:, 1:].any()))
        return Outcome(values, {"table": table}, failure, hints)

    def pooled(self, tallies: Tallies) -> dict[str, float]:
        table = tallies["table"][:CROSSING]  # [true, predicted]
        kinds = [ARTERY, VEIN]
        right, true, detected = (
            table[kinds, kinds],
            table[kinds].sum(axis=1),
            table[kinds][:, kinds].sum(axis=1),
        )
        flawless = right.sum() == table.sum()

        def share(part: int, whole: int) -> float:
            return float(part / whole if whole else flawless)

        values = (
            share(right.sum(), true.sum()),
            *map(share, right, true),
            share(detected.sum(), true.sum()),
            share(right.sum(), detected.sum()),
            sum(map(share, right, detected)) / 2,
            *map(share, 2 * right, true + table[:, kinds].sum(axis=0)),
        )
        return {metric.name: value for metric, value in zip(self.metrics, values, strict=True)}

    def marks(self, case: Case, prediction: Prediction) -> Marks:
        labels, true = case.probability(prediction.artery_vein, self.part)[0], case.truth.artery_vein
        scored = ((true == ARTERY) | (true == VEIN)) & case.fov
        wrong = scored & (labels != true) & (labels > 0)
        return Marks(scored & ~wrong, scored & (labels > 0))


def _thin(mask: np.ndarray) -> np.ndarray:
    from fundusforge.geometry.thinning import thin  # It loads numba, which no other task needs.

    return thin(mask)


def _pixel_values(counts: Confusion, ranks: Ranking) -> dict[str, float]:
    counted = {
        f"vessels_{name}": getattr(counts, name) for name in (*_COUNTED, "fpr", "precision", "accuracy")
    }
    return {**counted, "vessels_roc_auc": ranks.roc_auc, "vessels_pr_auc": ranks.pr_auc}


def _recalls(names: list[str], classes: np.ndarray, found: np.ndarray) -> dict[str, float]:
    totals, hits = (np.bincount(chosen, minlength=len(names)) for chosen in (classes, classes[found]))
    return {f"vessels_recall_{name}": hits[i] / totals[i] for i, name in enumerate(names) if totals[i]}


def _true_vessels(case: Case) -> _TrueVessels:
    mask, graph = case.truth.vessels & case.fov, case.truth.graph
    skeleton = _thin(mask)
    if graph is not None and len(graph):
        widths = graph.widths[KDTree(graph.points, balanced_tree=False).query(pixel_points(skeleton))[1]]
    else:
        widths = 2 * half_widths(mask, skeleton) - 1
    return _TrueVessels(
        mask, skeleton, np.digitize(widths, WIDTH_EDGES_PX), _regions(case, pixel_points(mask))
    )


def _regions(case: Case, points: np.ndarray) -> np.ndarray:
    """(N,) each point's place in _REGIONS. An unknown disc or fovea has no region."""

    def within(centre: np.ndarray, radius: float) -> np.ndarray:
        return (points[:, 0] - centre[0]) ** 2 + (points[:, 1] - centre[1]) ** 2 <= radius**2

    inside = [
        within(case.landmarks.disc, DISC_REGION_R * case.disc_radius_px),
        within(case.landmarks.fovea, MACULA_REGION_R * case.disc_radius_px),
        ~within(case.circle.centre, PERIPHERY_FROM * case.circle.diameter_px / 2),
    ]
    return np.select(inside, [0, 1, 2], default=3)
