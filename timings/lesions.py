"""The cost of diseased phantoms against healthy ones, and their lesions against IDRiD's."""

import argparse
import time
from functools import partial

import numpy as np
from unit import seconds

from fundusforge import phantoms
from fundusforge.generator.learning.lesions import fit_lesions
from fundusforge.generator.lesions.statistics import (
    QUANTILES,
    REFERENCE_DIAMETER_MM,
    Statistics,
    bundled_statistics,
)

TIMED_EYES = {"hrf": 8, "drive": 30}
QUARTILES = [QUANTILES.index(quantile) for quantile in (0.25, 0.5, 0.75)]


def print_costs(seed: str) -> None:
    """The same eyes in each population, taken in turn so that a noisy machine slows all alike."""
    names = ("healthy", "diabetic-severe", "diabetic-treated")
    for camera, count in TIMED_EYES.items():
        datasets = [phantoms(count, seed=seed, population=name, camera=camera) for name in names]
        times = [
            [seconds(partial(data.sample, index), repeats=2, clock=time.process_time) for data in datasets]
            for index in range(count)
        ]
        healthy, *others = np.mean(times, axis=0)
        for name, cost in zip(names[1:], others, strict=True):
            print(f"{camera}: {name} costs {cost / healthy:.2f} times healthy")


def summary(statistics: Statistics) -> str:
    counts = ", ".join(f"{count:.3g}" for count in statistics.counts)
    diameters = ", ".join(f"{1000 * statistics.diameters_mm[index]:.0f}" for index in QUARTILES)
    size = statistics.diameters_mm[QUARTILES[1]] / REFERENCE_DIAMETER_MM
    return f"{counts} | {diameters} | {np.expm1(statistics.colour[1] * size**statistics.colour_power):+.0%}"


def print_match(count: int, seed: str) -> None:
    """Phantoms' masks go through the fit that IDRiD's went through."""
    fitted = fit_lesions(phantoms(count, seed=seed, population="diabetic", camera="idrid"))
    print("kind | source | counts | diameters in um | green at the median size")
    for kind, real in bundled_statistics().items():
        print(f"{kind} | IDRiD | {summary(real)}\n{kind} | phantoms | {summary(fitted[kind])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eyes", type=int, default=100, help="to compare with IDRiD; 0 for timings only")
    parser.add_argument("--seed", default="report")
    arguments = parser.parse_args()
    print_costs(arguments.seed)
    if arguments.eyes:
        print_match(arguments.eyes, arguments.seed)
