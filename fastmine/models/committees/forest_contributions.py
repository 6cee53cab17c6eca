"""The Shapley values of a forest. _core/forest/nodes.pxd describes its nodes."""

import numpy as np

from fastmine.data.schema import Encoded
from fastmine.models.committees.forest import Forest, NumberForest
from fastmine.models.committees.forest_codec import (
    CATEGORICAL,
    MIXED_LEAF,
    NODE,
    PURE_LEAF,
    SHARE,
)
from fastmine.models.common.tree_shap import CoveredTrees, new_splits


def of_forest(
    forest: Forest, table: Encoded, output: int, answers: np.ndarray, n_threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the trees' mean by row and input, and the base by row, which add up to `answers`.

    What calibration or a majority vote adds to the mean is shared in proportion to their sizes.
    """
    trees, places, roots = _covered(forest, table.schema.sources)
    values, base = trees.contributions(
        _leaf_values(forest, places, roots, output) / len(forest.roots),
        forest.encoding.transform(table).values,
        lambda rows: forest.bins.code(rows, n_threads, by_column=True).T,
        table.schema.n_inputs,
        n_threads,
    )
    if isinstance(forest, NumberForest):
        values, base = values * forest.unit, forest.centre + forest.unit * base
    sizes = abs(values).sum(axis=1)
    gaps = answers - base - values.sum(axis=1)
    values += abs(values) / np.where(sizes, sizes, 1)[:, None] * gaps[:, None]
    return values, np.where(sizes, base, answers)


def _covered(forest: Forest, sources: np.ndarray) -> tuple[CoveredTrees, np.ndarray, np.ndarray]:
    """The trees, read a level at a time, with each leaf's place and the start of its tree."""
    nodes, roots = forest.nodes.view(NODE), forest.roots
    places, levels = roots + getattr(forest, "n_classes", 0), []
    while len(places):
        levels.append((places, roots))
        goes_on = nodes["kind"][places] < PURE_LEAF
        lefts = roots[goes_on] + nodes["child"][places[goes_on]]
        places, roots = np.column_stack([lefts, lefts + 1]).ravel(), roots[goes_on].repeat(2)
    places, roots = map(np.concatenate, zip(*levels, strict=True))
    is_split = nodes["kind"][places] < PURE_LEAF
    numbers = np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum())
    tests, leaves = forest.nodes[places[is_split]].view(NODE), places[~is_split]
    splits, has_set = new_splits(len(tests)), tests["kind"] == CATEGORICAL
    splits["children"] = numbers[len(forest.roots) :].reshape(-1, 2)
    splits["column"], splits["threshold"] = tests["column"], tests["threshold"]
    splits["shift"] = tests["kind"]
    splits["player"] = sources[forest.encoding.sources][tests["column"]]
    splits["bin_set"][has_set] = range(np.count_nonzero(has_set))
    bin_sets = forest.nodes[(roots[is_split] + tests["child"])[has_set, None] + np.arange(-4, 0)]
    covers = np.ones(len(leaves)) if forest.covers is None else forest.covers[leaves]
    trees = CoveredTrees(splits, numbers[: len(forest.roots)], covers, bin_sets)
    return trees, leaves, roots[~is_split]


def _leaf_values(forest: Forest, places: np.ndarray, roots: np.ndarray, output: int) -> np.ndarray:
    """Each leaf's number, or its share of a class."""
    leaves = forest.nodes[places].view(NODE)
    if isinstance(forest, NumberForest):
        return leaves["child"].view(np.float32).astype(float)
    found = ((leaves["kind"] == PURE_LEAF) & (leaves["child"] == output)).astype(float)
    mixed = np.flatnonzero(leaves["kind"] == MIXED_LEAF)
    places = roots[mixed] + leaves["child"][mixed] + 1
    while len(mixed):
        own = forest.nodes[places].view(SHARE)
        found[mixed] += own["share"] * (own["label"] == output)
        mixed, places = mixed[own["share"] > 0], places[own["share"] > 0] + 1
    return found
