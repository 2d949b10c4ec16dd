"""``fundusforge parameters``."""

from typing import Annotated

from typer import Argument, Option

from fundusforge.errors import InputError


def command(
    word: Annotated[str, Argument(metavar="[WORD]", help="List only the parameters that mention this.")] = "",
    markdown: Annotated[bool, Option("--markdown", help="Print a Markdown table.")] = False,
) -> None:
    """List what recipes and --set can change, with units, defaults and ranges."""
    from fundusforge.generator.recipes.catalogue import markdown_table, parameter_rows

    rows = [row for row in parameter_rows() if word.casefold() in f"{row.key} {row.meaning}".casefold()]
    if not rows:
        raise InputError(f"no parameter mentions {word!r}")
    if markdown:
        return print(markdown_table(rows))
    for row in rows:
        print(f"{row.key} = {row.default}\n    {row.meaning} [{f'{row.range} {row.unit}'.strip()}]")
