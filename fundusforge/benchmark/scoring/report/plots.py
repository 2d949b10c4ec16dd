"""The curves of a score report."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fundusforge.benchmark.report.figures import colour, plot
from fundusforge.benchmark.report.page import Picture
from fundusforge.benchmark.scoring.entrants import Entrant
from fundusforge.benchmark.scoring.metrics import classes
from fundusforge.benchmark.scoring.report.tables import label_of
from fundusforge.benchmark.scoring.results import Scores
from fundusforge.benchmark.scoring.tasks.base import Task
from fundusforge.benchmark.scoring.tasks.grades import GradeTask
from fundusforge.benchmark.scoring.tasks.landmarks import Points
from fundusforge.benchmark.scoring.tasks.lesions import FROC_FALSE_PER_IMAGE, Lesions, froc_curve
from fundusforge.benchmark.scoring.tasks.masks import pooled_ranking
from fundusforge.benchmark.scoring.tasks.measurements import Measurement, readable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANEL_INCHES = (2.35, 2.3)  # three fill a journal's page, with their text at its true size
_MOST_DOTS = 300  # a series, which keeps the page small
_ERROR_RANGE_R = 2.0

Panel = Callable[["Axes", Scores, Any], None]


def task_plot(scores: Scores, task: Task) -> Picture | None:
    """A task's curves, if it has any. Those with a step for each image are not public."""
    pooled: list[Panel] = []
    by_image: list[Panel] = []
    if task.part == "vessels":
        pooled, by_image = [_roc, _precision_recall], [_spread]
    elif (
        isinstance(task, Lesions)
        and pooled_ranking(scores.entrants_in(task)[0].tallies[task.part]).positives.any()
    ):
        pooled = [_precision_recall, _froc]
    elif isinstance(task, Points):
        by_image = [_errors]
    elif isinstance(task, GradeTask):
        answers = [entrant.gradings(task) for entrant in scores.entrants_in(task)]
        by_image = [partial(_grade_roc, level=level) for level in np.unique(answers[0].true)[1:]]
        by_image += [_reliability] * any(each.probabilities is not None for each in answers)
    panels = pooled + ([] if scores.public else by_image)
    drawers = [partial(panel, scores=scores, task=task) for panel in panels]  # type: ignore[call-arg]
    return (
        _plot(scores, [task], drawers, task.part.rpartition("/")[2], f"{task.title}: curves.")
        if panels
        else None
    )


def measurement_plots(scores: Scores, tasks: Sequence[Measurement]) -> Picture:
    """A Bland-Altman plot for each measurement; a plain scatter where definitions differ."""
    caption = (
        "Bland-Altman plots: the solid line is the bias, and the dashed ones are the limits of agreement."
    )
    return _plot(
        scores, tasks, [partial(_bland_altman, scores, task) for task in tasks], "measurements", caption
    )


def _plot(
    scores: Scores, tasks: Sequence[Task], panels: Sequence[Callable[["Axes"], None]], name: str, caption: str
) -> Picture:
    legend = {label_of(entrant): style["color"] for task in tasks for entrant, style in _series(scores, task)}
    inches = PANEL_INCHES if len(panels) > 1 else (3.4, PANEL_INCHES[1])  # one fills a column
    return plot(panels, caption, 2 if len(panels) == 4 else 3, name=name, panel_inches=inches, legend=legend)


def _series(scores: Scores, task: Task) -> Iterator[tuple[Entrant, dict]]:
    """Each entrant, with the colour that it has in every plot."""
    for index, entrant in enumerate(scores.entrants):
        if task.part in entrant.tallies:
            yield entrant, {"color": colour(index)}


def _grade_roc(axes: "Axes", scores: Scores, task: GradeTask, level: int) -> None:
    for entrant, style in _series(scores, task):
        answers = entrant.gradings(task)
        tally = classes.score_tally(answers.true >= level, answers.scores_from(level))
        fpr, sensitivity = classes.roc_curves(tally(np.ones((1, len(answers.true)))))
        axes.plot(fpr[0], sensitivity[0], **style)
    title = "ROC" if task.levels == 2 else f"ROC, level {level} or more"
    axes.set(title=title, xlabel="False-positive rate", ylabel="Sensitivity")


