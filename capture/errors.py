"""The one error that users see."""


class InputError(Exception):
    """A fault that the user can mend. Its message names the cause and the remedy."""


def describe_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}." if error.filename else f"{cause}."
