"""The masks that a function returns, in whichever code."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fundusforge.datasets.formats.masks.codes import Declarations, MaskCode, class_name, parse_codes
from fundusforge.datasets.formats.masks.decoding import decode
from fundusforge.datasets.formats.masks.files import is_tree
from fundusforge.datasets.formats.masks.levels import disc_code, levels_of
from fundusforge.datasets.types import PREDICTED_LAYERS, Prediction
from fundusforge.errors import InputError

_NO_CUP = MaskCode(((1, 1, "disc"), (127, 128, "disc")))


def bare_masks(answer: Any, codes: Declarations = None) -> dict[str, Any]:
    """An array for which no task was named, under the parts of its declared code, or else as vessels."""
    if parts := parse_codes(codes).parts:
        return dict.fromkeys((part.partition("/")[0] for part in parts), answer)
    values = np.asarray(answer)
    levels = levels_of(values) if values.ndim == 2 and values.dtype.kind in "ui" and values.size else []
    if len(levels) == 3 and disc_code(values, levels) and not is_tree(values != values[0, 0]):
        raise InputError("the answer looks like a disc with its cup, not vessels; say so with --task disc")
    return {"vessels": answer}


def decode_masks(prediction: Prediction, codes: Declarations = None) -> Prediction:
    """The prediction with each of its masks decoded as its file would be.

    A disc's array that holds the cup too gives both. ``lesions`` may be one array in a declared code.
    """
    known = parse_codes(codes)
    arrays = {
        part: np.asarray(a) for part in PREDICTED_LAYERS if (a := getattr(prediction, part)) is not None
    }
    lesions: Any = prediction.lesions
    if not isinstance(lesions, Mapping):
        kinds = [part.removeprefix("lesions/") for part in known.parts if part.startswith("lesions/")]
        if not kinds:
            raise InputError(
                f"lesions: one array, from {np.min(lesions)} to {np.max(lesions)}, does not tell its kinds. "
                "Say what its values mean, as in --codes 1=microaneurysm,2=haemorrhage"
            )
        lesions = dict.fromkeys(kinds, lesions)
    layers = {part: decode(array, part, part, known) for part, array in arrays.items()}
    for part, other in (("disc", "cup"), ("cup", "disc")):
        code = layers[part].code if part in layers else None
        if other not in layers and code and {part, other} <= code.classes:
            layers[other] = decode(arrays[part], other, other, known)
    cup = arrays.get("cup", np.empty(0))
    if cup.ndim == 2 and cup.dtype.kind in "ui" and np.array_equal(arrays.get("disc", 0), cup):
        # One map of classes was given for both, though the cup's class may be absent from it.
        usual = layers["cup"].code or _NO_CUP
        layers["cup"] = decode(cup, "cup", "cup", replace(known, usual=usual))
    decoded: dict[str, Any] = {part: layer.values for part, layer in layers.items()}
    kinds_of = {class_name(kind): mask for kind, mask in lesions.items()}
    decoded["lesions"] = {
        kind: decode(mask, f"lesions/{kind}", kind, known).values for kind, mask in kinds_of.items()
    }
    return replace(prediction, **decoded)
