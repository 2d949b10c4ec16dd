"""The figures of the detector and the networks. The arguments choose among these sections:

[speed] [phantoms] [measurements] [real] [lesions] [grades] [calibration] [confidence] [training]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from unit import DATA, PHOTOGRAPH, in_f, seconds, unit

import fundusforge
from fundusforge import Dataset, Prediction, Sample
from fundusforge.benchmark.curriculum import network_phantoms
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.formats.records import centre_landmarks
from fundusforge.detector.grading import LEAST_EVIDENCE, cup_margin, lesion_evidence, referral_margin
from fundusforge.detector.networks.masks import Segmentation
from fundusforge.detector.networks.specification import LAYOUT, LESION_KINDS, LESIONS, VESSELS
from fundusforge.detector.reading import read_fundus
from fundusforge.parallel import ordered_map

SEED = "detection benchmark"
LANDMARKS = [f"{part}_{figure}" for part in ("disc", "fovea", "arch") for figure in ("found", "error_540px")]
CENTRES = [f"{part}_{figure}" for part in ("disc", "fovea") for figure in ("within_r", "error_px")]
MEASUREMENTS = (
    "crae_um",
    "crve_um",
    "avr",
    "tortuosity",
    "curvature_per_mm",
    "vessel_density",
    "fractal_dimension",
    "vertical_cdr",
)

MASKS = ["vessels_dice", "artery_vein_detected_accuracy", "disc_dice", "cup_dice", "cup_cdr_error"]

Algorithm = Callable[[Sample], Prediction]


def detector(system: str) -> Algorithm:
    def predict(sample: Sample) -> Prediction:
        try:
            return Prediction(landmarks=fundusforge.detect(sample.image, system=system))
        except fundusforge.InputError:
            return Prediction(landmarks=centre_landmarks())

    return predict


def mean_shape(sample: Sample) -> Prediction:
    return Prediction(landmarks=fundusforge.mean_shape(sample.image, sample.truth.landmarks.eye))


def report(title: str, dataset: Dataset, algorithms: dict[str, Algorithm], columns: Sequence[str]) -> None:
    """Print the mean, and in brackets the median, of each column that the dataset can score."""

    def scores(index: int) -> list[dict[str, float]]:
        sample = dataset[index]
        return [fundusforge.score_prediction(sample, predict(sample)) for predict in algorithms.values()]

    for name, rows in zip(
        algorithms, zip(*ordered_map(scores, range(len(dataset))), strict=True), strict=True
    ):
        values = {column: [row[column] for row in rows if column in row] for column in columns}
        figures = [f"{key} {np.mean(v):.3f} ({np.median(v):.3f})" for key, v in values.items() if v]
        print(f"{title} ({len(dataset)}), {name}:", *figures, sep="\n    ", flush=True)


def phantoms() -> None:
    eyes = fundusforge.phantoms(100, seed=SEED, population="screening", profile="drive")
    algorithms = {"networks": detector("networks"), "mean shape": mean_shape}
    report("Screening", eyes, algorithms, [*LANDMARKS, "laterality_correct"])


def measurements() -> None:
    eyes = fundusforge.phantoms(40, seed=SEED, population="screening", overrides={"view.centre": 0.4})

    def compared(index: int) -> list[tuple[float, float]]:
        sample = eyes[index]
        measured = fundusforge.measure(sample.image, sample.um_per_px)
        return [(measured[key], sample.truth.measurements[key]) for key in MEASUREMENTS]

    pairs = np.array(list(ordered_map(compared, range(len(eyes)))))
    pairs = pairs[np.isfinite(pairs).all(axis=(1, 2))]
    print(f"{len(pairs)} of {len(eyes)} had no value withheld:")
    for key, (measured, true) in zip(MEASUREMENTS, pairs.transpose(1, 2, 0), strict=True):
        errors, r = measured - true, np.corrcoef(measured, true)[0, 1]
        print(
            f"    {key}: true {true.mean():.3f}, bias {errors.mean():.3f}, SD {errors.std():.3f}, r {r:.2f}"
        )


def real() -> None:
    for folder in ("HRF", "IDRiD/localisation", "CHASE_DB1"):
        eyes = fundusforge.open_dataset(DATA / folder)
        report(folder, eyes, {"networks": detector("networks")}, [*CENTRES, "laterality_correct"])
    for title, folder, match in (
        ("DRIVE", "DRIVE", None),
        ("CHASE_DB1", "CHASE_DB1", None),
        ("FIVES", "FIVES", None),
        ("Healthy HRF", "HRF", "*_h"),
        ("Diseased HRF", "HRF", ["*_dr", "*_g"]),
        ("Drishti-GS", "Drishti-GS", None),
        ("PALM, pathological", "PALM", "P*"),
    ):
        report(
            title,
            fundusforge.open_dataset(DATA / folder, match),
            {"networks": fundusforge.segment_all},
            MASKS,
        )


def lesions() -> None:
    """Average precision over the pooled pixels of IDRiD's photographs with lesion masks."""
    eyes, kinds = fundusforge.open_dataset(DATA / "IDRiD/lesions"), LESION_KINDS[:4]

    def counts(index: int) -> list[list[np.ndarray]]:
        sample = eyes[index]
        found, true = fundusforge.segment_all(sample, lesions=True).lesions, sample.truth.lesions
        parts = [(found[kind][found[kind] > 0], found[kind][true.get(kind, [])]) for kind in kinds]
        return [[np.bincount(levels.ravel(), minlength=256) for levels in pair] for pair in parts]

    pooled = np.sum(list(ordered_map(counts, range(len(eyes)))), axis=0)[..., ::-1].cumsum(axis=-1)
    for kind, (called, hit) in zip(kinds, pooled, strict=True):
        gained = np.diff(hit, prepend=0) / hit[-1]  # What has a probability of 0 counts as never found.
        print(f"{kind}: {(gained * hit / np.maximum(called, 1))[:-1].sum():.3f}")


