"""Equal, consecutive runs of a dataset, for the jobs of a cluster's array."""

import re
from dataclasses import dataclass

from fundusforge.errors import InputError


@dataclass(frozen=True)
class Shard:
    """Run ``number`` of ``count``, from 1."""

    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Read ``I/N``. 0 means N, so that arrays numbered from 0 and from 1 both cover the dataset."""
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
        number, count = map(int, match.groups()) if match else (0, 0)
        if not count or number > count:
            raise InputError(f"A shard is I/N, with I from 1 to N or from 0 to N-1, not {text!r}")
        return cls(number or count, count)

    def indices(self, total: int) -> range:
        """Its samples, in a dataset of ``total``."""
        if total < self.count:
            raise InputError(f"{total} samples cannot fill {self.count} shards")
        return range((self.number - 1) * total // self.count, self.number * total // self.count)

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


WHOLE = Shard()
