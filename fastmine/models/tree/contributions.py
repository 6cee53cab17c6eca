"""The Shapley values of a single tree."""

import numpy as np

from fastmine._core.tree.nodes import find_sides
from fastmine.data.schema import Encoded
from fastmine.models.common.tree_shap import CoveredTrees, new_splits
from fastmine.models.tree.fitted import Tree
from fastmine.models.tree.outcomes import Values
from fastmine.rules.routing import fill_missing


def of_tree(
    tree: Tree, table: Encoded, output: int, n_threads: int | None
) -> tuple[np.ndarray, float]:
    """Those of a number or of a class's probability by row and input, and the base.

    Each test is a column of bins of its own, which holds the side that each row takes.
    """
    (nodes, terms), outcomes = tree.router, tree.outcomes
    is_split = nodes["right"] != 0
    places = np.flatnonzero(is_split)
    numbers = np.where(is_split, is_split.cumsum() - 1, ~tree.router.leaf_numbers)
    tests, splits = nodes[places], new_splits(len(places))
    splits["children"] = numbers[np.column_stack([places + 1, places + tests["right"]])]
    splits["column"], splits["player"] = range(len(places)), tree.schema.sources[tests["column"]]
    return CoveredTrees(splits, numbers[:1], nodes["weight"][~is_split]).contributions(
        outcomes.predictions if isinstance(outcomes, Values) else outcomes.probabilities[:, output],
        fill_missing(table, tree.fills),
        lambda rows: find_sides(tests, terms, rows),
        tree.schema.n_inputs,
        n_threads,
    )
