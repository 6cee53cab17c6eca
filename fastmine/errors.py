"""What fastmine raises and warns about the user's data."""


class DataError(ValueError):
    """The data cannot be used. The message is one line that names the place and the cause."""


class ForeignModelError(DataError):
    """The model, or a member of it, is not one of fastmine's own, so no file can hold it."""


class DataWarning(UserWarning):
    """The data was used, but something in it deserves a look."""
