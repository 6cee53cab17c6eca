"""A model's answers for the rows that it had not seen, and where and when it does worst on them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.folds import Fold, as_generator, rows_together
from fastmine.data.metrics import mean, row_log_losses
from fastmine.data.schema import Kind
from fastmine.data.target import Target
from fastmine.evaluation.study import Outcome, Study
from fastmine.models.tree import SSVTreeRegressor
from fastmine.project.problem import Problem
from fastmine.rules.conditions import brief

_GROUPED_ROWS, _GROUPED_CELLS = 20_000, 500_000
_MIN_GROUP_ROWS, _MIN_GROUP_SHARE = 20, 0.02
_N_GROUPS = 4
_CLEARLY_WORSE = 1.3, 3.0  # a group's loss as a multiple of the mean, and in standard errors above
_N_PERIODS = 12


class HeldOut(NamedTuple):
    """By test row, fold after fold."""

    rows: np.ndarray  # in the problem's table
    truth: Target
    predicted: np.ndarray
    probabilities: np.ndarray | None
    weights: np.ndarray | None
    costs: np.ndarray | None  # by true and predicted class

    @classmethod
    def of(cls, study: Study, folds: list[Fold], outcomes: Sequence[Outcome]) -> "HeldOut":
        rows = np.concatenate([fold.test for fold in folds])
        parts = [each.probabilities for each in outcomes if each.probabilities is not None]
        return cls(
            rows,
            study.target.take(rows),
            np.concatenate([each.predicted for each in outcomes]),
            np.concatenate(parts) if len(parts) == len(outcomes) else None,
            study.weights_of(rows),
            study.cost_matrix,
        )

    def losses(self, ranked_by: str) -> tuple[str, np.ndarray]:
        """The name of a loss, and each row's. It is the one that ranks, if single rows have it."""
        values = self.truth.values
        if self.truth.classes is None:
            return "RMSE", (self.predicted - values) ** 2
        if ranked_by == "cost" and self.costs is not None:
            return "Cost per row", self.costs[values, self.predicted]
        if ranked_by == "log_loss" and self.probabilities is not None:
            return "Log loss", row_log_losses(self.probabilities, values)
        return "Error rate", (self.predicted != values).astype(float)

    def mean(self, values: np.ndarray, part: Any = slice(None)) -> float:
        return mean(values[part], None if self.weights is None else self.weights[part])

    def quantiles(self, values: np.ndarray, levels: Any, part: Any = slice(None)) -> np.ndarray:
        if self.weights is None:
            return np.quantile(values[part], levels)
        return np.quantile(values[part], levels, method="inverted_cdf", weights=self.weights[part])


def worst_groups(problem: Problem, held_out: HeldOut, ranked_by: str) -> dict[str, Any]:
    """Rules for the rows with the highest loss.

    A small tree finds them on half of the rows, and their figures come from the other half. Rows
    that shared a fold share a half, or one odd group would confirm its own rule.
    """
    title, losses = held_out.losses(ranked_by)
    power, (factor, n_errors) = 0.5 if title == "RMSE" else 1, _CLEARLY_WORSE
    overall, table = held_out.mean(losses), problem.table
    found: dict[str, Any] = {"title": title, "overall": overall**power, "groups": []}
    order = as_generator(0).permutation(len(losses))
    n_rows = min(_GROUPED_ROWS, max(_GROUPED_CELLS // len(table.schema), 1000))
    together = rows_together(table)
    units = held_out.rows if together is None else together[held_out.rows]
    is_learnt = as_generator(1).permutation(units.max() + 1)[units[order]] % 2 == 0
    learnt, tested = order[is_learnt][:n_rows], order[~is_learnt][: 5 * n_rows]
    if min(len(learnt), len(tested)) < 4 * _MIN_GROUP_ROWS or not 0 < overall < np.inf:
        return found
    least = max(_MIN_GROUP_ROWS, int(_MIN_GROUP_SHARE * len(learnt)))
    tree = SSVTreeRegressor(pruning=None, max_depth=3, max_leaf_nodes=6, min_samples_leaf=least)
    rows = replace(table.take(held_out.rows[learnt]), groups=None, times=None)
    rules = tree.fit(rows, losses[learnt] ** power).rules_
    fired = rules.apply(table.take(held_out.rows[tested]))
    usual = max(overall, held_out.mean(losses, tested))  # the whole half may be worse
    for i, rule in enumerate(rules):
        if len(own := tested[fired == i]) < _MIN_GROUP_ROWS:
            continue
        loss, error = held_out.mean(losses, own), losses[own].std() / len(own) ** 0.5
        if loss**power > factor * usual**power and loss > usual + n_errors * error:
            conditions = list(map(brief, rule.conditions))
            share = held_out.mean(np.isin(np.arange(len(losses)), own).astype(float), tested)
            found["groups"].append({"conditions": conditions, "share": share, "loss": loss**power})
    found["groups"] = sorted(found["groups"], key=lambda group: -group["loss"])[:_N_GROUPS]
    return found


def over_time(problem: Problem, held_out: HeldOut, ranked_by: str) -> dict[str, Any] | None:
    """The loss in periods with equally many test rows, if the rows have a time."""
    if not (time := problem.data.time):
        return None
    (title, losses), times = held_out.losses(ranked_by), time.values[held_out.rows]
    ends = np.nanquantile(times, np.arange(1, _N_PERIODS) / _N_PERIODS)
    periods = np.where(np.isnan(times), -1, ends.searchsorted(times))
    parts = [periods == period for period in np.unique(periods[periods >= 0])]
    power, schema = 0.5 if title == "RMSE" else 1, problem.columns.schema
    are_dates = not time.columns or schema.kinds[time.columns[0]] is Kind.DATE
    return {
        "title": title,
        "are_dates": are_dates,
        "times": [np.median(times[part]) for part in parts],
        "losses": [held_out.mean(losses, part) ** power for part in parts],
    }


def residuals(held_out: HeldOut) -> dict[str, Any]:
    """For a numeric target: how the true values and the errors spread, by the prediction."""
    predicted, truth = held_out.predicted, held_out.truth.values
    errors, order = truth - predicted, np.argsort(predicted, kind="stable")
    parts = np.array_split(order, np.clip(len(order) // 40, 1, 20))
    low, high = np.quantile(np.r_[predicted, truth], [0.002, 0.998])
    reach = float(held_out.quantiles(abs(errors), 0.99)) or 1.0
    span, n_cells = (low, high + (high == low) * (abs(low) or 1)), 20 if len(order) < 2000 else 40
    grid, _, _ = np.histogram2d(predicted, truth, n_cells, [span, span], weights=held_out.weights)
    counts, _ = np.histogram(errors, 31, (-reach, reach), weights=held_out.weights)
    return {
        "span": span,
        "grid": (grid / (grid.max() or 1)).round(4),
        "predicted": [np.median(predicted[part]) for part in parts],
        "quantiles": np.array(
            [held_out.quantiles(errors, [0.05, 0.5, 0.95], own) for own in parts]
        ).T,
        "reach": reach,
        "shares": counts / (counts.sum() or 1),
        "within": held_out.quantiles(abs(errors), [0.5, 0.9]),
    }
