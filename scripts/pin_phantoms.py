"""Record what a few phantoms look like, so that a test notices when the generator's pixels change.

    python scripts/pin_phantoms.py [--unreleased]

Phantoms that differ need a new REVISION, since IDs and the standard benchmarks' versions carry it.
--unreleased pins them under the same number, while nobody has yet been given that revision.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

from fundusforge.benchmark.release.recipe import bundled_recipes, read_recipe
from fundusforge.generator.phantoms import REVISION, phantoms

PINS = Path(__file__).parents[1] / "tests" / "generator" / "pinned_phantoms.json"
# Libraries and processors round differently, so the figures are compared within a tolerance.
RELATIVE, ABSOLUTE = 0.005, 0.1
SMALL = {"camera.width_px": 480, "camera.height_px": 400}  # otherwise each profile's own camera


def figures() -> dict[str, list[float]]:
    """The colours, grain and labels of an eye of each profile and population of the standard benchmarks."""
    releases = map(read_recipe, bundled_recipes())
    kinds = {
        (split.profile or each.profile, split.population)
        for each in releases
        for split in each.splits.values()
    }
    found = {}
    for profile, population in sorted(kinds):
        name = f"{profile} {population}"
        sample = phantoms(1, seed=name, profile=profile, population=population, overrides=SMALL)[0]
        image, truth = sample.image.astype(np.float32), sample.truth
        colours = cv2.resize(image, (4, 4), interpolation=cv2.INTER_AREA).ravel()
        grain = 10 * np.abs(np.diff(image, axis=1)).mean(axis=(0, 1))
        areas = np.sqrt(
            [mask.sum() for mask in (truth.vessels, truth.disc, truth.cup, *truth.lesions.values())]
        )
        found[name] = [round(float(value), 2) for value in (*colours, *grain, *areas)]
    return found


def changed(pinned: dict[str, list[float]], found: dict[str, list[float]]) -> list[str]:
    """The eyes that are not as they were pinned."""
    return [
        name
        for name, values in found.items()
        if len(pinned.get(name, ())) != len(values)
        or not np.allclose(values, pinned[name], RELATIVE, ABSOLUTE)
    ]


if __name__ == "__main__":
    now, before = figures(), json.loads(PINS.read_text()) if PINS.exists() else {"revision": 0}
    if before["revision"] >= REVISION and "--unreleased" not in sys.argv and changed(before["figures"], now):
        sys.exit(f"The phantoms differ from those of revision {before['revision']}: raise REVISION first")
    PINS.write_text(json.dumps({"revision": REVISION, "figures": now}).replace("], ", "],\n ") + "\n")
    print(f"Pinned {len(now)} phantoms of revision {REVISION}")
