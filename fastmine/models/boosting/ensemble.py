"""Fitted boosted trees as flat arrays, with their prediction and their saved record."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.codec import read_bin_keys
from fastmine.data.profile import spread_rows
from fastmine.models.boosting.features import Features
from fastmine.record import Fields, Record, columns_of, fields_of

MAX_LEAVES = 256
_MIN_COVER_ROWS, _COVER_STEP = 5000, 32  # of the sample that gives a large table's covers
# As in _core/boosting/trees.pxd.
NODE = np.dtype(
    {
        "names": ["column", "parent", "shift", "threshold"],
        "formats": ["u4", "u1", "u1", "u1"],
        "itemsize": 8,
    }
)


class Trees(NamedTuple):
    nodes: np.ndarray  # one for each leaf, as the 64 bits of a NODE
    values: np.ndarray  # float32, by tree, output and leaf
    sizes: np.ndarray  # by tree: its number of leaves

    @classmethod
    def joined(cls, parts: Iterable["Trees"]) -> "Trees":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A row's output is `offsets` plus `unit` times the sum of its leaves' values."""

    features: Features
    trees: Trees
    offsets: np.ndarray  # by output
    unit: float
    covers: np.ndarray | None = None  # float32, by leaf: the training weight in it

    @classmethod
    def of(cls, features: Features, trees: Trees, offsets: np.ndarray, unit: float) -> "Ensemble":
        """With only the features and thresholds that the trees use, which makes binning quick."""
        trees = trees._replace(nodes=trees.nodes.copy())
        nodes = trees.nodes.view(NODE)
        columns, sizes = nodes["column"].astype(np.intp), np.diff(features.starts)
        kept = np.bincount(columns, minlength=len(sizes)) > 0
        kept_keys = np.r_[(kept & features.is_categorical).repeat(sizes), False]
        # The node that parts missing values from all others has no key, and stays as it is.
        cuts = nodes["threshold"] - nodes["shift"]
        (keyed,) = np.nonzero(~features.is_categorical[columns] & (cuts < sizes[columns]))
        starts = features.starts[columns[keyed]]
        kept_keys[starts + cuts[keyed]] = True
        ranks = np.r_[0, kept_keys.cumsum()]
        nodes["threshold"][keyed] = (
            ranks[starts + cuts[keyed]] - ranks[starts] + nodes["shift"][keyed]
        )
        nodes["column"] = (kept.cumsum() - 1)[columns]
        return cls(features.take(kept, kept_keys), trees, offsets, unit)

    def covering(self, values: np.ndarray, weights: np.ndarray | None) -> "Ensemble":
        """With the covers that these training rows give."""
        rows = spread_rows(len(values), max(len(values) // _COVER_STEP, _MIN_COVER_ROWS))
        shares = np.ones(len(rows)) if weights is None else weights[rows]
        padding = 0, -len(rows) % 64
        bins = self.features.by_column(values[np.pad(rows, padding)], 1)
        nodes, _, sizes = self.trees
        covers = dispatch.predictor.weigh_leaves(nodes, sizes, bins, np.pad(shares, padding))
        return replace(self, covers=covers.astype(np.float32))

    def outputs(self, values: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By output and row."""
        work = len(values) * (len(self.trees.sizes) + 3 * len(self.features.sources))
        return self._predictor.outputs(values, usable_threads(n_threads, work))

    @cached_property
    def _predictor(self) -> Any:
        return dispatch.predictor.Predictor(*self.trees, self.features, self.offsets, self.unit)

    def __getstate__(self) -> dict[str, Any]:
        """The predictor is built for this processor, and so is not pickled."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def fields(self) -> Fields:
        return {
            "features": fields_of(self.features, "sources keys starts fills"),
            "nodes": columns_of(self.trees.nodes.view(NODE)),
            **fields_of(self.trees, "values sizes"),
            **fields_of(self, "offsets unit covers"),
        }

    @classmethod
    def read(cls, record: Record, has_levels: np.ndarray, n_outputs: int) -> "Ensemble":
        """For rows whose categorical columns are those of the mask."""
        features = _read_features(record.record("features"), has_levels)
        sizes = record.indices("sizes", None, below=MAX_LEAVES + 1)
        record.require(sizes > 0, "sizes")
        nodes = record.table("nodes", NODE, int(sizes.sum()))
        record.require(nodes["column"] < len(features.sources), "nodes")
        places = np.arange(len(nodes)) - (sizes.cumsum() - sizes).repeat(sizes)
        record.require((nodes["parent"] < places) | (places == 0), "nodes", "are not trees")
        values = record.floats("values", len(nodes) * n_outputs, dtypes="f4")
        offsets, unit = record.floats("offsets", n_outputs), record.number("unit")
        covers = None
        if record.has("covers"):
            covers = record.floats("covers", len(nodes), dtypes="f4", least=0)
        return cls(features, Trees(nodes.view(np.uint64), values, sizes), offsets, unit, covers)


def _read_features(record: Record, has_levels: np.ndarray) -> Features:
    sources = record.indices("sources", None, below=len(has_levels))
    is_categorical = has_levels[sources]
    keys, starts = read_bin_keys(record, is_categorical)
    fills = record.array("fills", "f8", len(sources))
    return Features(sources, keys, starts, is_categorical, fills)
