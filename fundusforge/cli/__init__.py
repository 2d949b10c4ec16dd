"""The ``fundusforge`` command. Each subcommand is the function ``command`` of its own module.

Those modules import the library inside the function, so that ``--help`` answers at once.
"""

import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from fundusforge import __version__
from fundusforge.errors import InputError

COMMANDS = {
    "making": ("demo", "learn", "generate", "populations", "parameters", "publish"),
    "handling": ("info", "show", "verify", "import_", "export"),
    "finding": ("detect", "segment", "measure", "grade", "train"),
    "judging": ("run", "score", "validate", "stress", "table2"),
}

app = typer.Typer(
    help="Synthetic retinal photographs with exact ground truth, and tools to score algorithms on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _group, _names in COMMANDS.items():
    for _name in _names:
        app.command(_name.rstrip("_"))(import_module(f"{__name__}.{_group}.{_name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fundusforge {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command. Bad input and file errors end in one line and exit status 2."""
    notes = logging.StreamHandler()
    notes.setFormatter(logging.Formatter("Note: %(message)s"))
    logging.getLogger("fundusforge").addHandler(notes)
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {_cause(error)}", file=sys.stderr)
        sys.exit(2)
    finally:
        logging.getLogger("fundusforge").removeHandler(notes)


def _cause(error: Exception) -> str:
    """An error's message; the system's own are put as ours are, with the file first."""
    if isinstance(error, OSError) and error.filename and error.strerror and not error.filename2:
        return f"{error.filename}: {error.strerror.lower()}"
    return str(error)
