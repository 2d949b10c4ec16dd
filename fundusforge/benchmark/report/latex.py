"""Tables as LaTeX floats at the body text's size. One that is too wide or long is split, never shrunk."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from fundusforge.benchmark.report.page import Cell, Table

Lines = list[str]  # a cell's lines of plain text

_PREAMBLE = "% Needs \\usepackage{booktabs}\n"
_WIDTH_EM = 32.5  # the narrowest text of LaTeX's article class, which is that of 12 pt
_GAP_EM = 1.0  # between columns
_PAGE_LINES = 30
_TEXT_LETTERS, _HEAD_LETTERS = 22, 12  # a line of a text column, and of a heading over numbers
_FLOATS_AT_ONCE = 12  # LaTeX stops if too many wait for a page
_LETTER_EM = {  # in Computer Modern; other small letters and digits are a half, and capitals three quarters
    **dict.fromkeys(".,:;'[]!il", 0.28),
    **dict.fromkeys(" fj", 0.33),
    **dict.fromkeys("()rst", 0.39),
    **dict.fromkeys("bdhknpquvxyµ", 0.56),
    **dict.fromkeys("mw%&@#+=<>-", 0.8),
    **dict.fromkeys("MW", 1.0),
}
_CODE_EM = 4.0  # of a character that is shown as its code
_ESCAPES = {
    **{character: rf"\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after a row's end they would be options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "µ": r"$\mu$",
}
_LETTERS = "ßøØæÆłŁ°"  # which pdfLaTeX's default fonts have, besides these accents on plain letters:
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


def latex_file(tables: Sequence[Table], names: Sequence[str] = ()) -> str:
    """The text of a file to ``\\input``. Each table's label is ``tab:`` and its name, or else its caption."""
    parts, labels = [_PREAMBLE], set()
    for table, name in zip_longest(tables, names[: len(tables)]):
        stem = name or "-".join(re.findall("[a-z0-9]+", table.caption.lower())[:8])
        for content, continued in _floats(table):
            label = next(each for each in _numbered(stem) if each not in labels)
            labels.add(label)
            caption = f"{table.caption.partition('. ')[0]}, continued." if continued else table.caption
            opening = [r"\begin{table}[!htbp]", r"\centering", rf"\caption{{{_escaped(caption)}}}"]
            opening += [
                rf"\label{{tab:{label}}}",
                r"\medskip",
                rf"\setlength{{\tabcolsep}}{{{_GAP_EM / 2}em}}",
            ]
            flush = [r"\clearpage"] * (len(labels) % _FLOATS_AT_ONCE == 0)
            parts.append("\n".join([*opening, content, r"\end{table}", *flush, ""]))
    return "\n".join(parts)


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in range(2, 10**6))


def _floats(table: Table) -> Iterator[tuple[str, bool]]:
    """The content of each float that the table needs, and whether it continues an earlier one."""
    pages: list[list[str]] = [[]]
    used = 0
    for tabular, height in _tabulars(table):
        if used and used + height > _PAGE_LINES:
            pages.append([])
            used = 0
        pages[-1].append(tabular)
        used += height
    return ((("\n" r"\par\medskip" "\n").join(page), place > 0) for place, page in enumerate(pages))


