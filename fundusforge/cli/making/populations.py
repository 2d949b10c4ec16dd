"""``fundusforge populations``."""

from typing import Annotated

from typer import Argument


def command(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Check and print this population, or this TOML file.")
    ] = None,
) -> None:
    """List the bundled populations, or print one's recipe to copy and edit."""
    from fundusforge.generator.recipes.catalogue import population_text, populations

    if name is not None:
        return print(population_text(name), end="")
    described = populations()
    width = max(map(len, described))
    for population, description in described.items():
        print(f"{population:{width}}  {description}")
