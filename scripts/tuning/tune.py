"""Fit the generator's constants of appearance to HRF's healthy photographs, and write them into the source.

    python scripts/tuning/tune.py HRF CACHE --crops 20 --steps 4

Each step is one of damped Gauss-Newton on the numbers in knobs.txt. docs/tuning.md has the method.
"""

import argparse
import json
import pickle
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from knobs import Knob, read_knobs, set_values, write_values
from scipy.optimize import lsq_linear
from targets import ROWS, Targets
from threadpoolctl import threadpool_limits
from trials import DRAWS, Crop, Trial, measure_real, measure_whole, new_trial

from fundusforge import load_profile, open_dataset
from fundusforge.generator.learning import calibration
from fundusforge.generator.learning.locating import locate
from fundusforge.generator.learning.registration import register
from fundusforge.generator.learning.textures import measure_texture

TRIALS, ROW_TRIALS = 360, 90  # phantoms that each step paints, and those of them that give the rows
WEIGHTS = {"background": 0.6, "vessel": 1.3, "disc": 1.5}
ROW_WEIGHT = 0.4
DAMPING, PULL = 0.15, 0.01  # against long steps, and back toward the values that the cache began with
LONGEST_STEP, FARTHEST = 0.9, 2.2  # in each knob's own steps
FORGETTING = 0.75  # the weight that slopes keep when newer ones are added

# (knob, kind or ROWS) -> (2,) counts and (2, moments) sums of the change over one step, from two halves
Slopes = dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]
_task: Callable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hrf")
    parser.add_argument(
        "cache", type=Path, help="a folder for trials and slopes; empty it if the trees change"
    )
    parser.add_argument("--crops", type=int, default=20, help="new ones to measure the slopes on")
    parser.add_argument("--steps", type=int, default=4)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    cache, photographs, random = options.cache, open_dataset(options.hrf, "*_h"), np.random.default_rng()
    cache.mkdir(exist_ok=True)

    targets = Targets(
        cached(
            cache / "real", lambda: spread(lambda i: measure_real(photographs[i]), range(len(photographs)))
        )
    )
    trials = cached(cache / "trials", lambda: spread(new_trial, range(TRIALS)))
    knobs = read_knobs()
    values = [knob.written() for knob in knobs]
    start = {knob.label: value for knob, value in zip(knobs, values, strict=True)}
    start |= json.loads((cache / "start.json").read_text()) if (cache / "start.json").exists() else {}
    (cache / "start.json").write_text(json.dumps(start, indent=0))

    slopes = cached(cache / "slopes", dict)
    if options.crops:
        crops = [
            Crop(trials[index], place, random)
            for place in ("retina", "disc")
            for index in random.permutation(TRIALS)[: options.crops]
        ]
        slopes = added(
            slopes, spread(lambda i: crop_slopes(crops[i], knobs, values, targets), range(len(crops)))
        )
        (cache / "slopes").write_bytes(pickle.dumps(slopes))
    for _ in range(options.steps):
        away = np.array([knob.steps(start[knob.label], v) for knob, v in zip(knobs, values, strict=True)])
        moves = step(knobs, away, slopes, targets, trials, random)
        values = list(map(Knob.moved, knobs, values, moves))
        set_values(knobs, values)

    excess = [
        Knob("learning.calibration", "TRIAL_EXCESS", at, 0.01, True, False)
        for at in range(np.size(calibration.TRIAL_EXCESS))
    ]
    write_values(knobs + excess, [*values, *trial_excess(photographs).ravel()])


def cached(path: Path, make: Callable[[], object]) -> object:
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def spread(task: Callable, items: Iterable) -> list:
    """Map over forked workers, which inherit the knobs' present values."""
    global _task
    _task = task
    with threadpool_limits(1), get_context("fork").Pool() as pool:
        return pool.map(_run, items, 1)


def _run(item: object) -> object:
    return _task(item)


def crop_slopes(crop: Crop, knobs: list[Knob], values: list[float], targets: Targets) -> dict:
    """(knob, kind) -> how many patches, and their mean's change over a step, taken up or down by chance."""
    tables, rows = crop.measure()
    before, slopes, random = targets.misses(tables, rows), {}, np.random.default_rng()
    for knob, value in zip(knobs, values, strict=True):
        if "disc" in tables or not knob.disc_only:
            sign = random.choice((-1, 1))
            set_values([knob], [knob.moved(value, sign)])
            for kind, after in targets.misses(*crop.measure()).items():
                count = len(tables[kind]) if kind in tables else sum(map(len, tables.values())) / len(tables)
                slopes[knob.label, kind] = count, (sign * (after - before[kind])).astype(np.float32)
            set_values([knob], [value])
    return slopes


