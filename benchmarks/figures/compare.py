"""The rules for what counts as a lead, in speed and in accuracy."""

from collections import Counter
from statistics import fmean, geometric_mean, stdev
from typing import NamedTuple

from scipy import stats

from benchmarks.figures.fields import FIELDS, times
from benchmarks.figures.results import group

# Two timings of one call differ by up to about this factor. The jobs tree_fit and tree_pruning
# show it, since both time the same unpruned fits.
TIMING_NOISE = 1.2
WORSE_MARK = "†"


def is_worse(ours, theirs):
    """Whether our row is behind theirs in a measure of quality, by enough to show in print."""
    return any(
        field.better * (ours[key] - theirs[key]) < 0
        and field.format(ours[key]) != field.format(theirs[key])
        for key, field in FIELDS.items()
        if key in ours and key in theirs and field.better
    )


class Ratio(NamedTuple):
    """A peer's time over fastmine's, on one case."""

    case: str
    value: float
    worse: bool  # fastmine's result is of lower quality than the peer's

    @classmethod
    def between(cls, ours, theirs):
        return cls(ours["case"], theirs["seconds"] / ours["seconds"], is_worse(ours, theirs))

    @property
    def outcome(self):
        """A loss is a loss at any quality, but a gain counts only at no worse quality."""
        if self.value < 1 / TIMING_NOISE:
            return "slower"
        if self.worse:
            return "worse"
        return "faster" if self.value > TIMING_NOISE else "level"

    @property
    def counts(self):
        return not self.worse or self.value < 1

    def __str__(self):
        return times(self.value) + f" {WORSE_MARK}" * self.worse


def ratios(rows, ours="fastmine", peer=""):
    """Each case's ratio to the fastest of the peers whose names start with `peer`."""
    found = []
    for case_rows in group(rows, "case").values():
        own = [row for row in case_rows if row["contender"] == ours]
        peers = [row for row in case_rows if row.get("peer") and row["contender"].startswith(peer)]
        if own and peers:
            found.append(Ratio.between(own[0], min(peers, key=lambda row: row["seconds"])))
    return found


class Speed(NamedTuple):
    """The ratios of one job, summed up."""

    ratios: list[Ratio]

    @property
    def counted(self):
        return [ratio.value for ratio in self.ratios if ratio.counts]

    @property
    def typical(self):
        """The geometric mean of the ratios that count, unless they are too few to be typical."""
        return geometric_mean(self.counted) if 2 * len(self.counted) >= len(self.ratios) else None

    @property
    def outcomes(self):
        return Counter(ratio.outcome for ratio in self.ratios)

    @property
    def verdict(self):
        """A job leads only if its typical ratio does, and more than half of all its cases."""
        if (typical := self.typical) is None:
            return "worse quality"
        if typical > TIMING_NOISE and self.outcomes["faster"] > len(self.ratios) / 2:
            return "faster"
        return "slower" if typical < 1 / TIMING_NOISE else "no lead"


class Difference(NamedTuple):
    """Two models' mean accuracies over the sets, and the margin of error of their difference."""

    ours: float
    theirs: float
    margin: float  # half the width of the 95% paired t interval over the sets

    @classmethod
    def between(cls, rows, ours, theirs):
        own, other = (
            {row["case"]: row["accuracy"] for row in rows if row["contender"] == name}
            for name in (ours, theirs)
        )
        differences = [own[case] - other[case] for case in own]
        n_sets = len(differences)
        margin = stats.t.ppf(0.975, n_sets - 1) * stdev(differences) / n_sets**0.5
        return cls(fmean(own.values()), fmean(other[case] for case in own), margin)

    @property
    def verdict(self):
        if abs(self.ours - self.theirs) <= self.margin:
            return "level"
        return "ahead" if self.ours > self.theirs else "behind"
