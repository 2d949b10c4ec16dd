"""Random streams keyed by seed, index and name, so that no draw shifts another."""

import secrets
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from fundusforge.errors import InputError


def seed_text(seed: int | str | None) -> str:
    """The seed as it is stored. ``7`` and ``"7"`` are one seed; None draws 128 fresh bits."""
    text = str(secrets.randbits(128) if seed is None else seed).strip()
    if not text:
        raise InputError("the seed is empty; give a number or a word, or leave it out")
    return text


@dataclass(frozen=True)
class Streams:
    """The random numbers of one phantom."""

    entropy: int
    index: int

    @classmethod
    def of(cls, seed: str, index: int, training: bool = False) -> "Streams":
        """Training phantoms hash their seed under another personalisation, which no user's seed shares."""
        digest = blake2b(seed.encode(), digest_size=16, person=b"training" if training else b"user")
        return cls(int.from_bytes(digest.digest()), index)

    def generator(self, name: str) -> np.random.Generator:
        """The stream called ``name``, from its start."""
        return np.random.default_rng(self._hash(name))

    def key(self, name: str) -> int:
        """32 bits for a compiled loop to hash."""
        return self._hash(name) % 2**32

    def quantile(self, name: str) -> float:
        """One uniform number, strictly between 0 and 1."""
        return (self.key(name) + 0.5) / 2**32

    def _hash(self, name: str) -> int:
        return int.from_bytes(
            blake2b(f"{self.entropy} {self.index} {name}".encode(), digest_size=16).digest()
        )
