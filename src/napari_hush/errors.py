"""The one exception that users are meant to read."""


class HushError(Exception):
    """Something the user can mend. The message names the cause and the way out."""
