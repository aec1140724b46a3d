"""The error that the command line shows as one message, with no traceback."""


class KerasCRFError(ValueError):
    """Something that the user can mend. The message names the cause and the remedy."""
