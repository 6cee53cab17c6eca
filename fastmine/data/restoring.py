"""From a schema's matrix back to a table, raw or scaled."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastmine.data.columns import MISSING
from fastmine.data.preprocessing.scaling import Scaling
from fastmine.data.schema import Kind, Schema

NEW_LEVEL = "(a new level)"


def as_dates(days: Any) -> np.ndarray:
    """Days since 1970 as dates, to the millisecond. NaN becomes NaT."""
    return np.rint(np.multiply(days, 86_400e3)).astype("datetime64[ms]")


def decode(schema: Schema, values: np.ndarray) -> Any:
    """The inputs as a pandas frame of numbers, dates and categories. What is unknown is missing."""
    import pandas as pd

    columns = {}
    for j, (name, kind) in enumerate(zip(schema.input_names, schema.kinds, strict=False)):
        column = values[:, j]
        if kind is Kind.CATEGORICAL or schema.notation(j).order:
            codes = np.nan_to_num(column, nan=MISSING).astype(np.intp)
            column = pd.Categorical.from_codes(codes, schema.levels_of(j), kind is Kind.NUMBER)
        elif kind is Kind.DATE:
            column = as_dates(column)
        columns[name] = np.full(len(values), np.nan) if kind is Kind.IGNORED else column
    return pd.DataFrame(columns)


def decode_column(schema: Schema, j: int, column: np.ndarray) -> list[Any]:
    """As Python's own values, with None for a missing value and `NEW_LEVEL` for that."""
    if schema.kinds[j] is Kind.DATE:
        return as_dates(column).tolist()
    values = [None if math.isnan(each) else each for each in column.tolist()]
    if not (levels := dict(enumerate(schema.levels_of(j)))):
        return values
    return [None if code is None else levels.get(int(code), NEW_LEVEL) for code in values]


def without_dates(schema: Schema) -> Schema:
    """The schema of scaled rows, in which dates have become numbers."""
    return replace(schema, kinds=tuple(Kind.NUMBER if k is Kind.DATE else k for k in schema.kinds))


def scale_rows(
    schema: Schema, values: np.ndarray, scaling: Scaling, inverse: bool = False
) -> np.ndarray:
    """A scaled copy, or the reverse. Levels keep their codes, and ignored columns are NaN."""
    coded = schema.mask(Kind.CATEGORICAL)
    centre, factor = np.where(coded, 0, scaling.centre), np.where(coded, 1, scaling.factor)
    if inverse:
        result = values / np.where(factor > 0, factor, np.inf)
        result += centre
    else:
        result = values - centre
        result *= factor
    result[:, schema.mask(Kind.IGNORED)] = np.nan
    return result
