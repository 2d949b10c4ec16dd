"""Tables of grades: our grades.csv, and those of IDRiD, EyePACS, APTOS, Messidor, REFUGE and their like."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.formats.records import by_name
from fundusforge.datasets.formats.tables import CsvTable, column_name

# The grade of each column that a prediction may have: a class, its probability, or that of one level.
GRADE_COLUMNS = {
    column: grade
    for grade, levels in GRADE_LEVELS.items()
    for column in (
        grade,
        *[f"{grade}_probability"] * (levels == 2),
        *(f"{grade}_p{k}" for k in range(levels)),
    )
}
_HEADINGS = {
    "dr_grade": r"(adjudicated_)?(dr|(diabetic_)?retinopathy|icdr)(_(grade|level|severity|stage))?",
    "referable_dr": r"referr?able(_dr)?|rdr",
    "dme_grade": r"risk_of_macular_o?edema|(dme|macular_o?edema)_(grade|risk)",
    "glaucoma": r"(label_)?glaucoma(_(label|1|diagnosis))?",
    "amd_grade": r"amd_(grade|stage)",
    "quality": r"(image_)?quality(_grade)?",
}
_PROBABILITY = r"prob|probability|risk|score"
# These headings could be of any grade.
_ANY_CLASS = r"label|grade|class|level|diagnosis|pred|prediction|predicted|output|target"
_YES_OR_NO = {"no": 0, "false": 0, "negative": 0, "normal": 0, "yes": 1, "true": 1, "positive": 1}
_WORDS = {
    "dr_grade": {"no_dr": 0, "normal": 0, "none": 0, "mild": 1, "moderate": 2, "severe": 3}
    | {"mild_npdr": 1, "moderate_npdr": 2, "severe_npdr": 3}
    | dict.fromkeys(("proliferative", "proliferative_dr", "proliferate_dr", "pdr"), 4),
    "referable_dr": _YES_OR_NO | {"non_referable": 0, "referable": 1},
    "glaucoma": _YES_OR_NO | {"non_glaucoma": 0, "nrg": 0, "glaucoma": 1, "glaucomatous": 1, "rg": 1},
    "amd_grade": {"none": 0, "early": 1, "intermediate": 2, "late": 3},
    "quality": {"good": 0, "usable": 1, "reject": 2},
}


def grade_headings(table: CsvTable, asked: Collection[str] = ()) -> dict[str, str]:
    """Our column for each heading that holds grades.

    A heading such as ``label`` is of the one grade in ``asked``, or of retinopathy in Kaggle's tables.
    """
    found = {heading: column for heading in table.columns if (column := _column(heading))}
    grades = [grade for grade in GRADE_LEVELS if grade in asked]
    if len(grades) != 1 and _is_kaggles(table):
        grades = ["dr_grade"]
    if len(grades) == 1 and grades[0] not in {GRADE_COLUMNS[column] for column in found.values()}:
        for heading in table.columns:
            name = grades[0] if re.fullmatch(_ANY_CLASS, heading) else f"{grades[0]}_{heading}"
            if heading not in found and (column := _column(name)):
                found[heading] = column
    columns = list(found.values())
    for column in {column for column in columns if columns.count(column) > 1}:
        first, second, *_ = (heading for heading in found if found[heading] == column)
        table.refuse(None, f"{first} and {second} could both be {column}; keep one")
    return found


def read_grades(table: CsvTable, headings: dict[str, str], *, truth: bool) -> dict[str, dict[str, float]]:
    """Each name's grades, without its empty cells. True ones are whole levels, and have no probabilities."""
    headings = {
        heading: column for heading, column in headings.items() if not truth or column in GRADE_LEVELS
    }
    spelt = {
        h: [str(_WORDS.get(c, {}).get(column_name(cell), cell)) for cell in table.text(h)]
        for h, c in headings.items()
    }
    values = replace(table, cells=table.cells.assign(**spelt)).numbers(list(headings))
    for (heading, column), levels in zip(headings.items() if truth else (), values.T, strict=False):
        for row in np.flatnonzero(~np.isin(levels, range(GRADE_LEVELS[column])) & ~np.isnan(levels)).tolist():
            highest = GRADE_LEVELS[column] - 1
            table.refuse(
                row, f"{heading} is {levels[row]:g}; expected a level from 0 to {highest}, or nothing"
            )
    rows = (zip(headings.values(), row, strict=True) for row in values.tolist())
    return by_name(table, ({column: value for column, value in row if not math.isnan(value)} for row in rows))


def _column(heading: str) -> str | None:
    for grade, names in _HEADINGS.items():
        endings = rf"(_(?P<share>{_PROBABILITY})|_(p|prob|probability)_?(?P<level>\d))?"
        if match := re.fullmatch(f"(?:{names}){endings}", heading):
            column = grade + (
                "_probability" if match["share"] else f"_p{match['level']}" if match["level"] else ""
            )
            return column if column in GRADE_COLUMNS else None
    return None


def _is_kaggles(table: CsvTable) -> bool:
    """Whether its grades are those of EyePACS (``level``) or of APTOS (``diagnosis``, from 0 to 4)."""
    is_aptos = table.id_heading == "id_code" or bool({"3", "4"} & set(table.text("diagnosis")))
    return "level" in table.columns or ("diagnosis" in table.columns and is_aptos)