def _reliability(axes: "Axes", scores: Scores, task: GradeTask) -> None:
    axes.plot([0, 1], [0, 1], color="grey", linewidth=0.6)
    for entrant, style in _series(scores, task):
        if (answers := entrant.gradings(task)).probabilities is not None:
            forecast, happened = answers.forecasts()
            bins = classes.calibration_bins(forecast)
            means = [[each[bins == own].mean() for own in np.unique(bins)] for each in (forecast, happened)]
            axes.plot(*means, marker="o", markersize=3, **style)
    stated = "Stated probability" if task.levels == 2 else "Likeliest level's probability"
    axes.set(title="Calibration", xlabel=stated, ylabel="Share that came true")


def _roc(axes: "Axes", scores: Scores, task: Task) -> None:
    for entrant, style in _series(scores, task):
        fpr, recall, _ = pooled_ranking(entrant.tallies[task.part]).curves()
        axes.plot(np.r_[0, fpr], np.r_[0, recall], **style)
    axes.set(title="ROC, pooled", xlabel="False-positive rate", ylabel="Sensitivity")


def _precision_recall(axes: "Axes", scores: Scores, task: Task) -> None:
    for entrant, style in _series(scores, task):
        _, recall, precision = pooled_ranking(entrant.tallies[task.part]).curves()
        axes.step(np.r_[0, recall], np.r_[precision[0], precision], where="pre", **style)
    axes.set(title="Pixels, pooled", xlabel="Recall", ylabel="Precision", ylim=(0, 1.03))


def _spread(axes: "Axes", scores: Scores, task: Task) -> None:
    for entrant, style in _series(scores, task):
        values = _sorted(entrant.column(task.metrics[0].name))
        axes.plot(
            (np.arange(len(values)) + 0.5) / len(values),
            values,
            marker="." if len(values) < 100 else "",
            **style,
        )
    axes.set(
        title="Each image, worst first", xlabel="Share of images", ylabel=task.metrics[0].label, xlim=(0, 1)
    )


def _froc(axes: "Axes", scores: Scores, task: Task) -> None:
    for entrant, style in _series(scores, task):
        axes.plot(*froc_curve(entrant.tallies[task.part]), marker="o", markersize=3, clip_on=False, **style)
    axes.set_xscale("symlog", linthresh=FROC_FALSE_PER_IMAGE[3])
    axes.xaxis.set_major_formatter("{x:g}")
    right = max(axes.get_xlim()[1], FROC_FALSE_PER_IMAGE[-1])
    axes.set(
        title="FROC", xlabel="False lesions an image", ylabel="Lesion recall", xlim=(0, right), ylim=(0, 1.03)
    )


def _errors(axes: "Axes", scores: Scores, task: Task) -> None:
    for entrant, style in _series(scores, task):
        errors = _sorted(entrant.column(task.metrics[0].name.replace("_px", "_r")))
        shares = np.arange(len(errors) + 1) / len(errors)
        axes.step(np.r_[0, errors, errors[-1] + _ERROR_RANGE_R], np.r_[shares, 1], where="post", **style)
    axes.set(title=task.title, xlabel="Error, in disc radii", ylabel="Share of images within it")
    axes.set(xlim=(0, _ERROR_RANGE_R), ylim=(0, 1.03))


def _bland_altman(scores: Scores, task: Measurement, axes: "Axes") -> None:
    for entrant, style in _series(scores, task):
        step = math.ceil(entrant.count / _MOST_DOTS)
        true, own = (entrant.column(f"{task.column}_{side}")[::step] for side in ("true", "predicted"))
        dots = ((true + own) / 2, own - true) if task.comparable else (true, own)
        axes.plot(*dots, "o", markersize=3.5, alpha=0.7, **style)
        found = scores.agreement(task, entrant)
        for level, line in ((found.bias, "-"), (found.lower_limit, "--"), (found.upper_limit, "--")):
            if task.comparable and math.isfinite(level):
                axes.axhline(level, linestyle=line, linewidth=0.9, color=style["color"])
    if task.comparable:
        axes.axhline(0, color="black", linewidth=0.6)
        axes.set(title=task.title, xlabel="Mean of the two", ylabel="Measured minus true")
    else:
        axes.set(title=task.title, xlabel=f"True {readable(task.true_column)}", ylabel="Measured")


def _sorted(values: np.ndarray) -> np.ndarray:
    return np.sort(values[~np.isnan(values)])
