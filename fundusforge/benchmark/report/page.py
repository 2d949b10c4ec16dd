"""A report as one self-contained HTML file, built from a few kinds of block. All text is escaped."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from jinja2 import Environment

Tone = Literal["", "good", "bad", "muted"]  # a good cell is set in bold
_STEM_LETTERS = 80  # of a figure's file name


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
        head, *body = ([_markdown(cell) for cell in row] for row in (self.columns, *self.rows))
        lines = [f"| {' | '.join(row)} |" for row in (head, rule, *body)]
        return "\n".join([markdown_text(self.caption), "", *lines, ""])

    def html(self) -> str:
        """The table alone, for a notebook."""
        return str(_templates().get_template("blocks.html").module.show(self))  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Picture:
    """An embedded picture, as `figures` makes it. ``code`` is a command to show beneath.

    A plot that has a ``name`` can ``save`` itself, in the format that a path's extension names.
    """

    uri: str
    caption: str = ""
    code: str = ""
    name: str = ""
    save: Callable[[Path], None] | None = field(default=None, repr=False, compare=False)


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
class Verbatim:
    """Text to show as typed."""

    text: str


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until asked for."""

    summary: str
    blocks: Sequence["Block"]


Block = str | Table | Picture | Gallery | Notice | Verbatim | Details  # a str is a paragraph


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which also appears in the page's contents."""

    title: str
    blocks: Sequence[Block]


def write_page(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    """Write the page. It holds no script, and loads nothing from elsewhere."""
    page = _templates().get_template("page.html").render(title=title, subtitle=subtitle, sections=sections)
    path.write_text(page, encoding="utf-8", errors="replace")


def save_figures(folder: Path, sections: Sequence[Section]) -> None:
    """Write each plot that has a name to ``figures/NAME.pdf`` and ``figures/NAME.png`` in ``folder``."""
    stems: Counter[str] = Counter()
    for block in blocks_in(sections):
        if isinstance(block, Picture) and block.save:
            stem = re.sub(r"[^a-z0-9_]+", "-", block.name.lower())[:_STEM_LETTERS].strip("-") or "figure"
            stems[stem] += 1
            (folder / "figures").mkdir(exist_ok=True)
            for extension in ("pdf", "png"):
                block.save(folder / "figures" / f"{stem}{f'--{stems[stem]}' * (stems[stem] > 1)}.{extension}")


def blocks_in(blocks: Sequence[Block | Section]) -> Iterator[Block]:
    """Every block, in the page's order, folded ones included."""
    for block in blocks:
        if isinstance(block, Section | Details):
            yield from blocks_in(block.blocks)
        else:
            yield block


def number(value: float, digits: int = 3) -> str:
    """A value with that many decimals; "n/a" for NaN."""
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def markdown_text(text: str) -> str:
    """Text on one line, with whatever Markdown would act on escaped."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.splitlines()))


def _markdown(cell: Cell | str) -> str:
    if isinstance(cell, Cell) and cell.tone == "good":
        return f"**{markdown_text(cell.text)}**{markdown_text(str(cell).removeprefix(cell.text))}"
    return markdown_text(str(cell))


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    loader = FunctionLoader(lambda name: files(__package__).joinpath(name).read_text("utf-8"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
