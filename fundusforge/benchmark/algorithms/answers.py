"""Turning whatever a Python function returns into a `Prediction`."""

import numbers
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from fundusforge.benchmark.scoring.tasks.grades import graded
from fundusforge.datasets.diagnoses import GRADE_LEVELS, LESION_KINDS
from fundusforge.datasets.formats import records
from fundusforge.datasets.formats.grades import GRADE_COLUMNS
from fundusforge.datasets.formats.masks.codes import Declarations
from fundusforge.datasets.predictions.arrays import bare_masks, decode_masks
from fundusforge.datasets.types import Prediction
from fundusforge.errors import InputError
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.landmarks import Landmarks

_POINTS = ("disc", "fovea")


def given_prediction(answer: Any, task: str | None = None, codes: Declarations = None) -> Prediction:
    """As `as_prediction`, but None is a prediction that answers nothing."""
    return as_prediction(answer, task, codes) or Prediction()


def as_prediction(answer: Any, task: str | None = None, codes: Declarations = None) -> Prediction | None:
    """A checked prediction from a `Prediction`, `Landmarks`, a dictionary, or a bare array, point or grade.

    A bare answer is for ``task``, or for what ``codes`` names, or else for the vessels. ``codes`` says what
    the values of its masks mean, where they are in no usual code. None, a refusal, stays None.
    """
    if answer is None:
        return None
    if isinstance(answer, Landmarks):
        answer = Prediction(landmarks=answer)
    elif isinstance(answer, VesselGraph):
        answer = Prediction(graph=answer)
    elif isinstance(answer, Mapping):
        answer = _from_mapping(dict(answer))
    elif not isinstance(answer, Prediction):
        if task in (None, "grades") and isinstance(answer, numbers.Real | np.bool_):
            raise InputError(f"the answer is one number; name it with --task ({', '.join(GRADE_LEVELS)})")
        answer = _from_mapping({task: answer} if task else bare_masks(answer, codes))
    return checked(decode_masks(answer, codes))


def _from_mapping(answer: dict[str, Any]) -> Prediction:
    """Keys are fields of `Prediction`, kinds of lesion, columns of the tables, or a point's name."""
    answer = {key: value for key, value in answer.items() if value is not None}
    for name in _POINTS:
        if name in answer and np.shape(answer[name]) == (2,):
            answer[f"{name}_x"], answer[f"{name}_y"] = answer.pop(name)
    parts = {field.name: answer.pop(field.name) for field in fields(Prediction) if field.name in answer}
    lesions = {kind: answer.pop(kind) for kind in LESION_KINDS if kind in answer}
    parts["grades"] = dict(parts.get("grades", {}))
    parts["grades"] |= {key: answer.pop(key) for key in list(answer) if key in GRADE_COLUMNS}
    if cells := {column: answer.pop(column) for column in records.LANDMARK_COLUMNS[1:] if column in answer}:
        parts["landmarks"] = records.landmarks_from(cells, "the answer")
    if odd := [key for key, value in answer.items() if not isinstance(value, numbers.Real)]:
        known = ", ".join(field.name for field in fields(Prediction))
        raise InputError(f"the answer's {odd[0]!r} is no number, point or part of a prediction ({known})")
    if isinstance(given := parts.get("lesions", {}), Mapping):
        parts["lesions"] = {**given, **lesions}
    elif lesions:
        raise InputError(f"the answer has {min(lesions)} beside one array of all the lesions; give either")
    parts["measurements"] = {**parts.get("measurements", {}), **answer}
    return Prediction(**parts)


def checked(prediction: Prediction) -> Prediction:
    """A prediction with decoded masks, whose other parts are brought to the documented types."""
    for name, kind in (("landmarks", Landmarks), ("graph", VesselGraph)):
        if not isinstance(getattr(prediction, name), kind | None):
            raise InputError(f"the answer's {name} must be a fundusforge.{kind.__name__}")
    parts: dict[str, Any] = {
        "measurements": {str(column): float(value) for column, value in prediction.measurements.items()},
        "grades": _grades(prediction.grades),
    }
    for name, columns in records.POINT_COLUMNS.items():
        if (given := getattr(prediction, name)) is not None:
            points = np.asarray(given, np.float64) if len(given) else np.empty((0, len(columns)))
            if points.ndim != 2 or not 2 + (name == "widths") <= points.shape[1] <= len(columns):
                raise InputError(f"{name}: expected rows of {', '.join(columns)}, found shape {points.shape}")
            parts[name] = points
    return replace(prediction, **parts)


def _grades(given: Mapping[str, Any]) -> dict[str, float]:
    """Numbers by column, from classes, probabilities, or lists of each class's probability."""
    grades = {}
    for column, value in given.items():
        if column not in GRADE_COLUMNS:
            raise InputError(f"the answer's {column!r} is no grade ({', '.join(GRADE_LEVELS)})")
        try:
            values = np.asarray(value, np.float64).ravel().tolist()
        except (TypeError, ValueError):
            values = []
        if len(values) == 1:
            grades[column] = values[0]
        elif len(values) == GRADE_LEVELS.get(column):
            grades |= {f"{column}_p{level}": share for level, share in enumerate(values)}
        else:
            raise InputError(f"the answer's {column} is neither a number nor a probability for each class")
    for column in GRADE_LEVELS:
        graded(grades, column)  # What could not be scored fails this photograph alone.
    return grades
