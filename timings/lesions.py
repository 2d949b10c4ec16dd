"""The cost of diseased phantoms against healthy ones."""

import argparse
import time
from functools import partial

import numpy as np
from unit import seconds

from fundusforge import phantoms

TIMED_EYES = {"hrf": 8, "drive": 30}
DISEASES = ("diabetic-severe", "diabetic-proliferative", "diabetic-treated", "amd-wet", "myopic-pathological")


def print_costs(seed: str) -> None:
    """The same eyes in each population, taken in turn so that a noisy machine slows all alike."""
    for camera, count in TIMED_EYES.items():
        datasets = [
            phantoms(count, seed=seed, population=name, camera=camera) for name in ("healthy", *DISEASES)
        ]
        times = [
            [seconds(partial(data.sample, index), repeats=2, clock=time.process_time) for data in datasets]
            for index in range(count)
        ]
        healthy, *others = np.mean(times, axis=0)
        for name, cost in zip(DISEASES, others, strict=True):
            print(f"{camera}: {name} costs {cost / healthy:.2f} times healthy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="report")
    print_costs(parser.parse_args().seed)
