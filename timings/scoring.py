"""The speed and memory of scoring. Name the parts to run, or none for all: pixels, vessels, memory."""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from sklearn import metrics
from unit import DATA, seconds, unit

from fundusforge import Sample, open_dataset, score
from fundusforge.benchmark.scoring.metrics.pixels import ranking
from fundusforge.datasets.formats.pictures import write_png

MEMORY_COUNTS = (100, 1000)
PEAK_MEMORY = """
import re, sys, fundusforge
fundusforge.score(sys.argv[1], sys.argv[2], sys.argv[3], workers=1)
print(int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 1024)
"""


def imperfect(sample: Sample) -> np.ndarray:
    """An 8-bit probability map: the true vessels, shifted, blurred and with blotchy noise."""
    true = np.roll(sample.truth.vessels, 2, axis=1)
    noise = np.random.default_rng(0).standard_normal(true.shape, np.float32)
    return np.uint8(255 * np.clip(cv2.GaussianBlur(true + noise, (0, 0), 2), 0, 1))


def pixels() -> None:
    """ROC AUC, PR AUC, Dice and MCC of one HRF map, against scikit-learn's four calls."""
    sample = open_dataset(DATA / "HRF")["01_h"]
    truth, fov, probability = sample.truth.vessels, sample.truth.fov, imperfect(sample)
    true, levels, found = truth[fov], probability[fov], {}

    def ours() -> None:
        ranks = ranking(truth, probability, fov)
        counts = ranks.confusion(128)
        found["ours"] = [ranks.roc_auc, ranks.pr_auc, counts.dice, counts.mcc]

    def theirs() -> None:
        areas = [metrics.roc_auc_score(true, levels), metrics.average_precision_score(true, levels)]
        mask = levels >= 128
        found["theirs"] = [*areas, metrics.f1_score(true, mask), metrics.matthews_corrcoef(true, mask)]

    fast, slow = seconds(ours), seconds(theirs, repeats=1)
    gap = np.abs(np.subtract(found["ours"], found["theirs"])).max()
    print(
        f"Four pixel metrics: {1000 * fast:.0f} ms, {slow / fast:.0f} times scikit-learn, equal to {gap:.0e}"
    )


def vessels() -> None:
    """Every vessel metric and the report, on the healthy HRF photographs, with all cores."""
    dataset = open_dataset(DATA / "HRF", "*_h")
    with tempfile.TemporaryDirectory() as name:
        maps, report = Path(name) / "vessels", Path(name) / "report"
        for sample in dataset:
            write_png(maps / f"{sample.id}.png", imperfect(sample))
        took = seconds(lambda: score(dataset, maps, report, overwrite=True), repeats=2)
    print(f"Vessel scoring with its report: {took / len(dataset) / unit():.2f} F an image, of {len(dataset)}")


def memory() -> None:
    """The peak memory, on Linux, of one process that scores more and more copies of a small picture."""
    sample = open_dataset(DATA / "CHASE_DB1")[0]
    layers = {"images": sample.image, "vessels": sample.truth.vessels, "maps": imperfect(sample)}
    for count in MEMORY_COUNTS:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            for layer, values in layers.items():
                write_png(root / layer / "0.png", np.ascontiguousarray(values[::4, ::4]))
                for index in range(1, count):
                    (root / layer / f"{index}.png").hardlink_to(root / layer / "0.png")
            command = [sys.executable, "-c", PEAK_MEMORY, root, root / "maps", root / "report"]
            print(f"Peak memory for {count} images: {float(subprocess.check_output(command)):.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pixels, vessels, memory)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
