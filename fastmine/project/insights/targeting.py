"""Whom to act on: gains, precision, calibration and the threshold, for one class of interest."""

from typing import Any

import numpy as np

from fastmine.data.metrics import wilson_interval
from fastmine.evaluation.intervals import effective_count
from fastmine.project.insights.held_out import HeldOut

_SHARES = np.arange(1, 101) / 100
_AS_GOOD = 0.05  # a threshold that theory suggests is kept, unless another is this much better


def targeting(held_out: HeldOut, interest: int) -> dict[str, Any] | None:
    """None for a model without probabilities, or if the test rows lack the class or all others."""
    is_case = held_out.truth.values == interest
    if held_out.probabilities is None or is_case.all() or not is_case.any():
        return None
    ranking = _Ranking(held_out, interest)
    # Within a run of equal probabilities, rows are taken at random.
    found = np.interp(_SHARES, ranking.at_steps(), ranking.at_steps(ranking.is_case))
    base_rate = float(found[-1])
    return {
        "base_rate": base_rate,
        "shares": _SHARES,
        "recall": (found / base_rate).round(4),
        "precision": (found / _SHARES).round(5),
        "least_probability": ranking.chances[ranking.shares[1:].searchsorted(_SHARES - 1e-9)],
        "calibration": _calibration(ranking),
        "threshold": _threshold(ranking, held_out, interest),
    }


class _Ranking:
    """The rows by falling probability of the class."""

    def __init__(self, held_out: HeldOut, interest: int) -> None:
        assert held_out.probabilities is not None
        self.order = np.argsort(-held_out.probabilities[:, interest], kind="stable")
        self.chances = held_out.probabilities[self.order, interest]
        self.is_case = held_out.truth.values[self.order] == interest
        weights = np.ones(len(self.order)) if held_out.weights is None else held_out.weights
        self.weights = weights[self.order] / weights.sum()
        self.shares = self.running(1)

    def running(self, values: Any) -> np.ndarray:
        """For each n from 0, the weighted sum over the first n rows."""
        return np.r_[0, np.cumsum(self.weights * values)]

    def at_steps(self, values: Any = 1) -> np.ndarray:
        """The same, for each n at which the probability changes."""
        return self.running(values)[np.r_[True, np.diff(self.chances) < 0, True]]

    def count_from(self, thresholds: np.ndarray) -> np.ndarray:
        """How many rows have at least each probability."""
        return (-self.chances).searchsorted(-thresholds, "right")


def _calibration(ranking: _Ranking) -> dict[str, Any]:
    """The stated and the observed rate in groups of rows, which are finer among the likeliest."""
    n_rows, n_groups = len(ranking.order), np.clip(ranking.is_case.sum() // 20, 3, 10)
    by_cases = ranking.running(ranking.chances)
    progress = ranking.shares + by_cases / (by_cases[-1] or 1)
    firsts = progress.searchsorted(progress[-1] * np.arange(1, n_groups) / n_groups)
    ends = np.unique(np.r_[0, ranking.count_from(ranking.chances[firsts.clip(1) - 1]), n_rows])
    sizes = np.diff(ranking.shares[ends]).clip(1e-300)
    observed = (np.diff(ranking.running(ranking.is_case)[ends]) / sizes).clip(0, 1)
    counts = np.array(list(map(effective_count, np.split(ranking.weights, ends[1:-1]))))
    low, high = wilson_interval(observed, counts, 0.95)
    stated = np.diff(by_cases[ends]) / sizes
    return {"stated": stated, "observed": observed, "low": low, "high": high}


def _threshold(ranking: _Ranking, held_out: HeldOut, interest: int) -> dict[str, Any]:
    """The cost at each threshold if there are costs, or else F1, and the threshold to take."""
    found = ranking.running(ranking.is_case)
    top = max(ranking.chances[len(ranking.chances) // 500], 1e-3)
    thresholds = np.unique(_short(np.linspace(top / 100, min(top, 0.99), 60)))
    if (costs := held_out.costs) is None:
        merits = 2 * found / (ranking.shares + found[-1])
        suggested = merits[ranking.count_from(thresholds)].max() / 2  # Lipton et al. (2014)
    else:
        assert held_out.probabilities is not None
        # Below the threshold, a row gets the cheapest of the other classes.
        expected = np.einsum("rt,tp->rp", held_out.probabilities[ranking.order], costs)
        expected[:, interest] = np.inf
        truth = held_out.truth.values[ranking.order]
        otherwise = costs[truth, expected.argmin(axis=1)]
        merits = ranking.running(otherwise - costs[truth, interest]) - ranking.weights @ otherwise
        alarm = np.delete(costs[:, interest] - costs.diagonal(), interest).mean()
        miss = np.delete(costs[interest] - costs[interest, interest], interest).mean()
        suggested = alarm / (alarm + miss) if alarm > 0 < miss else 0.5
    suggested = _short(np.clip([suggested], 1e-6, 0.99))[0]
    thresholds = np.union1d(thresholds, suggested)
    counts = ranking.count_from(thresholds)
    best, own = merits[counts].argmax(), thresholds.searchsorted(suggested)
    lead = merits[counts[best]] - merits[counts[own]]
    chosen = own if lead <= _AS_GOOD * abs(merits[counts[best]]) else best
    n = counts[chosen]
    return {
        "title": "F1" if costs is None else "Cost per row",
        "thresholds": thresholds,
        "figures": abs(merits[counts]),
        "recommended": thresholds[chosen],
        "figure": abs(merits[n]),
        "share": ranking.shares[n],
        "recall": found[n] / found[-1],
        "precision": found[n] / ranking.shares[n] if n else 0.0,
    }


def _short(values: np.ndarray) -> np.ndarray:
    """With two significant digits, as a person would type them."""
    return np.array([float(f"{value:.2g}") for value in values])
