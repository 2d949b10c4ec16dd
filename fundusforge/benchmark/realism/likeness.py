"""How far the two sides lie apart in the features of a general-purpose network that never saw a phantom."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from fundusforge.benchmark.realism.rows import SPREAD_LIMITS, Row, SideValue, person_numbers
from fundusforge.benchmark.scoring.statistics import interval, resampled
from fundusforge.errors import InputError

NETWORK = "facebook/dinov2-small"  # Oquab et al., 2023
MOST_DISTANCE, LEAST_SPREAD = 0.12, 0.9
SQUARE_PX = 224
SQUARE_SHARE = 0.68  # of the field's width, which fits inside its circle
_WORKING_PX = 900  # a larger picture is first reduced to this
_IMAGENET_MEAN, _IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LIT_CENTILES, _LIT_SHARE = (2, 80), 0.12  # lit is this far from the one brightness to the other
_BATCH = 8
_PACKAGES = ("torch", "transformers")


def is_at_hand(network: str) -> bool:
    """Whether the network can be run without installing or downloading anything."""
    if not all(map(find_spec, _PACKAGES)):
        return False
    from huggingface_hub import try_to_load_from_cache

    try:
        return Path(network).is_dir() or isinstance(try_to_load_from_cache(network, "model.safetensors"), str)
    except ValueError:  # It is neither a folder nor a name on the Hub.
        return False


def load_network(network: str) -> Any:
    """A folder's network, or that of a name on the Hugging Face Hub, which is downloaded only once."""
    if not all(map(find_spec, _PACKAGES)):
        raise InputError("The features check needs PyTorch: install Fundusforge with its `features` extra")
    from transformers import AutoModel

    options = {"use_safetensors": True, "trust_remote_code": False, "local_files_only": is_at_hand(network)}
    try:
        return AutoModel.from_pretrained(network, **options).eval()
    except (OSError, ValueError) as error:
        raise InputError(f"The network {network} cannot be loaded: {error}") from error


def inner_square(image: np.ndarray) -> np.ndarray:
    """(224, 224, 3) the middle of the field of view, so that its rim, notch and surround are no clue."""
    picture = Image.fromarray(image)
    picture.thumbnail((_WORKING_PX, _WORKING_PX), Image.Resampling.LANCZOS)
    left, top, width, height = _lit_box(np.asarray(picture))
    x, y, reach = left + width / 2, top + height / 2, SQUARE_SHARE * width / 2
    square = picture.crop((x - reach, y - reach, x + reach, y + reach))
    return np.asarray(square.resize((SQUARE_PX, SQUARE_PX), Image.Resampling.LANCZOS))


def _lit_box(image: np.ndarray) -> tuple[int, int, int, int]:
    """The box round the largest lit region.

    A shift of a few pixels moves the features, so this rule is part of the measure, and is kept apart from
    the field finder, which may improve.
    """
    brightness = cv2.medianBlur(image.max(axis=2), 5)
    dark, bright = np.percentile(brightness, _LIT_CENTILES)
    lit = brightness > dark + _LIT_SHARE * (bright - dark)
    count, _, boxes, _ = cv2.connectedComponentsWithStats(lit.view(np.uint8))
    return tuple(boxes[1 + boxes[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else 0, :4].tolist())


def embedded(squares: Sequence[np.ndarray], network: Any) -> np.ndarray:
    """(N, F) unit vectors: a transformer's class token beside its mean patch, or a convolution's mean."""
    import torch

    pixels = ((np.stack(squares) / 255 - _IMAGENET_MEAN) / _IMAGENET_SD).transpose(0, 3, 1, 2)
    vectors = []
    for batch in torch.from_numpy(pixels.astype(np.float32)).split(_BATCH):
        with torch.inference_mode():
            states = network(pixel_values=batch).last_hidden_state.numpy()
        tokens = states.ndim == 3
        vectors.append(np.hstack([states[:, 0], states[:, 1:].mean(1)]) if tokens else states.mean((2, 3)))
    joined = np.concatenate(vectors)
    return joined / np.linalg.norm(joined, axis=1, keepdims=True)


def likeness_rows(
    real: np.ndarray, phantoms: np.ndarray, real_people: list[str], phantom_people: list[str]
) -> list[Row]:
    """The distance and the spread, from each side's (N, F) features and the person of each picture.

    The distance is the energy distance, over the mean distance between two real pictures. The spread is the
    median distance between two phantoms, over that between two real pictures.
    """
    from scipy.spatial.distance import cdist, pdist

    def mean_gaps(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
        """For (R, N) weights: among the real pictures, among the phantoms, and across."""
        among = [
            (weights @ cdist(side, side) * weights).sum(1) / (weights.sum(1) ** 2 - (weights**2).sum(1))
            for side, weights in ((real, first), (phantoms, second))
        ]
        return [*among, (first @ cdist(real, phantoms) * second).sum(1) / first.sum(1) / second.sum(1)]

    people = person_numbers(real_people), person_numbers(phantom_people)
    counts = [each.max() + 1 for each in people]
    weights = [  # The first row is the sample itself.
        np.vstack([np.ones(len(own)), resampled(np.asarray, counts[side], side)[:, own]])
        for side, own in enumerate(people)
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        among_real, among_phantoms, across = mean_gaps(*weights)
        distances = (2 * across - among_real - among_phantoms) / among_real
        medians = [np.median(pdist(side)) for side in (real, phantoms)]
        spread = SideValue(float(medians[1] / medians[0]))
    distance = SideValue(float(distances[0]), interval(distances[1:], min(counts)))
    means, middles = (
        (SideValue(float(a)), SideValue(float(b))) for a, b in ((among_real[0], across[0]), medians)
    )
    return [
        Row(
            "features",
            "features_distance",
            "Feature distance",
            *means,
            "distance",
            distance,
            (-np.inf, MOST_DISTANCE),
        ),
        Row(
            "features",
            "features_spread",
            "Feature spread",
            *middles,
            "ratio",
            spread,
            (LEAST_SPREAD, SPREAD_LIMITS[1]),
        ),
    ]
