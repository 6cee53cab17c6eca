"""What fastmine raises and warns about the user's data."""


class DataError(ValueError):
    """The data cannot be used. The message is one line that names the place and the cause."""


class DataWarning(UserWarning):
    """The data was used, but something in it deserves a look."""
