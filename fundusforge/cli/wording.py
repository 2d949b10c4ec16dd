"""Phrases that several commands print."""


def counted(count: int, noun: str) -> str:
    """Such as ``1 sample`` or ``3 samples``."""
    return f"{count} {noun}{'s' * (count != 1)}"
