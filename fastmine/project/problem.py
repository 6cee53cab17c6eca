"""From a table to a problem: which column is the target, and which must not be learnt from."""

import hashlib
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastmine.data.columns import match
from fastmine.data.folds import as_generator
from fastmine.data.lookup import find_column
from fastmine.data.schema import Encoded, Kind, learn_schema
from fastmine.data.target import MAX_NUMBERED_CLASSES, Target
from fastmine.data.wording import count, listed
from fastmine.errors import DataError, DataWarning
from fastmine.evaluation.dataset import Dataset
from fastmine.project.identifiers import Verdict, find_identifiers, groups_of


@dataclass(frozen=True)
class Problem:
    target: str
    data: Dataset
    group: str | None = None
    weight: str | None = None  # the column's name; weights may also be given without one
    notes: tuple[str, ...] = ()  # what was made of the rows and columns, in sentences

    @property
    def table(self) -> Encoded:
        """What the models learn from."""
        assert self.data.table
        return self.data.table

    @property
    def columns(self) -> Encoded:
        """The table's own columns, with the raw time and without the cycles of dates."""
        assert self.data.raw_table
        return self.data.raw_table.without_cycles()

    @property
    def frame(self) -> Any:
        """The same columns as they were read."""
        return self.data.X

    @property
    def y(self) -> Target:
        return self.data.target

    @property
    def time(self) -> str | None:
        return self.data.time.name if self.data.time else None

    @property
    def task(self) -> str:
        return self.y.task

    def sample(self, n_rows: int, seed: int) -> np.ndarray:
        """A mask of about so many random rows, and on top many or all rows of each rare class."""
        return as_generator(seed).random(len(self.table)) < self.y.sampling_rates(n_rows)

    @property
    def checksum(self) -> str:
        """Of what is learnt from, whatever the file's format."""
        y, table, data = self.y, self.columns, self.data
        classes = list(y.class_sizes)
        digest = hashlib.sha256(repr((table.schema.names, table.schema.levels, classes)).encode())
        by_row = [each for each in (data.groups, data.weights) if each is not None]
        for column in (*table.values.T, y.values, *by_row):
            digest.update(np.nan_to_num(column.astype("<f8"), nan=np.inf))
        return digest.hexdigest()


def pose(
    frame: Any,
    target: Any = None,
    task: str | None = None,
    group: Any = None,
    keep: Collection[Any] = (),
    *,
    time: Any = None,
    weight: Any = None,
    sample_weight: Any = None,
    missing: Collection[str] = (),
    symbolic: Collection[Any] = (),
    as_typed: bool = True,
    finds_group: bool = True,
    raw_time: bool | None = None,
) -> Problem:
    """The problem in a pandas frame whose columns are named by text.

    `weight` names a column, and `sample_weight` has a value for each row. Without `as_typed`,
    labels and levels count as they are spelt. With `finds_group`, an identifier may stand in for
    `group`. `raw_time` is as in `Dataset.of`. The rest is as on the command line.
    """
    names = list(frame.columns)
    roles = {"group": group, "time": None if time is False else time, "weight": weight}
    roles = {role: find_column(own, names, role) for role, own in roles.items() if own is not None}
    others = [name for name in names if name not in roles.values()] or names
    target = others[-1] if target is None else find_column(target, names, "target")
    for role, name in roles.items():
        if name == target:
            raise DataError(f"the target {target!r} cannot be the {role} too")
    group, weight = roles.get("group"), roles.get("weight")
    kept = [find_column(name, names, "column to keep") for name in keep]
    declared = [names[j] for j in match(symbolic, names) if j is not None]
    # The time stays in the table, for its cycles, even if it is also the group.
    reserved = {target, group, weight} - {roles.get("time")}
    options: dict[str, Any] = {"missing": missing, "symbolic": declared, "as_typed": as_typed}
    options |= {"target": target, "finds_group": finds_group and as_typed and group is None}

    with _noting() as notes:
        data = Dataset.of(
            frame,
            frame[target],
            "classification" if task is None and target in declared else task,
            partial(inputs_of, reserved=reserved, keep=kept, time=roles.get("time"), **options),
            groups=None if group is None else frame[group],
            time=roles.get("time", time),
            sample_weight=sample_weight if weight is None else frame[weight],
            missing=missing,
            keep=kept,
            as_typed=as_typed,
            raw_time=raw_time,
        )
        _check_classes(data.target, target, task)
        if data.time and data.time.is_guess:
            subject = f"column {data.time.title}" if data.time.name else data.time.title
            message = f"{subject} orders the rows, so {_use_of_time(data)}"
            warnings.warn(f"{message}: --no-time shuffles the folds", DataWarning, stacklevel=2)
    if data.time and not data.time.is_guess:
        notes.append(f"The time is {data.time.title}, so {_use_of_time(data)}.")
    if weight is not None or sample_weight is not None:
        weighted = f"The rows are weighted by {use_of_weights(data, weight)}"
        notes.append(f"{weighted}. Any of weight 0 are set aside.")
    assert data.table
    data = replace(data, X=data.X[list(data.table.schema.input_names)])
    return Problem(target, data, group, weight, tuple(notes))


