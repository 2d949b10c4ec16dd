"""A study's worst cases, and pictures of them and of each factor's levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from fundusforge.benchmark.algorithms.trials import Bench, Subject
from fundusforge.benchmark.algorithms.yardsticks import Yardstick
from fundusforge.benchmark.report.figures import photo, shrink
from fundusforge.benchmark.report.page import Picture, number
from fundusforge.benchmark.scoring.report.worst_cases import error_picture
from fundusforge.benchmark.stress.design import Condition
from fundusforge.benchmark.stress.factors import Factor
from fundusforge.benchmark.stress.findings import Study, mean_of_known
from fundusforge.datasets.types import Prediction

THUMBNAIL_PX = 220


@dataclass(frozen=True)
class WorstCase:
    """One phantom on which the algorithm did badly, and the ``command`` that draws it again."""

    id: str
    description: str
    command: str
    subject: Subject
    yardstick: Yardstick


@dataclass(frozen=True)
class Illustrations:
    """The worst cases with their pictures, and each factor's levels on one eye, by the factor's name."""

    cases: Sequence[tuple[WorstCase, Picture]]
    levels: dict[str, Picture]


def worst_cases(study: Study, count: int) -> list[WorstCase]:
    """The worst eye of each of the most harmful factors, then of the hardest populations: ``count`` each."""
    by_factor = (_worst_of_factor(study, effect.factor) for effect in study.effects.values())
    return [case for case in by_factor if case][:count] + _worst_of_populations(study)[:count]


def illustrate(study: Study, bench: Bench, count: int) -> Illustrations:
    """Draw the pictures, or none if ``count`` is 0. The algorithm is asked again for its worst answers."""
    cases, levels = worst_cases(study, count), study.design.levels if count else {}
    pictures = list(bench.map(partial(_case_picture, bench), cases, "Drawing the worst cases"))
    strips = list(bench.map(_strip, list(levels.values()), "Drawing the levels"))
    return Illustrations(list(zip(cases, pictures, strict=True)), dict(zip(levels, strips, strict=True)))


def _worst_of_factor(study: Study, factor: Factor) -> WorstCase | None:
    """The eye that loses most at a real-world level; or beyond them, if none loses the stated drop there."""
    conditions = study.design.levels[factor.name]
    drops = study.drops(conditions)
    realistic = np.array([factor.is_realistic(level) for level in factor.levels])
    if (drops[:, realistic] >= study.drop).any():
        drops[:, ~realistic] = np.nan
    elif not (drops >= study.drop).any():
        return None
    eye, index, which = _greatest(study, conditions, drops)
    beyond = "" if realistic[index] else ", beyond the real-world range"
    title = f"{factor.name} {factor.text(factor.levels[index])}{beyond}"
    return _case(study, title, eye, study.yardsticks[which], conditions[index], conditions[0])


def _worst_of_populations(study: Study) -> list[WorstCase]:
    """Each population's eye that falls furthest short of a perfect score, the furthest first."""
    found: dict[tuple[int, bytes], tuple[float, WorstCase]] = {}
    for name, condition in study.design.populations.items():
        values = np.stack([study.values(each.name, [condition]) for each in study.yardsticks], -1)
        shortfalls = np.where([each.worse < 0 for each in study.yardsticks], 1 - values, values)
        if (shortfalls >= study.drop).any():
            eye, _, which = _greatest(study, [condition], shortfalls)
            case = _case(study, f"population {name}", eye, study.yardsticks[which], condition)
            scores = np.array([*study.trials[condition.identity][eye].values.values()])
            # A mixture shares pictures with its parts, and equal scores give that away.
            found.setdefault((eye, scores.tobytes()), (float(mean_of_known(shortfalls[eye, 0])), case))
    return [case for _, case in sorted(found.values(), key=lambda pair: -pair[0])]


def _greatest(study: Study, conditions: Sequence[Condition], losses: np.ndarray) -> tuple[int, int, int]:
    """The eye, condition and yardstick of the worst of (eyes, conditions, yardsticks) losses.

    Some loss must reach the stated drop. The greatest mean loss wins, and between equals the greatest error.
    """
    errors = np.nan_to_num(np.stack([study.errors_um(each, conditions) for each in study.yardsticks], -1))
    large = losses >= study.drop
    order = np.lexsort([key.ravel() for key in (errors.sum(-1), mean_of_known(losses), large.any(-1))])
    eye, index = divmod(int(order[-1]), len(conditions))
    drawable = [bool(each.task.picture_key) for each in study.yardsticks]
    keys = (errors[eye, index], np.nan_to_num(losses[eye, index]), drawable, large[eye, index])
    return eye, index, int(np.lexsort(keys)[-1])


def _case(
    study: Study,
    title: str,
    eye: int,
    yardstick: Yardstick,
    condition: Condition,
    reference: Condition | None = None,
) -> WorstCase:
    def value(under: Condition) -> str:
        return number(study.values(yardstick.name, [under])[eye, 0], yardstick.metric.digits)

    facts = [f"{yardstick.label} {value(condition)}" + (f", from {value(reference)}" if reference else "")]
    if failure := study.trials[condition.identity][eye].failure:
        facts.append(f"no answer: {failure}")
    elif (part := yardstick.task.part).startswith("grades/"):
        names = (f"{part.removeprefix('grades/')}_{side}" for side in ("predicted", "true"))
        given, true = (number(study.values(name, [condition])[eye, 0], 0) for name in names)
        facts = [f"{yardstick.task.title} {given}, truly {true}"]
    elif np.isfinite(error := study.errors_um(yardstick, [condition])[eye, 0]):
        facts.append(f"error {error:.0f} µm")
    return WorstCase(
        condition.phantoms.ids[eye],
        f"{title}. {'; '.join(facts)}",
        study.design.command(condition, eye),
        (condition.phantoms, eye),
        yardstick,
    )


def _case_picture(bench: Bench, worst: WorstCase) -> Picture:
    (phantoms, eye), task = worst.subject, worst.yardstick.task
    case = bench.case(phantoms[eye])
    picture = case.sample.image
    if task.picture_key:
        prediction = bench.algorithm.attempt(case.sample.photograph).prediction or Prediction()
        picture = error_picture(case, task, task.marks(case, prediction))
    return photo(picture, f"{worst.description} ({worst.id})", worst.command)


def _strip(conditions: Sequence[Condition]) -> Picture:
    thumbnails = [shrink(condition.samples[0].image, THUMBNAIL_PX) for condition in conditions]

    def width(thumbnail: np.ndarray) -> int:
        return round(thumbnail.shape[1] * len(thumbnails[0]) / len(thumbnail))

    strip = np.hstack([cv2.resize(each, (width(each), len(thumbnails[0]))) for each in thumbnails])
    return photo(strip, "The first eye at each level.", side_px=strip.shape[1])
