"""Saving and loading a forest. _core/forest/nodes.pxd describes the nodes, saved as `twigs`."""

import numpy as np

from fastmine._core.forest.calibration import MAX_SLOPE, MIN_PRIOR, MIN_SLOPE
from fastmine.data.codec import read_cells
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.codec import read_bin_keys, read_encoding, write_encoding
from fastmine.data.schema import Kind, Schema
from fastmine.models.committees.calibration import Calibration
from fastmine.models.committees.forest import ClassForest, Forest, NumberForest
from fastmine.record import Fields, Record, fields_of

NODE = np.dtype([("child", "u4"), ("column", "u2"), ("threshold", "u1"), ("kind", "u1")])
SHARE = np.dtype([("label", "u4"), ("share", "f4")])
CATEGORICAL, PURE_LEAF, MIXED_LEAF, VALUE_LEAF = 2, 3, 4, 5
_SCALE = "centre unit low high"


def write_forest(forest: Forest) -> Fields:
    fields = {
        "bins": fields_of(forest.bins, "keys starts counts fills"),
        "twigs": forest.nodes,
        **fields_of(forest, "roots importances covers"),
        **write_encoding(forest.encoding),
    }
    if isinstance(forest, ClassForest):
        return fields | {"calibration": forest.calibration and forest.calibration._asdict()}
    return fields | fields_of(forest, _SCALE)


def read_forest(record: Record, schema: Schema, n_classes: int) -> Forest:
    """A forest for numbers has no classes."""
    words = record.array("twigs", "u8", None)
    roots = record.indices("roots", None, below=len(words))
    encoding = read_encoding(record, schema, n_classes)
    _check_descents(record, words, roots, len(encoding.schema), n_classes)
    importances = record.floats("importances", len(schema), least=0)
    bins, covers = _read_bins(record.record("bins"), encoding.schema), None
    if record.has("covers"):
        covers = record.floats("covers", len(words), dtypes="f4", least=0)
    trees = encoding, bins, words, roots, importances, covers
    if n_classes:
        return ClassForest(*trees, n_classes, _read_calibration(record, n_classes))
    centre, unit, low, high = map(record.number, _SCALE.split())
    record.require(unit > 0, "unit")
    record.require(low <= centre <= high, "centre")
    return NumberForest(*trees, centre, unit, low, high)


def _read_calibration(forest: Record, n_classes: int) -> Calibration | None:
    if not forest.has("calibration"):
        return None
    record = forest.record("calibration")
    slopes = record.floats("slopes", 3, least=MIN_SLOPE)
    log_priors = record.floats("log_priors", n_classes, least=np.log(MIN_PRIOR))
    weight = record.number("weight", least=0)
    record.require(slopes <= MAX_SLOPE, "slopes")
    record.require(log_priors < 1, "log_priors")
    record.require(weight <= 1, "weight")
    return Calibration(slopes, log_priors, weight)


def _read_bins(record: Record, schema: Schema) -> Bins:
    is_categorical = schema.mask(Kind.CATEGORICAL)
    keys, starts = read_bin_keys(record, is_categorical)
    fills = read_cells(record, "fills", schema).astype(np.float64)
    return Bins(keys, starts, record.indices("counts", len(schema)), is_categorical, fills)


def _check_descents(
    record: Record, words: np.ndarray, roots: np.ndarray, n_columns: int, n_classes: int
) -> None:
    """Check that every path stays in its tree and ends, by following all a level at a time."""
    nodes, shares, ends = words.view(NODE), words.view(SHARE), np.r_[roots[1:], len(words)]
    n_left = len(words)  # no node is reached twice, so paths that join or circle use this up

    def visit(places: np.ndarray, trees: np.ndarray) -> None:
        nonlocal n_left
        n_left -= len(places)
        record.require(n_left >= 0, "twigs", "have a descent that does not end")
        record.require(places < ends[trees], "twigs", "lead out of their tree")

    places, trees, mixed = roots + n_classes, np.arange(len(roots)), []
    while len(places):
        visit(places, trees)
        own = nodes[places]
        record.require(own["column"] < n_columns, "twigs")
        if not n_classes:
            is_leaf = own["kind"] == VALUE_LEAF
            record.require(np.isfinite(own["child"][is_leaf].view(np.float32)), "twigs")
            own, places, trees = own[~is_leaf], places[~is_leaf], trees[~is_leaf]
        targets, kinds = roots[trees] + own["child"], own["kind"]
        record.require(kinds <= (MIXED_LEAF if n_classes else CATEGORICAL), "twigs")
        record.require((kinds != CATEGORICAL) | (own["child"] >= 4), "twigs")
        record.require(targets < ends[trees], "twigs", "lead out of their tree")
        # A leaf sends every row left, and leads to its own copy, which therefore leads to itself.
        stays = (own["threshold"] == 255) & (words[targets] == words[places])
        stays &= (own["child"] < n_classes) == (kinds == PURE_LEAF)
        leads_on = targets > places
        record.require(
            np.where(kinds >= PURE_LEAF, stays, leads_on),
            "twigs",
            "have a descent that does not end",
        )
        mixed.append(np.stack([targets + 1, trees])[:, kinds == MIXED_LEAF])
        targets, trees = targets[kinds < PURE_LEAF], trees[kinds < PURE_LEAF]
        places, trees = np.concatenate([targets, targets + 1]), np.tile(trees, 2)

    places, trees = np.concatenate(mixed, axis=1)
    while len(places):
        visit(places, trees)
        own = shares[places]
        record.require(
            (own["label"] < n_classes) & (own["share"] >= 0) & (own["share"] <= 1), "twigs"
        )
        places, trees = places[own["share"] > 0] + 1, trees[own["share"] > 0]
