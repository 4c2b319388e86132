"""The error for input that a user can mend, which every layer above the compiler raises."""


class InputError(Exception):
    """A case, an array or an argument that cannot be used. The text says which and why."""
