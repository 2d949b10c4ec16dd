"""Pictures of the images on which each algorithm did worst, with the errors drawn in."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from fundusforge.benchmark.report.figures import photo, shrink
from fundusforge.benchmark.report.page import Picture, number
from fundusforge.benchmark.scoring.answers import read_answer
from fundusforge.benchmark.scoring.entrants import Entrant
from fundusforge.benchmark.scoring.entries import Entry
from fundusforge.benchmark.scoring.results import Scores
from fundusforge.benchmark.scoring.tasks.base import Case, Marks, Task
from fundusforge.benchmark.scoring.tasks.disc import Outline
from fundusforge.benchmark.scoring.tasks.landmarks import Points
from fundusforge.datasets.predictions.on_disk import Filed
from fundusforge.parallel import ordered_map

Pictures = Mapping[tuple[str, str], Sequence[Picture]]  # by part and algorithm, worst first

WORST_CASES = 3
RIGHT, MISSED, FALSE = (255, 255, 255), (0, 200, 255), (255, 190, 0)
_DIMMING = 0.55  # of the photograph under masks
_IMAGES_WORTH_WORKERS = 8  # fewer are drawn sooner than a worker starts
_MARKER_SHARE = 1 / 130  # of the picture's longer side


@dataclass(frozen=True)
class _Wanted:
    task: Task
    algorithm: str
    place: int
    filed: Filed
    caption: str


def worst_cases(
    scores: Scores,
    open_case: Callable[[int], Case],
    entries: Mapping[str, Entry],
    count: int,
    workers: int | None,
) -> Pictures:
    """Up to ``count`` pictures for each task and algorithm. Flawless images are not shown."""
    wanted: dict[int, list[_Wanted]] = defaultdict(list)
    for task in scores.tasks:
        headline = task.metrics[0]
        for entrant in scores.entrants_in(task):
            entered = entrant.role == "algorithm" and task.part in entries[entrant.name].submission.parts
            if not entered or not task.picture_key:
                continue
            for place, index in enumerate(_worst(entrant, task, count)):
                image_id, value = scores.ids[index], entrant.values[headline.name][index]
                filed = entries[entrant.name].filed(image_id)
                caption = f"{image_id}: {headline.label} = {number(value, headline.digits)}"
                wanted[index].append(_Wanted(task, entrant.name, place, filed, caption))
    workers = workers if len(wanted) >= _IMAGES_WORTH_WORKERS else 1
    drawn = ordered_map(partial(_draw_case, open_case), list(wanted.items()), workers=workers)
    pairs = [pair for each in zip(wanted.values(), drawn, strict=True) for pair in zip(*each, strict=True)]
    pictures = defaultdict(list)
    for one, picture in sorted(pairs, key=lambda pair: pair[0].place):
        pictures[one.task.part, one.algorithm].append(picture)
    return pictures


def error_picture(case: Case, task: Task, marks: Marks) -> np.ndarray:
    """The photograph, at the size that a report shows, with a prediction's errors drawn over it."""
    image = case.sample.image
    if marks.true.dtype != bool:
        picture = shrink(image)
        return _with_points(picture, marks, len(picture) / len(image), joined=isinstance(task, Points))
    window = _round_about(marks.true) if isinstance(task, Outline) else np.s_[:, :]
    picture = shrink(image[window]) * np.float32(_DIMMING)
    true, predicted = marks.true[window], marks.predicted[window]
    for mask, colour in ((true & predicted, RIGHT), (true & ~predicted, MISSED), (predicted & ~true, FALSE)):
        share = shrink(mask.view(np.uint8) * np.uint8(255))
        covered = np.nonzero(share)
        # The root keeps an error of a pixel or two visible once the picture is shrunk.
        weight = np.sqrt(share[covered] / 255)[:, None] * (0.45 if colour == RIGHT else 1)
        picture[covered] += weight * (colour - picture[covered])
    return picture.astype(np.uint8)


def _worst(entrant: Entrant, task: Task, count: int) -> list[int]:
    headline = task.metrics[0]
    values = entrant.values[headline.name]
    shortfall = 1 - values if headline.better == "higher" else values
    return [int(index) for index in np.argsort(-shortfall, kind="stable")[:count] if shortfall[index] > 1e-6]


def _draw_case(open_case: Callable[[int], Case], item: tuple[int, list[_Wanted]]) -> list[Picture]:
    case = open_case(item[0])
    tasks = [one.task for one in item[1]]
    predictions = {one.algorithm: one.filed for one in item[1]}
    loaded = {name: read_answer(case, filed, tasks).prediction for name, filed in predictions.items()}
    marked = [(one, one.task.marks(case, loaded[one.algorithm])) for one in item[1]]
    return [photo(error_picture(case, one.task, marks), one.caption) for one, marks in marked]


def _round_about(mask: np.ndarray) -> tuple[slice, slice]:
    """A window that reaches as far again beyond a small shape on every side."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    margin = max(width, height) or max(mask.shape)
    return np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]


def _with_points(picture: np.ndarray, marks: Marks, scale: float, *, joined: bool) -> np.ndarray:
    side = max(picture.shape)
    radius = max(round(side * _MARKER_SHARE * (1.6 if joined else 0.8)), 2)
    thickness = 1 + (radius > 6)
    true, predicted = (
        np.clip((p + 0.5) * scale - 0.5, -side, 2 * side).round() for p in (marks.true, marks.predicted)
    )
    given = np.isfinite(predicted).all(axis=1)
    if joined:
        lines = np.stack([true[given], predicted[given]], axis=1).astype(np.int32)
        cv2.polylines(picture, list(lines), False, RIGHT, 1, cv2.LINE_AA)
    for point in true.astype(int).tolist():
        cv2.circle(picture, point, radius, MISSED, thickness, cv2.LINE_AA)
    for point in predicted[given].astype(int).tolist():
        cv2.drawMarker(picture, point, FALSE, cv2.MARKER_TILTED_CROSS, 2 * radius, thickness, cv2.LINE_AA)
    return picture