def _tabulars(table: Table) -> Iterator[tuple[str, int]]:
    """Each piece of the table that fits a page, and its height in lines. All repeat the text columns."""
    texts = table.text_columns
    body = [[_lines(cell, place < texts, texts) for place, cell in enumerate(row)] for row in table.rows]
    head = [
        _wrapped(title, _TEXT_LETTERS if place < texts else _HEAD_LETTERS)
        for place, title in enumerate(table.columns)
    ]
    widths = [
        _GAP_EM + max((_width_em(line) for lines in column for line in lines), default=0)
        for column in zip(head, *body, strict=True)
    ]
    for group in _packed(widths[texts:], _WIDTH_EM + _GAP_EM - sum(widths[:texts])):
        places = [*range(texts), *(texts + place for place in group)]
        depth = max(len(head[place]) for place in places)
        heading = _row([[""] * (depth - len(head[place])) + head[place] for place in places], set())
        rows = [
            _row(
                [lines[place] for place in places],
                {i for i, place in enumerate(places) if _is_bold(cells[place])},
            )
            for lines, cells in zip(body, table.rows, strict=True)
        ]
        gap = r"\addlinespace[0.3em]" if any(len(row) > 1 for row in rows) else ""
        for chosen in _packed([len(row) + bool(gap) / 4 for row in rows], _PAGE_LINES - depth):
            content = f"{gap}\n".join("\n".join(rows[place]) for place in chosen)
            opening = rf"\begin{{tabular}}{{@{{}}{('l' * texts).ljust(len(places), 'r')}@{{}}}}"
            lines = [opening, r"\toprule", *heading, r"\midrule", content, r"\bottomrule", r"\end{tabular}"]
            yield "\n".join(lines), depth + 2 + sum(len(rows[place]) for place in chosen)


def _packed(sizes: Sequence[float], room: float) -> list[list[int]]:
    """The indices in runs, each as long as fits the room."""
    runs: list[list[int]] = [[]]
    for index, size in enumerate(sizes):
        if runs[-1] and size + sum(sizes[other] for other in runs[-1]) > room:
            runs.append([])
        runs[-1].append(index)
    return runs


def _lines(cell: Cell | str, is_text: bool, text_columns: int) -> Lines:
    text, detail = (cell.text, cell.detail) if isinstance(cell, Cell) else (cell, "")
    if not is_text:
        return [text, f"({detail.replace(' to ', ', ')})"] if detail else [text]
    return [
        line for part in (text, detail) for line in _wrapped(part, _TEXT_LETTERS - 4 * (text_columns - 1))
    ]


def _wrapped(text: str, letters: int) -> Lines:
    """Lines of about so many letters. A name is broken only if it would crowd out the numbers."""
    longest = min(max(map(len, re.split(r"[\s-]", text))), _TEXT_LETTERS)
    letters = max(letters, longest, _HEAD_LETTERS)
    trials = (textwrap.wrap(text, most) for most in range(letters, 0, -1))
    room = min(0.7 * letters, 0.5 * _TEXT_LETTERS)  # in em
    return next(lines for lines in trials if all(_width_em(line) <= room for line in lines))


def _row(cells: Sequence[Lines], bold: set[int]) -> list[str]:
    rows = [[_escaped(line) for line in lines] for lines in zip_longest(*cells, fillvalue="")]
    for place in bold:
        rows[0][place] = rf"\textbf{{{rows[0][place]}}}"
    return [" & ".join(row) + r" \\" for row in rows]


def _is_bold(cell: Cell | str) -> bool:
    return isinstance(cell, Cell) and cell.tone == "good"


def _width_em(text: str) -> float:
    """About how wide a line is."""
    return sum(
        _LETTER_EM.get(each, 0.75 if each.isupper() else 0.5) if _is_known(each) else _CODE_EM
        for each in text
    )


def _escaped(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", escaped)


def _is_known(character: str) -> bool:
    """Whether pdfLaTeX can set a character with no further package."""
    latin = ord(character) < 0x180 and _ACCENTED.fullmatch(unicodedata.normalize("NFD", character))
    return bool(" " <= character <= "~" or character in _ESCAPES or character in _LETTERS or latin)


def _character(character: str) -> str:
    if _is_known(character):
        return _ESCAPES.get(character, character)
    if not character.isprintable():
        return ""
    # pdfLaTeX would stop at it, so there it shows as its code; XeLaTeX and LuaLaTeX set it.
    return rf"\ifdefined\Umathchar {character}\else U+{ord(character):04X}\fi{{}}"
