"""What a model remembers of its columns' values, to tell later rows that are unlike them."""

from typing import NamedTuple

import numpy as np

from fastmine._core.table.scan import profile_columns
from fastmine._core.threads import usable_threads


class Profile(NamedTuple):
    """Float64 arrays by column, of the schema's matrix: dates are days, and levels codes."""

    low: np.ndarray  # NaN, like `high`, where there was no value
    high: np.ndarray
    missing: np.ndarray  # the share of missing values
    n_rows: int = 1  # the weight of those shares when a stream goes on

    def joined(self, other: "Profile") -> "Profile":
        """That of both tables together."""
        n_rows = self.n_rows + other.n_rows
        missing = (self.missing * self.n_rows + other.missing * other.n_rows) / n_rows
        return Profile(
            np.fmin(self.low, other.low), np.fmax(self.high, other.high), missing, n_rows
        )

    def first(self, n_columns: int) -> "Profile":
        low, high, missing = (each[:n_columns] for each in (self.low, self.high, self.missing))
        return Profile(low, high, missing, self.n_rows)

    def without(self, columns: list[int]) -> "Profile":
        """The same, as if those columns had been blank."""
        if not columns:
            return self
        low, high, missing = self.low.copy(), self.high.copy(), self.missing.copy()
        low[columns], high[columns], missing[columns] = np.nan, np.nan, 1
        return Profile(low, high, missing, self.n_rows)


def profile_of(values: np.ndarray, n_threads: int | None = None) -> Profile:
    threads = usable_threads(n_threads, values.size / 4)
    return Profile(*profile_columns(values, threads), len(values))
