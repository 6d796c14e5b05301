"""The one error that users see."""


class InputError(Exception):
    """A fault that the user can mend. Its message names the cause and the remedy."""
