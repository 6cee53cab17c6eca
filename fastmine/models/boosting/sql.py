"""Boosted trees in SQL: a row is binned once, and each tree is a `CASE` on the bins.

Leaves hold whole numbers, which are short, and which all engines read alike.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import frexp, isnan
from typing import Any

import numpy as np

from fastmine._core.hist.binning import MISSING
from fastmine.models.boosting.ensemble import NODE, Ensemble
from fastmine.models.boosting.features import Features
from fastmine.rules.sql.program import Program

_LEAF_BITS = 30
# MariaDB is quickest with few values in a step, but allows only 61 steps.
_MIN_TREES_IN_STEP, _MAX_STEPS = 64, 48


def outputs(ensemble: Ensemble, program: Program) -> list[str]:
    (nodes, values, sizes), n_outputs = ensemble.trees, len(ensemble.offsets)
    quantum = 2.0 ** (frexp(abs(values).max(initial=0))[1] - _LEAF_BITS)
    whole = np.rint(values.astype(np.float64) / quantum).astype(np.int64)
    splits = _splits(nodes, ensemble.features, program)
    trees = [
        (splits[a:b], whole[a * n_outputs : b * n_outputs].reshape(n_outputs, -1))
        for a, b in pairwise([0, *sizes.cumsum().tolist()])
    ]
    if n_outputs == 1 and not program.dialect.is_slow_to_plan_sums:
        sums = [program.total([_case(own, leaves[0].tolist()) for own, leaves in trees])]
    else:
        sums = _sums_in_steps(trees, n_outputs, program)
    unit, offsets = program.double(ensemble.unit * quantum), map(program.double, ensemble.offsets)
    return [f"{offset} + {unit} * {own}" for offset, own in zip(offsets, sums, strict=True)]


def _sums_in_steps(trees: list[Any], n_outputs: int, program: Program) -> list[str]:
    """Each tree is a variable: its leaf's value, or its index for several outputs to look up."""
    sums, element = [program.double(0)] * n_outputs, program.dialect.element
    size = max(_MIN_TREES_IN_STEP, -(-len(trees) // _MAX_STEPS))
    for start in range(0, len(trees), size):
        some = trees[start : start + size]
        cases = [
            _case(own, leaves[0].tolist() if n_outputs == 1 else range(len(own)))
            for own, leaves in some
        ]
        names = program.bind(sums + cases, [float] * n_outputs + [int] * len(some))
        found = list(zip(some, names[n_outputs:], strict=True))
        for k in range(n_outputs):
            terms = (own if n_outputs == 1 else element(tree[1][k], own) for tree, own in found)
            sums[k] = program.total([names[k], *terms])
    return sums


def _bins(features: Features, program: Program) -> Iterator[tuple[str, bool]]:
    """For each feature its bin, and whether that may be the one of missing values."""
    names, fills = program.read(features.sources.tolist()), features.fills.tolist()
    for i, (start, end) in enumerate(pairwise(features.starts.tolist())):
        keys, source = features.keys[start:end], features.sources.item(i)
        if features.is_categorical[i]:
            # The last key is that of a missing value.
            bins = np.roll(keys, 1).astype(np.int64)
            yield program.dialect.element(bins, names[source]), MISSING in bins
        else:
            missing = MISSING if isnan(fills[i]) else int(keys.searchsorted(fills[i]))
            yield program.interval(names[source], keys, 0, missing), missing == MISSING


def _splits(nodes: np.ndarray, features: Features, program: Program) -> list[tuple[int, str, str]]:
    """For each node: the leaf that it splits, its test, and the opposite test."""
    bins = list(_bins(features, program))
    names, splits = program.bind((own for own, _ in bins), int), []
    for column, parent, shift, threshold in nodes.view(NODE).tolist():
        name, may_be_missing = names[column], bins[column][1]
        if shift == 0 or (shift == 1 and not may_be_missing):
            tests = f"{name}>{threshold - shift}", f"{name}<{threshold - shift + 1}"
            tests = tests if threshold >= shift else ("1=1", "1=0")
        elif threshold == 0:
            tests = f"{name}<>{256 - shift}", f"{name}={256 - shift}"
        else:
            shifted = f"({name}+{shift})%256"
            tests = f"{shifted}>{threshold}", f"{shifted}<={threshold}"
        splits.append((parent, *tests))
    return splits


def _case(splits: list[tuple[int, str, str]], leaves: Sequence[int]) -> str:
    """One tree. Only the smaller side of a split is nested, so 256 leaves nest at most 8 deep."""
    arms, sizes = [f"ELSE {leaf}" for leaf in leaves], [1] * len(leaves)

    def subtree(i: int) -> str:
        return f"CASE {arms[i]} END" if sizes[i] > 1 else str(leaves[i])

    for i in range(len(leaves) - 1, 0, -1):
        parent, passes, fails = splits[i]
        if parent >= i:  # in a damaged file; no row is in such a leaf yet
            continue
        small, large, test = (
            (i, parent, passes) if sizes[i] <= sizes[parent] else (parent, i, fails)
        )
        arms[parent] = f"WHEN {test} THEN {subtree(small)} {arms[large]}"
        sizes[parent] += sizes[i]
    return subtree(0)
