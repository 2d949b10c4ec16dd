"""The result of a run over many photographs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    """How many photographs there were, and the reason for each ID that failed."""

    count: int
    failures: dict[str, str]
