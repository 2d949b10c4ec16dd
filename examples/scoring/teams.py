"""Three simple entries for the challenge of docs/challenge.md.

fundusforge run examples/scoring/teams.py:careful photographs -o careful
"""

import numpy as np
from function import locate, segment


def careful(image: np.ndarray) -> dict[str, object]:
    """The vessels, and the disc's centre."""
    return {"vessels": segment(image), **locate(image)}


def hasty(image: np.ndarray) -> dict[str, object]:
    """Only the darkest vessels, and a guess that the disc lies in the middle."""
    return {"vessels": segment(image) > 0.8, "disc": (image.shape[1] / 2, image.shape[0] / 2)}


def partial(image: np.ndarray) -> dict[str, object]:
    """The vessels, and no disc."""
    return {"vessels": segment(image) > 0.7}
