"""The one exception that means "the user's input is wrong"."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad data or options. Commands print the message, with the file and key, and no traceback."""


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put a file's name, or a key, in front of the message of any `InputError` from within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
