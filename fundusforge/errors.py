"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, option or value cannot be used. The message names it and gives the cause."""
