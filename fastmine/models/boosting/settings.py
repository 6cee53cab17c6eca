"""How boosted trees are grown. docs/boosting.md says how these values were chosen."""

from typing import NamedTuple

import numpy as np

STEP = 10  # trees between two looks at the held-out rows
MAX_TREES = 900  # for each model, before it learns the held-out rows
MORE_TREES = 0.2  # after that, as a share of those that were kept
LATE_RATE = 4  # the most that the rates of trees for the latest rows add up to
_MIN_PATIENCE, _PATIENCE = 30, 0.3  # in trees, and as a share of the best number so far
MIN_GAIN = 1e-5  # as a share of the held-out loss, for each tree
MIN_NATS = 0.004  # of held-out log loss: where classes separate, it falls by a share for ever
_MAX_RATE = 0.25
_TREES_TO_DOUBLE_RATE = 300


class TreeSettings(NamedTuple):
    max_leaves: int
    max_depth: int
    row_share: float  # the most that a tree is grown from, on average
    column_share: float
    min_rows: float  # of the sample, in a leaf
    l2: float  # hessians that draw a leaf's value towards 0
    parent_l2: float  # and towards its parent's
    random_cuts: bool = False  # one for each column, as in extremely randomised trees
    partners: np.ndarray | None = None  # by two columns: whether one leaf may rest on both


def max_bins(n_rows: int) -> int:
    return 128 if n_rows < 50_000 else 255


def learning_rate(n_rows: int, n_trees: int) -> float:
    """Small tables gain from small steps. A model that keeps improving takes larger ones."""
    first = max(0.1 * min(n_rows / 10_000, 1) ** 0.35, 0.03)
    return min(first * (1 + n_trees / _TREES_TO_DOUBLE_RATE), _MAX_RATE)


def patience(best_n_trees: int) -> float:
    return max(_MIN_PATIENCE, _PATIENCE * best_n_trees)


def plain_rate(n_trees: int) -> float:
    return float(np.clip(10 / n_trees, 0.02, 0.5))


def plain(n_rows: int, max_leaves: int | None) -> TreeSettings:
    """For a number of trees that the user gives."""
    row_share = _row_share(n_rows, 25_000) if n_rows > 5000 else 1
    return TreeSettings(
        max_leaves=max_leaves or 31,
        max_depth=256,
        row_share=row_share,
        column_share=1,
        min_rows=min(18, 1 + n_rows // 100) * row_share,
        l2=0.3,
        parent_l2=1,
    )


def members(n_rows: int, max_leaves: int | None) -> list[TreeSettings]:
    """For the models that are averaged: shallow trees, and deep ones with random cuts."""
    doublings = int(np.clip(np.log2(n_rows / 25_000) / 1.5, 0, 2))  # at 70,000 and 200,000 rows
    shallow = TreeSettings(
        max_leaves=max_leaves or 16 << doublings,
        max_depth=max_leaves or 5 + 2 * doublings,
        row_share=_row_share(n_rows, 50_000),
        column_share=0.7,
        min_rows=min(3, 1 + n_rows // 100),
        l2=0.3,
        parent_l2=3,
    )
    deep = shallow._replace(
        max_leaves=max_leaves or 32 << doublings, max_depth=256, column_share=0.9, random_cuts=True
    )
    return [shallow, deep] * (2 if n_rows < 6000 else 1)  # few held-out rows stop by chance


def _row_share(n_rows: int, scale: int) -> float:
    """The sample is the geometric mean of the table's rows and the scale."""
    return min(0.7, float(np.sqrt(scale / n_rows)))
