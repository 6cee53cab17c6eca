"""The records of a target encoding and of bins."""

import numpy as np

from fastmine._core.hist.binning import MISSING
from fastmine.data.preprocessing.contrasts import MAX_CONTRASTS
from fastmine.data.preprocessing.target_encoding import MAX_SCORES, LevelMeans, TargetEncoding
from fastmine.data.schema import Schema
from fastmine.record import Fields, Record


def write_encoding(encoding: TargetEncoding) -> Fields:
    """A field for the model's own record."""
    return {"level_means": [each._asdict() for each in encoding.means]}


def read_encoding(
    record: Record, schema: Schema, n_classes: int | None, unknown: float = 0.0
) -> TargetEncoding:
    """From the model's own record. One without the field encodes no column."""
    records = record.records("level_means") if record.has("level_means") else []
    means = tuple(_read_means(each, schema, n_classes or 1) for each in records)
    record.require(len({each.column for each in means}) == len(means), "level_means", "repeat")
    return TargetEncoding(schema, means, unknown)


def _read_means(record: Record, schema: Schema, n_targets: int) -> LevelMeans:
    column = record.count("column")
    n_directions, n_scores = record.length("origins"), record.length("strengths")
    record.require(column in schema.levels, "column", "is not categorical")
    record.require(
        n_directions <= n_scores <= MAX_SCORES + MAX_CONTRASTS, "strengths", "are too many or few"
    )
    n_codes = 2 + len(schema.levels[column])
    return LevelMeans(
        column=column,
        directions=record.floats("directions", n_targets, n_directions),
        origins=record.floats("origins", n_directions),
        strengths=record.floats("strengths", n_scores, least=1e-9),
        sums=record.weights("sums", n_codes, n_scores),
        counts=record.floats("counts", n_codes, least=0),
    )


def read_bin_keys(record: Record, is_categorical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys and starts of _core/hist/search.pxd, checked so that each bin fits its byte."""
    keys = record.array("keys", "f8", None)
    starts = record.indices("starts", len(is_categorical) + 1, below=len(keys))
    sizes = np.diff(starts)
    record.require((sizes >= 0) & (is_categorical | (sizes < MISSING)), "starts")
    bins = keys[starts[0] : starts[-1]][is_categorical.repeat(sizes)]
    record.require((bins >= 0) & (bins < MISSING), "keys")
    return keys, starts
