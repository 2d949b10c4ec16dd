"""What the commands that work through photographs share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fundusforge.cli.wording import counted

if TYPE_CHECKING:
    from fundusforge.detector.tally import Tally

FAILURES_LISTED = 10
_DOUBTS = {"partial": "with values withheld", "uncertain": "uncertain"}

Images = Annotated[list[Path], Argument(help="Photographs, a folder of them, or any dataset.")]
Model = Annotated[Path | None, Option(help="A model from `train`. Default: the bundled one.")]
Networks = Annotated[
    Path | None, Option(metavar="DIR", help="A folder from `train --network`. Default: the bundled networks.")
]
Overlays = Annotated[Path | None, Option(metavar="DIR", help="A new folder for a picture of each result.")]
Optimiser = Annotated[str, Option(help="simplex, powell or annealing.")]


def conclude(outcome: "Tally", output: Path) -> None:
    """Print the closing line. If any photograph failed, give the reasons and exit with status 1."""
    failures = outcome.failures
    for image_id, reason in list(failures.items())[:FAILURES_LISTED]:
        print(f"{image_id}: {reason}", file=sys.stderr)
    line = f"Wrote {output} for {counted(outcome.count - len(failures), 'photograph')}"
    for status, words in _DOUBTS.items():
        if doubted := outcome.notes(status):
            line += f", {len(doubted)} of them {words} (see the column `note`)"
    if failures:
        print(f"{line}; {len(failures)} of {outcome.count} photographs failed", file=sys.stderr)
        raise Exit(1)
    print(line)
