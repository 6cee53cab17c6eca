"""The month, weekday and hour that a date offers to the models as further columns."""

from typing import NamedTuple

import numpy as np

# The levels of each part. The hour is a number from 0 to 23.
PARTS: dict[str, list[str]] = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [],
}
# In days. Within less than one turn of a cycle, a part says nothing that the date does not.
_LEAST_SPAN = {"month": 330, "weekday": 7, "hour": 1}
_MOST_DAYS = 1e8


class Cycle(NamedTuple):
    source: int  # the position of the column of dates
    part: str


def cycle_name(source: str, part: str) -> str:
    return f"{source}.{part}"


def part_of(days: np.ndarray, part: str) -> np.ndarray:
    """For days since 1970: the hour, or the index of the month or weekday. NaN stays NaN."""
    missing = np.isnan(days)
    # The small addition keeps a full hour from being rounded down to the one before.
    hours = np.floor(np.where(missing, 0, days).clip(-_MOST_DAYS, _MOST_DAYS) * 24 + 1e-8)
    whole_days, hour = np.divmod(hours.astype(np.int64), 24)
    if part == "month":
        found = whole_days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    else:
        found = hour if part == "hour" else (whole_days + 3) % 7  # 1970 began on a Thursday
    return np.where(missing, np.nan, found)


def varying_parts(days: np.ndarray) -> dict[str, np.ndarray]:
    """The parts that are worth offering for a column of dates, with their values."""
    present = days[~np.isnan(days)]
    span = np.ptp(present) if len(present) else 0
    parts = {part: part_of(days, part) for part, least in _LEAST_SPAN.items() if span >= least}
    some = np.floor(present[:: 1 + len(present) // 1000]).astype("datetime64[D]")
    if (some == some.astype("datetime64[M]")).all():  # these are months, which have no weekday
        parts.pop("weekday", None)
    return {part: own for part, own in parts.items() if np.nanmin(own) < np.nanmax(own)}
