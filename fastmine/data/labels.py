"""Checks and encodes what the user gives as a target, and the costs of mistakes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmine.data.columns import MISSING, Column, as_factor, as_label_array, as_numbers, match
from fastmine.data.tables import as_array, as_column, as_table, take_rows
from fastmine.data.target import Amounts, Labels, Target
from fastmine.data.wording import listed
from fastmine.errors import DataError
from fastmine.limits import MAX_CLASSES


def encode_labels(y: Any, n_rows: int) -> Labels:
    if isinstance(y, Labels):
        return y
    factor = as_factor(target_column(y, n_rows, keep_objects=True)).in_order()
    title = _title(y)
    _check_present(factor.codes == MISSING, title)
    levels = factor.levels
    fractions = [level for level in levels if isinstance(level, float) and not level.is_integer()]
    if fractions:
        raise DataError(
            f"Unknown label type: {title} holds continuous values such as {fractions[0]}, "
            "not classes"
        )
    if len(levels) > MAX_CLASSES:
        raise DataError(
            f"{title} has {len(levels):,} classes, and the limit is {MAX_CLASSES:,}: is it an "
            "identifier, or an amount for a regressor?"
        )
    if len({isinstance(level, str) for level in levels}) > 1:
        raise DataError(f"Unknown label type: {title} mixes text and numbers: {listed(levels)}")
    if isinstance(y, np.ndarray) and y.dtype.kind != "O":
        return Labels(np.array(levels, dtype=y.dtype), factor.codes)
    return Labels(as_label_array(levels), factor.codes)


def encode_known_labels(y: Any, n_rows: int, classes: np.ndarray) -> Labels:
    """Labels as indices of classes that are settled already."""
    own = encode_labels(y, n_rows)
    found = find_classes(own.classes.tolist(), classes, _title(y))
    return Labels(classes, np.array(found, dtype=np.int32)[own.codes])


def encode_targets(y: Any, n_rows: int) -> np.ndarray:
    """A numeric target as float64."""
    if isinstance(y, Amounts):
        return y.values
    name = getattr(y, "name", None) or "y"
    targets = as_numbers(target_column(y, n_rows), name).astype(np.float64, copy=False)
    _check_present(np.isnan(targets), _title(y))
    if np.isinf(targets).any():
        raise DataError.about_row(f"{_title(y)} holds infinity at ", np.isinf(targets).argmax())
    return targets


def concatenate_targets(first: Target, second: Target) -> Target:
    """The rows of both. The second's labels are matched to the first's as levels would be."""
    if first.classes is None or second.classes is None:
        return Amounts(np.concatenate([first.values, second.values]))
    known, new = first.classes.tolist(), second.classes.tolist()
    pairs = zip(new, match(new, known), strict=True)
    labels = known + [own if place is None else known[place] for own, place in pairs]
    return encode_labels(labels, len(labels)).take(np.r_[first.values, len(known) + second.values])


def cost_matrix(costs: Mapping[Any, float] | None, classes: np.ndarray | None) -> np.ndarray | None:
    """`{(true, predicted): cost}` as a matrix. A mistake that is not listed costs 1."""
    if costs is None:
        return None
    if classes is None:
        raise ValueError("costs are for classes, but the target is numeric")
    if not isinstance(costs, Mapping) or any(np.shape(pair) != (2,) for pair in costs):
        raise DataError("costs must be a dict: {(true, predicted): cost}")
    matrix = 1 - np.eye(len(classes))
    known = about_classes(costs, classes)
    costs = known if sum(true != predicted for true, predicted in known) == matrix.sum() else costs
    true, predicted = (find_classes([pair[i] for pair in costs], classes, "costs") for i in (0, 1))
    matrix[true, predicted] = check_amounts(
        np.array(list(costs.values()), dtype=np.float64), "costs"
    )
    return matrix


def about_classes(given: Mapping[Any, float], classes: np.ndarray) -> dict[Any, float]:
    """The entries, by class or by pair of classes, that name none but these.

    Any other entry is either for a class that these rows lack, as a fold's may, or misspelt.
    Callers rule out a misspelling when the returned entries cover all of the classes.
    """
    labels = {key: key if isinstance(key, tuple) else (key,) for key in given}
    named = list({label for each in labels.values() for label in each})
    places = dict(zip(named, match(named, classes.tolist()), strict=True))
    return {
        key: given[key]
        for key, own in labels.items()
        if all(places[label] is not None for label in own)
    }


def in_cheapest_mistakes(costs: np.ndarray | None) -> np.ndarray | None:
    """Costs in units of the cheapest mistake, so that penalties mean the same at any scale."""
    return costs / costs[costs > 0].min() if costs is not None and costs.any() else costs


def target_column(y: Any, n_rows: int, keep_objects: bool = False) -> Column:
    given = _one_for_each_row(y, n_rows)
    if len(getattr(given, "shape", ())) == 2:
        # Imported here, so that `describe` does not wait for scikit-learn.
        from sklearn.exceptions import DataConversionWarning

        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=5,
        )
        return as_table(given).column(0)
    # As a column, objects that are whole numbers would become floats.
    if keep_objects and getattr(given, "dtype", None) == np.dtype(object):
        return as_factor(as_array(given))
    return as_column(given)


def take_target(y: Any, n_rows: int, rows: np.ndarray) -> Any:
    """Some rows of a target, in the form that it came in."""
    return y.take(rows) if isinstance(y, Target) else take_rows(_one_for_each_row(y, n_rows), rows)


def _one_for_each_row(y: Any, n_rows: int) -> Any:
    if y is None:
        raise DataError("the model requires y to be passed, but the target y is None")
    y = y.given if isinstance(y, Target) else y
    given = y if hasattr(y, "shape") or hasattr(y, "to_numpy") else as_array(y)
    shape = getattr(given, "shape", None) or (len(given),)
    if shape[1:] not in ((), (1,)):
        raise DataError(f"y should be a 1d array, but has shape {shape}")
    if shape[0] != n_rows:
        raise DataError(f"{_title(y)} has {shape[0]} values for {n_rows} rows")
    return given


def _title(y: Any) -> str:
    name = getattr(y, "name", None)
    return f"the target {name!r}" if isinstance(name, str) and name else "the target"


def _check_present(missing: np.ndarray, title: str) -> None:
    if missing.any():
        raise DataError.about_row(
            f"{title} is missing (NaN) in {missing.sum()} of {len(missing)} rows, first at ",
            missing.argmax(),
            ": drop or label those rows",
        )


def find_classes(wanted: Any, classes: np.ndarray, parameter: str) -> list[int]:
    found = []
    for label, position in zip(wanted, match(wanted, classes.tolist()), strict=True):
        if position is None:
            raise DataError(
                f"{parameter} names {label!r}, but the classes are {listed(classes.tolist())}"
            )
        found.append(position)
    return found


def check_amounts(values: np.ndarray, parameter: str) -> np.ndarray:
    if not (np.isfinite(values) & (values >= 0)).all():
        raise DataError(f"{parameter} must be finite and not negative")
    return values
