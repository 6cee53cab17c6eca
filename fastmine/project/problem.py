"""From a table to a problem: which column is the target, and which must not be learnt from."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmine.data.folds import as_generator, encode_groups
from fastmine.data.labels import Labels, encode_labels, encode_targets
from fastmine.data.lookup import find_column
from fastmine.data.schema import Encoded, Kind, learn_schema, listed
from fastmine.data.tables import as_column
from fastmine.data.target import MAX_NUMBERED_CLASSES, means_classes
from fastmine.errors import DataError
from fastmine.project.identifiers import find_identifiers

_RARE_SHARE = 20  # a class is rare if it would fill no more than one part in so many of a sample


@dataclass(frozen=True)
class Problem:
    target: str
    table: Encoded
    y: Labels | np.ndarray
    groups: Any
    frame: Any  # the table's columns as they were read

    @property
    def task(self) -> str:
        return "classification" if isinstance(self.y, Labels) else "regression"

    def sample(self, n_rows: int, seed: int) -> np.ndarray:
        """A mask of about so many random rows, and on top every row of a rare class."""
        kept = as_generator(seed).random(len(self.table)) < n_rows / len(self.table)
        if isinstance(self.y, Labels):
            sizes = np.bincount(self.y.codes)
            kept |= (sizes <= n_rows / max(len(sizes), _RARE_SHARE))[self.y.codes]
        return kept

    @property
    def checksum(self) -> str:
        """Of what is learnt from, whatever the file's format."""
        y, schema = self.y, self.table.schema
        classes, target = (y.classes.tolist(), y.codes) if isinstance(y, Labels) else ([], y)
        digest = hashlib.sha256(repr((schema.names, schema.levels, classes)).encode())
        groups = [] if self.groups is None else [encode_groups(self.groups, len(target))]
        for column in (*self.table.values.T, target, *groups):
            digest.update(np.nan_to_num(column.astype("<f8"), nan=np.inf))
        return digest.hexdigest()


def pose(
    frame: Any,
    target: str | None = None,
    task: str | None = None,
    group: str | None = None,
    keep: Collection[str] = (),
) -> Problem:
    """The problem in a pandas frame. Row counters are set aside, unless named in `keep`."""
    names = list(frame.columns)
    group = None if group is None else find_column(group, names, "group")
    others = [name for name in names if name != group] or names
    target = others[-1] if target is None else find_column(target, names, "target")
    if target == group:
        raise DataError(f"the target {target!r} cannot be the group too")
    table = inputs_of(frame, [target, group], keep)

    column = frame[target]
    if not means_classes(as_column(column), task):
        y: Labels | np.ndarray = encode_targets(column, len(frame))
    else:
        y = labels = encode_labels(column, len(frame))
        if len(labels.classes) < 2:
            raise DataError(f"the target {target!r} is always {listed(labels.classes.tolist())}")
        if task is None and len(labels.classes) > max(len(frame) / 2, MAX_NUMBERED_CLASSES):
            raise DataError(
                f"the target {target!r} has {len(labels.classes)} different values in "
                f"{len(frame)} rows: is another column the target?"
            )
    return Problem(
        target, table, y, None if group is None else frame[group], frame[list(table.schema.names)]
    )


def inputs_of(frame: Any, reserved: Collection[str | None], keep: Collection[str]) -> Encoded:
    """The columns that are neither reserved nor row counters."""
    names = list(frame.columns)
    kept = {find_column(name, names, "column to keep") for name in keep}
    offered = [name for name in names if name not in reserved]
    identifiers = find_identifiers(frame, [name for name in offered if name not in kept])
    useful = [name for name in offered if name not in identifiers]
    table = learn_schema(frame[useful]) if useful else None
    if table is None or table.schema.mask(Kind.IGNORED).all():
        raise DataError("no column is left to learn from")
    return table