def added(slopes: Slopes, measured: list[dict]) -> Slopes:
    slopes = {key: (FORGETTING * counts, FORGETTING * sums) for key, (counts, sums) in slopes.items()}
    for number, crop in enumerate(measured):
        for key, (count, change) in crop.items():
            counts, sums = slopes.setdefault(key, (np.zeros(2), np.zeros((2, len(change)), np.float32)))
            counts[number % 2] += count
            sums[number % 2] += count * change
    return slopes


def jacobian(slopes: Slopes, knobs: list[Knob], kind: str, size: int) -> np.ndarray:
    """(2, size, knobs): two independent estimates."""
    columns = [slopes.get((knob.label, kind), (np.ones(2), np.zeros((2, size)))) for knob in knobs]
    return np.stack([sums / np.maximum(counts, 1)[:, None] for counts, sums in columns], axis=-1)


def step(
    knobs: list[Knob],
    away: np.ndarray,
    slopes: Slopes,
    targets: Targets,
    trials: list[Trial],
    random: np.random.Generator,
) -> np.ndarray:
    """Paint the trials, and return how many of its own steps each knob should move."""
    draw, first = random.integers(DRAWS), 3 * random.integers(TRIALS // 3)
    measured = spread(lambda i: measure_whole(trials[i - first], draw, i < ROW_TRIALS), range(TRIALS))
    found = [targets.misses(*one) for one in measured]
    rows = np.mean([one[ROWS] for one in found[:ROW_TRIALS]], axis=0)
    halves, misses = [], []
    for kind, weight in WEIGHTS.items():
        whitening = weight**0.5 * targets.moments[kind].whitening(
            [tables[kind] for tables, _ in measured[::2]]
        )
        misses.append(whitening @ np.mean([one[kind] for one in found], axis=0))
        halves.append(whitening @ jacobian(slopes, knobs, kind, len(whitening)))
        print(f"{kind} {misses[-1] @ misses[-1] / weight:.2f}", end="; ")
    off = [
        f"{name} {z:+.1f}"
        for name, z, slack in zip(targets.names, rows, targets.slack, strict=True)
        if abs(z) > slack
    ]
    print("rows beyond their slack:", *off, flush=True)

    # A slope's noise would add to its own square, but not to its product with the other half's.
    one, other = np.concatenate(halves, axis=1)
    mean = (one + other) / 2
    sizes, axes = np.linalg.eigh((one.T @ other + other.T @ one) / 4 + mean.T @ mean / 2)
    root = axes * np.sqrt(np.maximum(sizes, 0) + DAMPING + PULL)
    gradient = mean.T @ np.concatenate(misses) + PULL * away * (1 + (away / 2) ** 2)
    # One more unknown for each row takes up its slack.
    row_slopes, bound = (
        jacobian(slopes, knobs, ROWS, len(rows)).mean(axis=0),
        partial(np.clip, a_min=-0.5, a_max=LONGEST_STEP),
    )
    matrix = np.block(
        [
            [root.T, np.zeros((len(knobs), len(rows)))],
            [ROW_WEIGHT * row_slopes, -ROW_WEIGHT * np.eye(len(rows))],
        ]
    )
    limits = (
        -np.append(bound(FARTHEST + away), targets.slack),
        np.append(bound(FARTHEST - away), targets.slack),
    )
    return lsq_linear(matrix, -np.append(np.linalg.solve(root, gradient), ROW_WEIGHT * rows), limits).x[
        : len(knobs)
    ]


def trial_excess(photographs: Iterable) -> np.ndarray:
    """What makes `learn` give back the tuned mottle for these photographs."""
    profile = replace(load_profile(), mottle=np.array(calibration.USUAL_MOTTLE))
    real = [
        measure_texture(register(one, locate(one), profile.um_per_px / 1000)).bands for one in photographs
    ]
    return calibration.trial_bands(profile) / np.median(real, axis=0)


if __name__ == "__main__":
    main()
