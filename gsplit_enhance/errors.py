"""The one exception that means "the user's input is wrong"."""


class InputError(ValueError):
    """Bad data or options. Commands print the message, with the file and key, and no traceback."""
