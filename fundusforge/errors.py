"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, option or value cannot be used. The message names it and gives the cause.

    Parameters
    ----------
    message : str

    Examples
    --------
    >>> fundusforge.open_dataset("absent")
    Traceback (most recent call last):
    fundusforge.errors.InputError: absent: no such file or folder
    """
