"""Whether users' algorithms score on phantoms as they do on real photographs, and in the same order."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from fundusforge.benchmark.algorithms.base import Algorithm
from fundusforge.benchmark.algorithms.trials import Bench, Trial, run_trials
from fundusforge.benchmark.algorithms.yardsticks import Yardstick, chosen_yardsticks
from fundusforge.benchmark.realism.comparison import Records, error_row, order_row, score_row
from fundusforge.benchmark.realism.rows import Row
from fundusforge.datasets.types import Dataset

CHECK = "algorithms"
LEAST_TAU = 0.7


@dataclass(frozen=True)
class Forecast:
    """One algorithm's mean on one metric. A rank, from 1, is its place among the algorithms on that side."""

    algorithm: str
    metric: str
    label: str
    row: Row
    real_rank: float
    phantom_rank: float


@dataclass(frozen=True)
class Tried:
    """An algorithm's trials on the real photographs and on the phantoms, and the metrics that judge them."""

    algorithm: str
    trials: Sequence[Sequence[Trial]]
    yardsticks: Sequence[Yardstick]

    def name(self, metric: str) -> str:
        """The name of a row, and of the pictures' values behind it."""
        return f"{self.algorithm} {metric}"


def tried(
    name: str, algorithm: Algorithm, sides: Sequence[tuple[str, Dataset]], workers: int | None
) -> Tried:
    """Run an algorithm on the real side and on the phantoms, each at its own size.

    It is judged on the tasks that the real side has truth for, or else on all that it answers.
    """
    bench = Bench(algorithm, 0.5, False, workers)
    with closing(algorithm):
        trials = [
            run_trials(bench, [(data, at) for at in range(len(data))], (len(data), f"the pictures of {side}"))
            for side, data in sides
        ]
    every = chosen_yardsticks([*trials[1], *trials[0]], lambda: sides[1][1][0].truth.measurements)
    shared = [each for each in every if any(each.name in trial.values for trial in trials[0])]
    return Tried(name, trials, shared or every)


def with_scores(records: Records, side: int, algorithms: Sequence[Tried]) -> Records:
    """One side's records, with each algorithm's scores among their values."""

    def scores(index: int) -> dict[str, float]:
        return {
            each.name(yardstick.name): each.trials[side][index].values.get(yardstick.name, np.nan)
            for each in algorithms
            for yardstick in each.yardsticks
        }

    return [replace(record, values={**record.values, **scores(at)}) for at, record in enumerate(records)]


def forecasts(
    real: Records, phantoms: Records, algorithms: Sequence[Tried]
) -> tuple[list[Forecast], list[Row]]:
    """Each algorithm's scores, and the rows of the check: those scores, their mean error and their order."""
    from scipy.stats import rankdata

    found, rows = [], []
    for metric, yardstick in {each.name: each for own in algorithms for each in own.yardsticks}.items():
        rivals = [own for own in algorithms if any(each.name == metric for each in own.yardsticks)]
        names, label = [own.name(metric) for own in rivals], yardstick.label
        scores = [
            score_row(real, phantoms, CHECK, own.name(metric), f"{own.algorithm}, {label}") for own in rivals
        ]
        means = np.array([(row.real.value, row.phantom.value) for row in scores])
        ranks = rankdata(yardstick.worse * means, "min", axis=0, nan_policy="omit").tolist()
        found += [
            Forecast(own.algorithm, metric, label, row, *places)
            for own, row, places in zip(rivals, scores, ranks, strict=True)
        ]
        rows += scores
        if len(rivals) > 1 and np.isfinite(means).all():
            rows.append(error_row(real, phantoms, names, CHECK, f"{metric}_error", f"Mean error, {label}"))
            rows.append(
                order_row(real, phantoms, names, CHECK, f"{metric}_tau", f"Order, {label}", LEAST_TAU)
            )
    return found, rows


def failure_notes(algorithms: Sequence[Tried], sides: Sequence[str]) -> list[str]:
    """Where an algorithm gave no answer."""
    return [
        f"{each.algorithm} gave no answer for {len(causes)} of the {len(trials)} pictures of {side}, which "
        f"count as the worst result. The first: {causes[0]}"
        for each in algorithms
        for side, trials in zip(sides, each.trials, strict=True)
        if (causes := [trial.failure for trial in trials if trial.failure])
    ]
