"""Print the quartiles of IDRiD's lesions and of diabetic phantoms', as the table of docs/lesions.md."""

import argparse

import numpy as np

from fundusforge import open_dataset, phantoms
from fundusforge.generator.learning.lesions import measure_lesions

IDRID_UM_PER_PX = 920 / 261  # the usual disc's radius over IDRiD's mean one
FORMATS = {"count": ".3g", "diameter_um": ".0f", "contrast": ".1%", "roughness": ".2f", "cluster": ".3g"}


def worst_factor(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest ratio, either way, of two sets of quartiles."""
    low, high = np.minimum(ours, theirs), np.maximum(ours, theirs)
    with np.errstate(divide="ignore"):
        return float((high[high > 0] / low[high > 0]).max(initial=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("idrid", help="the folder of IDRiD's photographs with lesion masks")
    parser.add_argument("--eyes", type=int, default=60)
    parser.add_argument("--seed", default="report")
    parser.add_argument("--profile", default="idrid")
    arguments = parser.parse_args()
    real = open_dataset(arguments.idrid)
    fitted, held_out = (measure_lesions(real[first::2], IDRID_UM_PER_PX) for first in (0, 1))
    made = measure_lesions(
        phantoms(
            arguments.eyes,
            seed=arguments.seed,
            population="diabetic",
            profile=arguments.profile,
        )
    )
    for kind in sorted(fitted):
        for measure, style in FORMATS.items():
            first, second, ours = (part[kind][measure] for part in (fitted, held_out, made))
            quartiles = np.array(
                [np.percentile(values, (25, 50, 75)) for values in (first, second, first + second, ours)]
            )
            cells = [", ".join(format(value, style) for value in quartiles[row]) for row in (0, 1, 3)]
            cells += [f"{worst_factor(quartiles[3], quartiles[row]):.2f}" for row in (1, 2)]
            print(f"| `{kind}` | {measure} | {' | '.join(cells)} |")
