"""Beginning or resuming the journal of an algorithm's results."""

from collections.abc import Iterable, Mapping

from fundusforge import __version__
from fundusforge.benchmark.algorithms.base import Algorithm
from fundusforge.benchmark.algorithms.provenance import Stamps, refuse_changed
from fundusforge.datasets.formats.journal import Journal


def begin(
    journal: Journal,
    algorithm: Algorithm,
    plan: Mapping[str, object],
    seen: Iterable[Stamps],
    *,
    resume: bool,
    overwrite: bool,
) -> None:
    """As `Journal.begin`, and refuse to resume if the algorithm has changed.

    ``seen`` are the files that the journal's attempts were seen to use. The files that the algorithm names
    are those of the first start, since one that has appeared since then is likely to be its own output.
    """
    earlier = journal.plan() if resume else None
    files = earlier.get("files", {}) if earlier else algorithm.files()
    whole = {**algorithm.plan(), **plan, "version of Fundusforge": __version__, "files": files}
    if journal.begin(whole, resume=resume, overwrite=overwrite):
        refuse_changed([files, *seen], journal.output)
