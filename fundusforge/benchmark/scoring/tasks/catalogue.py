"""Every task, and the scoring of one prediction in memory."""

from collections.abc import Callable, Collection, Iterable, Sequence

from fundusforge.benchmark.algorithms.answers import given_prediction
from fundusforge.benchmark.scoring.tasks.base import Case, Outcome, Task
from fundusforge.benchmark.scoring.tasks.disc import Outline
from fundusforge.benchmark.scoring.tasks.geometry import Junctions, Widths
from fundusforge.benchmark.scoring.tasks.grades import GradeTask
from fundusforge.benchmark.scoring.tasks.landmarks import Arch, DiscCentre, Fovea, Laterality
from fundusforge.benchmark.scoring.tasks.lesions import Lesions
from fundusforge.benchmark.scoring.tasks.measurements import Measurement
from fundusforge.benchmark.scoring.tasks.vessels import ArteryVein, Vessels
from fundusforge.datasets.diagnoses import GRADE_LEVELS, LESION_KINDS
from fundusforge.datasets.predictions.on_disk import parts_of
from fundusforge.datasets.types import Prediction, Sample
from fundusforge.errors import InputError

FIXED_TASKS = (
    *(Vessels(), ArteryVein(), Outline("disc"), Outline("cup")),
    *(DiscCentre(), Fovea(), Arch(), Laterality()),
    *(Widths(), Junctions("bifurcations"), Junctions("crossings")),
)
TASK_NAMES = (
    *dict.fromkeys(name for task in FIXED_TASKS for name in task.names),
    "measurements",
    "lesions",
    *LESION_KINDS,
    "grades",
    *GRADE_LEVELS,
)


def tasks_for(parts: Collection[str], true_columns: Callable[[], Collection[str]] = tuple) -> list[Task]:
    """The tasks of these parts, in the report's order. ``true_columns`` gives the truth's measurements."""
    named = [part.partition("/") for part in sorted(parts)]
    return [
        *(task for task in FIXED_TASKS if task.part in parts),
        *(Lesions(kind) for group, _, kind in named if group == "lesions"),
        *(GradeTask(column) for column in GRADE_LEVELS if f"grades/{column}" in parts),
        *(Measurement(column, true_columns()) for group, _, column in named if group == "measurements"),
    ]


def score_case(case: Case, prediction: Prediction, tasks: Iterable[Task]) -> dict[str, Outcome]:
    """The outcome of each task that the case has truth for, by its part."""
    return {task.part: task.score(case, prediction) for task in tasks if task.has_truth(case)}


def score_prediction(
    sample: Sample,
    prediction: object,
    parts: str | Sequence[str] | None = None,
    *,
    threshold: float = 0.5,
    resize: bool = False,
) -> dict[str, float]:
    """Score one prediction against one sample's truth, without files.

    Parameters
    ----------
    sample
        A picture with its truth.
    prediction
        A `Prediction`, or anything else that a function may return to `run`. None fails every part.
    parts
        The tasks, such as ``vessels``, ``disc_centre``, ``lesions/drusen`` or ``grades/dr_grade``. By default
        they are those that the prediction answers. One that it lacks counts as a failure.
    threshold, resize
        As for `score`.

    Returns
    -------
    dict
        The values of per_image.csv's columns, by name.

    Examples
    --------
    >>> eye = fundusforge.phantoms(1, seed=0, camera="drive")[0]
    >>> fundusforge.score_prediction(eye, {"disc": eye.truth.disc})["disc_dice"]
    1.0
    """
    asked = [parts] if isinstance(parts, str) else parts
    answer = given_prediction(prediction, asked[0].split("/")[-1] if asked and len(asked) == 1 else None)
    tasks = tasks_for(parts_of(answer) if asked is None else asked, sample.truth.measurements.keys)
    if unknown := sorted(set(asked or ()) - {task.part for task in tasks}):
        fixed = ", ".join(task.part for task in FIXED_TASKS)
        named = "lesions/KIND, grades/NAME, measurements/NAME"
        raise InputError(f"Unknown part {unknown[0]!r}. Choose from {fixed}, {named}")
    outcomes = score_case(Case(sample, threshold, resize), answer, tasks)
    return {name: float(value) for outcome in outcomes.values() for name, value in outcome.values.items()}


def task_name(typed: str) -> str:
    """A value of ``--task``, in any letter case and with hyphens or underscores, as TASK_NAMES spells it."""
    name = typed.lower().replace("-", "_")
    if name not in TASK_NAMES:
        raise InputError(f"Unknown task {typed!r}. Choose from {', '.join(TASK_NAMES)}")
    return name
