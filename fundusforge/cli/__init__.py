"""The ``fundusforge`` command. Each subcommand is the function ``command`` of its own module.

Those modules import the library inside the function, so that ``--help`` answers at once.
"""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from fundusforge.errors import InputError

COMMANDS = (
    *("demo", "learn", "generate", "populations", "parameters", "info", "show", "verify", "import_"),
    *("export", "detect", "segment", "measure", "train", "table2", "run", "score", "validate"),
    *("stress", "publish"),
)

app = typer.Typer(
    help="Synthetic retinal photographs with exact ground truth, and tools to score algorithms on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    if find_spec(f"{__name__}.{_name}"):
        app.command(_name.rstrip("_"))(import_module(f"{__name__}.{_name}").command)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    """Run the command. Bad input and file errors end in one line and exit status 2."""
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
