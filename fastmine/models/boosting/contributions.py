"""The Shapley values of boosted trees."""

from weakref import WeakKeyDictionary

import numpy as np

from fastmine.data.schema import Encoded
from fastmine.models.boosting.ensemble import NODE, Ensemble
from fastmine.models.common.tree_shap import CoveredTrees, new_splits

# Making these takes ten times as long as one row's contributions.
_COVERED = WeakKeyDictionary[Ensemble, CoveredTrees]()


def of_ensemble(
    ensemble: Ensemble, table: Encoded, output: int, n_threads: int | None
) -> tuple[np.ndarray, float]:
    """Those of one output by row and input, and its base."""
    sizes, n_outputs = ensemble.trees.sizes, len(ensemble.offsets)
    firsts = sizes.cumsum() - sizes
    shifts = (firsts * (n_outputs - 1) + output * sizes).repeat(sizes)
    if ensemble not in _COVERED:
        _COVERED[ensemble] = _covered(ensemble, table.schema.sources)
    values, base = _COVERED[ensemble].contributions(
        ensemble.trees.values[np.arange(len(shifts)) + shifts],
        table.values,
        lambda rows: ensemble.features.by_column(rows, n_threads),
        table.schema.n_inputs,
        n_threads,
    )
    values *= ensemble.unit
    return values, ensemble.offsets[output] + ensemble.unit * base


def _covered(ensemble: Ensemble, sources: np.ndarray) -> CoveredTrees:
    """Node i splits the leaf `parent`, which goes left, from the leaf i.

    So what follows on either side is the next node that splits that leaf, or else the leaf itself.
    """
    nodes, sizes = ensemble.trees.nodes.view(NODE), ensemble.trees.sizes
    firsts = sizes.cumsum() - sizes
    heads = ~np.arange(len(nodes))  # by leaf: the first of the splits so far that divides it
    splits = new_splits(len(nodes) - len(sizes))
    for i in range(sizes.max() - 1, 0, -1):
        trees = np.flatnonzero(sizes > i)
        own = firsts[trees] + i
        parents, numbers = firsts[trees] + nodes["parent"][own], own - trees - 1
        splits["children"][numbers] = np.column_stack([heads[parents], heads[own]])
        heads[parents] = numbers
    tests = np.delete(nodes, firsts)
    for name in ("column", "shift", "threshold"):
        splits[name] = tests[name]
    splits["player"] = sources[ensemble.features.sources[tests["column"]]]
    covers = np.ones(len(nodes)) if ensemble.covers is None else ensemble.covers
    return CoveredTrees(splits, heads[firsts], covers)
