"""How a grader's answers move with a factor: where they turn, and where they flip for no reason."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fundusforge.benchmark.report.page import Cell, Table
from fundusforge.benchmark.stress.factors import Factor, Level
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.formats.tables import Row

MOST_EYES = 0.5  # the share from which an answer has turned
_REFERRED_FROM = {"dr_grade": 2, "dme_grade": 2, "amd_grade": 2, "quality": 2}  # any other grade from 1


@dataclass(frozen=True)
class Response:
    """One grade of the same eyes at each level of a factor.

    Attributes
    ----------
    grade : a column of grades.csv
    predicted, true : (eyes, levels); NaN where there was no answer, or what decides the grade is out of view
    """

    factor: Factor
    grade: str
    predicted: np.ndarray
    true: np.ndarray

    def __repr__(self) -> str:
        return f"<Response of {self.grade} to {self.factor.name}: turns at {self.turning_level()}>"

    @property
    def cuts(self) -> range:
        """The grades that an eye can reach."""
        return range(1, GRADE_LEVELS[self.grade])

    def shares(self, at_least: int, *, true: bool = False) -> np.ndarray:
        """(levels,) the share of the eyes that are given, or truly have, this grade or a higher one."""
        with np.errstate(invalid="ignore"):
            return ((self.true if true else self.predicted) >= at_least).sum(0) / self.counts

    @property
    def counts(self) -> np.ndarray:
        """(levels,) the eyes that have a true grade."""
        return np.isfinite(self.true).sum(0)

    def turning_level(self, at_least: int | None = None, *, true: bool = False) -> Level | None:
        """The first level at which half of the eyes reach a grade: by default, the one that is referred."""
        shares = self.shares(at_least or _REFERRED_FROM.get(self.grade, 1), true=true)
        levels = zip(self.factor.levels, shares, strict=True)
        return next((level for level, share in levels if share >= MOST_EYES), None)

    @property
    def steady(self) -> np.ndarray:
        """(eyes, levels) the eyes whose truth is as at the first level, and that were answered at both."""
        return (self.true == self.true[:, :1]) & np.isfinite(self.predicted + self.predicted[:, :1])

    @property
    def flipped(self) -> np.ndarray:
        """(eyes, levels) the steady eyes whose answer is not as at the first level."""
        return self.steady & (self.predicted != self.predicted[:, :1])

    def label(self, at_least: int) -> str:
        """A grade and those above it, in words."""
        return self.grade if len(self.cuts) == 1 else f"{self.grade} {at_least} or more"


Responses = Mapping[str, Mapping[str, Response]]  # by factor and grade


def turning_table(responses: Responses) -> Table:
    """Where the grader's answer turns and where the truth does, wherever either does."""
    rows: list[list[Cell | str]] = []
    for response in _each(responses):
        factor = response.factor
        for cut in response.cuts:
            levels = [response.turning_level(cut, true=true) for true in (False, True)]
            if set(levels) - {None, factor.levels[0]}:
                texts = ["never" if level is None else factor.text(level) for level in levels]
                answer = Cell(texts[0], tone="" if levels[0] == levels[1] else "bad")
                rows.append([factor.name, response.label(cut), answer, texts[1]])
    caption = (
        "What it takes: the first level at which half of the eyes are given a grade, and truly have it. "
        "A grade that is not listed under a factor does not turn with it."
    )
    return Table(["Factor", "Grade", "The grader", "The truth"], rows, caption, text_columns=2)


def flip_table(responses: Responses) -> Table:
    """The factors that change an answer while the truth stays, the worst first."""
    found: list[tuple[float, list[Cell | str]]] = []
    for response in _each(responses):
        factor, flips, counts = response.factor, response.flipped.sum(0), response.steady.sum(0)
        realistic = np.array([factor.is_realistic(level) for level in factor.levels])
        cells, shares = [], flips / np.maximum(counts, 1)
        for chosen in (realistic, ~realistic):
            at = int((shares * chosen).argmax())
            flip = Cell(f"{flips[at]} of {counts[at]}", f"at {factor.text(factor.levels[at])}")
            cells.append(
                flip
                if flips[at] and chosen[at]
                else Cell("none" if chosen.any() else "no level", tone="muted")
            )
        if flips.any():
            found.append((max(shares * realistic), [factor.name, response.grade, *cells]))
    caption = "Flips: the most eyes whose answer changed at one level, of those whose true grade did not."
    rows = [row for _, row in sorted(found, key=lambda pair: -pair[0])]
    return Table(["Factor", "Grade", "In the real-world range", "Beyond it"], rows, caption, text_columns=2)


def response_rows(responses: Responses) -> Iterator[Row]:
    """A row for each factor, grade, level and grade that can be reached."""
    for response in _each(responses):
        for cut in response.cuts:
            columns: dict[str, Sequence[float]] = {
                "eyes": response.counts.tolist(),
                "predicted_share": response.shares(cut).tolist(),
                "true_share": response.shares(cut, true=True).tolist(),
                "steady_eyes": response.steady.sum(0).tolist(),
                "flipped_eyes": response.flipped.sum(0).tolist(),
            }
            for index, level in enumerate(response.factor.levels):
                names = {"factor": response.factor.name, "level": level, "grade": response.grade}
                yield {**names, "at_least": cut, **{name: values[index] for name, values in columns.items()}}


def _each(responses: Responses) -> Iterator[Response]:
    return (response for own in responses.values() for response in own.values())
