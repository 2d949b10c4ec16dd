"""The figures of the detector and the networks.

python timings/detection.py [speed] [phantoms] [measurements] [real] [training]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from unit import DATA, PHOTOGRAPH, in_f, seconds, unit

import fundusforge
from fundusforge import Dataset, Prediction, Sample
from fundusforge.datasets.formats.records import centre_landmarks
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
    "vertical_cdr",
)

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
    columns, default = [*LANDMARKS, "laterality_correct"], {"networks": detector("networks")}
    report("Healthy", fundusforge.phantoms(200, seed=SEED), default | {"mean shape": mean_shape}, columns)
    report(
        "Screening",
        fundusforge.phantoms(200, seed=SEED, population="screening", camera="drive"),
        default,
        columns,
    )


def measurements() -> None:
    eyes = fundusforge.phantoms(40, seed=SEED, population="screening", overrides={"view.centre": 0.4})

    def compared(index: int) -> list[tuple[float, float]]:
        sample = eyes[index]
        measured = fundusforge.measure(sample.image, sample.um_per_px)
        return [(measured[key], sample.truth.measurements[key]) for key in MEASUREMENTS]

    pairs = np.array(list(ordered_map(compared, range(len(eyes)))))
    pairs = pairs[np.isfinite(pairs).all(axis=(1, 2))]
    print(f"{len(pairs)} of {len(eyes)} were sharp enough to measure:")
    for key, (measured, true) in zip(MEASUREMENTS, pairs.transpose(1, 2, 0), strict=True):
        errors, r = measured - true, np.corrcoef(measured, true)[0, 1]
        print(
            f"    {key}: true {true.mean():.3f}, bias {errors.mean():.3f}, SD {errors.std():.3f}, r {r:.2f}"
        )


def real() -> None:
    detectors = {"networks": detector("networks"), "system 1": detector("1")}
    for folder in ("HRF", "IDRiD/localisation", "CHASE_DB1"):
        report(folder, fundusforge.open_dataset(DATA / folder), detectors, [*CENTRES, "laterality_correct"])
    segmenters: dict[str, Algorithm] = {
        "network": lambda sample: fundusforge.segment_all(sample.image),
        "classifier": lambda sample: Prediction(vessels=fundusforge.segment(sample.image, "classifier")),
    }
    for title, folder, match in (
        ("Healthy HRF", "HRF", "*_h"),
        ("Diseased HRF", "HRF", ["*_dr", "*_g"]),
        ("CHASE_DB1", "CHASE_DB1", None),
    ):
        report(
            title,
            fundusforge.open_dataset(DATA / folder, match),
            segmenters,
            ["vessels_dice", "artery_vein_detected_accuracy"],
        )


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
    for section in sys.argv[1:] or ("speed", "phantoms", "measurements", "real"):
        {
            "speed": speed,
            "phantoms": phantoms,
            "measurements": measurements,
            "real": real,
            "training": training,
        }[section]()