def grades() -> None:
    for title, eyes in (
        ("IDRiD", fundusforge.open_dataset(DATA / "IDRiD/localisation")),
        ("Drishti-GS", fundusforge.open_dataset(DATA / "Drishti-GS")),
    ):
        found, true = fundusforge.grade_images(eyes).to_dataframe(), eyes.to_dataframe().set_index("image")
        if "dr_grade" in true:
            true["referable_dr"] = (true["dr_grade"] >= 2).astype(int)
        for column in [column for column in GRADE_LEVELS if column in true and true[column].notna().any()]:
            given = found[column].notna()
            levels = true[column][given], found[column][given].astype(int)
            kappa = cohen_kappa_score(*levels, weights="quadratic")
            line = f"kappa {kappa:.3f}, {np.equal(*levels).sum()} right"
            if f"{column}_probability" in found:
                line += f", AUC {roc_auc_score(levels[0], found[f'{column}_probability'][given]):.3f}"
            print(f"{title}, {column}, given for {given.sum()} of {len(eyes)}: {line}", flush=True)


def calibration() -> None:
    """The constants of detector/grading.py, fitted on phantoms that no network saw."""
    sets = network_phantoms(LESIONS, 100, seed=77), network_phantoms(VESSELS, 100, seed=77)

    def findings(eyes: Dataset, index: int) -> dict[str, float]:
        sample = eyes[index]
        fundus, truth = read_fundus(sample), sample.truth
        found = Segmentation(fundus.image, fundus.layout)
        row = lesion_evidence(found) | {
            "has lesions": any(truth.lesions[kind].any() for kind in LEAST_EVIDENCE)
        }
        margin = cup_margin(*found.disc_and_cup[1:]) if found.disc_in_view == 1 else np.nan
        return {**row, "margin": margin, **truth.grades}

    table = pd.DataFrame(
        row for eyes in sets for row in ordered_map(partial(findings, eyes), range(len(eyes)))
    )
    clean = table[~table["has lesions"]][list(LEAST_EVIDENCE)]
    total, limits = round(clean.sum(axis=1).quantile(0.85), 1), clean.quantile(0.75).round(1).to_dict()
    strength = [referral_margin(row, total, limits) for row in table.to_dict("records")]
    cups = table.dropna(subset=["margin", "glaucoma"])
    print("LEAST_TOTAL", total, "LEAST_EVIDENCE", limits)
    print("EVIDENCE_SLOPE", logistic(strength, table["referable_dr"], fit_intercept=False)[0])
    print("CUP_DOUBT", 1 / logistic(cups["margin"], cups["glaucoma"], fit_intercept=False)[0])


