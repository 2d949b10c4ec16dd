"""A report as one self-contained HTML file, built from a few kinds of block. All text is escaped."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal

Tone = Literal["", "good", "bad", "muted"]

_LATEX = {
    **{character: rf"\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after a row's end they would be options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
}


@dataclass(frozen=True)
class Cell:
    """A table's cell, with an optional smaller ``detail`` such as an interval."""

    text: str
    detail: str = ""
    tone: Tone = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


@dataclass(frozen=True)
class Table:
    """Rows under headings. The first ``text_columns`` are aligned left, and the others right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    caption: str = ""
    text_columns: int = 1

    def plain(self) -> str:
        """The table in aligned columns, for a terminal."""
        rows = [[str(cell) for cell in row] for row in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def markdown(self) -> str:
        """The table in GitHub's Markdown, under its caption."""
        rule = ["---" if index < self.text_columns else "--:" for index in range(len(self.columns))]
        head, *body = ([markdown_text(str(cell)) for cell in row] for row in (self.columns, *self.rows))
        lines = [f"| {' | '.join(row)} |" for row in (head, rule, *body)]
        return "\n".join([markdown_text(self.caption), "", *lines, ""])

    def latex(self) -> str:
        """The table as a LaTeX float, for the booktabs and adjustbox packages."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (self.columns, *self.rows))
        alignment = ("l" * self.text_columns).ljust(len(self.columns), "r")
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.caption)}}}"]
        frame = [
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
        ]
        closing = [r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}", ""]
        return "\n".join([*opening, *frame, head, r"\midrule", *body, *closing])


@dataclass(frozen=True)
class Picture:
    """An embedded picture, as `figures` makes it. ``code`` is a command to show beneath."""

    uri: str
    caption: str = ""
    code: str = ""


@dataclass(frozen=True)
class Gallery:
    """Pictures side by side. A click enlarges one."""

    pictures: Sequence[Picture]
    caption: str = ""


@dataclass(frozen=True)
class Notice:
    """A line that must stand out."""

    text: str
    tone: Tone = "bad"


@dataclass(frozen=True)
class Code:
    """Text to show as typed."""

    text: str


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until asked for."""

    summary: str
    blocks: Sequence["Block"]


Block = str | Table | Picture | Gallery | Notice | Code | Details  # a str is a paragraph


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which also appears in the page's contents."""

    title: str
    blocks: Sequence[Block]


def write_page(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    """Write the page. It holds no script, and loads nothing from elsewhere."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(title=title, subtitle=subtitle, sections=sections)
    path.write_text(page, encoding="utf-8", errors="replace")


def number(value: float, digits: int = 3) -> str:
    """A value with that many decimals; "n/a" for NaN."""
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def markdown_text(text: str) -> str:
    """Text on one line, with whatever Markdown would act on escaped."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.splitlines()))


def _latex(cell: Cell | str) -> str:
    return str(cell).translate(str.maketrans(_LATEX))
