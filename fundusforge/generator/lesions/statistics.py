"""The old home of SOURCE."""

from fundusforge.generator.lesions.forms import SOURCE

__all__ = ["SOURCE"]