def confidence() -> None:
    """How often answers of each confidence are right, on the hard phantoms of the layout's curriculum."""
    eyes = network_phantoms(LAYOUT, 150, seed=2)

    def answer(index: int) -> tuple[float, bool] | None:
        sample = eyes[index]
        try:
            found, true = fundusforge.detect(sample), sample.truth.landmarks
        except fundusforge.InputError:
            return None
        near = np.hypot(*(found.points - true.points)[:2].T) <= true.disc_radius_px
        return found.confidence, bool((near | ~(found.visible | true.visible)[:2]).all())

    stated, right = np.array([row for row in ordered_map(answer, range(len(eyes))) if row]).T
    for low, high in pairwise((0, 0.5, 0.9, 1)):
        chosen = (stated >= low) & (stated <= high)
        print(f"Confidence {low} to {high}: {right[chosen].sum():.0f} of {chosen.sum()} right")


def logistic(values: np.ndarray, outcomes: np.ndarray, **options: object) -> tuple[float, float]:
    """The slope and the offset of the log odds."""
    fit = LogisticRegression(C=100, **options).fit(np.asarray(values)[:, None], np.asarray(outcomes, bool))
    return float(fit.coef_[0, 0]), float(np.ravel(fit.intercept_)[0])


def command(*arguments: object) -> float:
    """The seconds that a cold command takes to write a fresh output."""
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "fundusforge", *map(str, arguments), "-o", str(Path(folder) / "output")]
        return seconds(partial(subprocess.run, line, check=True, capture_output=True), repeats=1)


def speed() -> None:
    print(f"F = {unit():.3f} s")
    photographs = sorted(PHOTOGRAPH.parent.iterdir())
    for name, *options in (["detect"], ["detect", "--system", "1"], ["segment"], ["measure"]):
        cold = min(command(name, PHOTOGRAPH, *options) for _ in range(3))
        few, all_of_them = (command(name, *paths, *options) for paths in (photographs[:4], photographs))
        each = (all_of_them - few) / (len(photographs) - 4) / unit()
        print(
            f"{' '.join([name, *options])}: {each:.2f} F a photograph on all cores; one, cold: {cold:.2f} s"
        )
    for function in (fundusforge.detect, fundusforge.segment):
        call = partial(function, PHOTOGRAPH)
        wall, processor = in_f(call), in_f(call, clock=time.process_time)
        print(f"{function.__name__}(path): {wall:.2f} F; {processor:.2f} F of CPU")


def training() -> None:
    from fundusforge.detector.networks.specification import NETWORKS, Schedule

    print(f"train on 100 phantoms, drawing included: {command('train'):.0f} s")
    for name in NETWORKS:
        short, long = (command("train", "--network", name, "--steps", steps) for steps in (4, 24))
        step = (long - short) / 20
        print(f"{name}: {step:.2f} s a step, so {step * Schedule.steps / 60:.0f} minutes by default")


if __name__ == "__main__":
    for section in sys.argv[1:] or ("speed", "phantoms", "measurements", "real", "lesions", "grades"):
        globals()[section]()
