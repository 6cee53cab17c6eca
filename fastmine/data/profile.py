"""What a model remembers of its columns' values, to tell later rows that are unlike them."""

from typing import NamedTuple

import numpy as np

from fastmine._core.table.scan import profile_columns
from fastmine._core.threads import usable_threads

_QUANTILES, _SAMPLED_ROWS = 16, 256
_GOLDEN = (5**0.5 - 1) / 2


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


def quantiles_of(values: np.ndarray) -> np.ndarray:
    """By column, 16 evenly spaced values of a sorted sample. Missing values come last."""
    sample = np.sort(values[spread_rows(len(values), _SAMPLED_ROWS)], axis=0)
    return sample[(2 * np.arange(_QUANTILES) + 1) * len(sample) // (2 * _QUANTILES)].astype(float)


def spread_rows(n_rows: int, most: int) -> np.ndarray:
    """All rows, or else so many from all over the table, in step with no period that it has."""
    if n_rows <= most:
        return np.arange(n_rows)
    steps = np.arange(most)
    return ((steps + steps * _GOLDEN % 1) * (n_rows / most)).astype(np.intp)
