"""The one error that is meant for the user's eyes."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it, gives the cause, and is plain text."""