def inputs_of(
    frame: Any,
    reserved: Collection[str | None],
    keep: Collection[str],
    *,
    time: str | None = None,
    missing: Collection[str] = (),
    symbolic: Collection[str] = (),
    as_typed: bool = True,
    target: str | None = None,
    finds_group: bool = False,
) -> Encoded:
    """The columns that are neither reserved nor identifiers, with any groups that those show."""
    names = list(frame.columns)
    kept = {find_column(name, names, "column to keep") for name in keep}
    declared = {names[j] for j in match(symbolic, names) if j is not None}
    offered = [name for name in names if name not in reserved]
    settled = {*kept, *declared, time}
    unsettled = [name for name in offered if name not in settled]
    identifiers = find_identifiers(frame, unsettled, target, finds_group)
    groups = (groups_of(frame[name]) for name, own in identifiers.items() if own is Verdict.GROUP)
    if useful := [name for name in offered if name not in identifiers]:
        categorical = [name for name in useful if name in declared]
        table = learn_schema(
            frame[useful], categorical, as_typed=as_typed, missing=missing, keep=kept
        )
        if not table.schema.mask(Kind.IGNORED).all():
            return replace(table, groups=next(groups, None))
    raise DataError("no column is left to learn from")


def use_of_weights(data: Dataset, name: str | None) -> str:
    title = "the given weights" if name is None else repr(name)
    n_kept = len(data) if data.source is None else len(np.unique(data.source))
    if n_kept == len(data):
        return title
    n_counted = len(data) if data.weights is None else round(data.weights.sum())
    return f"{title}, as counts: {count(n_kept, 'line')} of the table stand for {n_counted:,} rows"


def _use_of_time(data: Dataset) -> str:
    assert data.time
    assert data.table
    schema = data.table.schema
    columns, text = data.time.columns, "models are tested only on later rows than they learn from"
    if data.time.is_learnt:
        names = listed([schema.names[j] for j in columns])
        return f"{text}, and learn the raw values of {names}, which help there, as a trend does"
    if not (hidden := [schema.names[j] for j in columns if schema.kinds[j] is Kind.IGNORED]):
        return text
    parts = {str(cycle.part): None for cycle in schema.cycles.values() if cycle.source in columns}
    cycles = f", only the cycles ({', '.join(parts)})" * bool(parts)
    return f"{text}, and without --keep do not learn the raw values of {listed(hidden)}{cycles}"


def _check_classes(y: Target, target: str, task: str | None) -> None:
    classes, n_rows = list(y.class_sizes), len(y)
    if (n_classes := len(classes)) == 1:
        raise DataError(f"the target {target!r} is always {listed(classes)}")
    if task is None and n_classes > max(n_rows / 2, MAX_NUMBERED_CLASSES):
        raise DataError(
            f"the target {target!r} has {n_classes} different values in {n_rows} rows: is "
            "another column the target?"
        )


@contextmanager
def _noting() -> Iterator[list[str]]:
    """A list that gets the warnings about the data as sentences. The user still gets them too."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            yield notes
    finally:
        for each in caught or ():
            if issubclass(each.category, DataWarning):
                notes.append(as_sentence(str(each.message)))
            warnings.warn(each.message, stacklevel=5)


def as_sentence(message: str) -> str:
    return f"{message[0].upper()}{message[1:]}."
