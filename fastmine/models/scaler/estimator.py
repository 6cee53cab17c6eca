"""The models' scalings, as a transformer."""

import sys
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from fastmine.data.preprocessing.scaling import METHODS, learn_scaling
from fastmine.data.restoring import decode, scale_rows, without_dates
from fastmine.data.schema import Encoded, Kind, Schema, learn_schema
from fastmine.data.tables import as_table
from fastmine.models.base import Estimator
from fastmine.models.common.parameters import check_choice
from fastmine.models.scaler import codec


class Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Centres and scales the numbers and dates of a raw table. Factor and holes stay as they are.

    The result is a float64 array if all its columns are numbers, and otherwise a pandas frame,
    which keeps the index of a pandas table.

    Parameters
    ----------
    scale : "standard", "range", "trimmed" or None
        To mean 0 and deviation 1; the least and greatest value to -1 and 1; or the 5th and 95th
        percentile to -1 and 1. A constant column becomes 0.
    with_mean : bool
        False scales without centring, so that 0 stays 0. It leaves a constant column alone.
    categorical_features : "auto", or names, positions or a mask
        Columns of numbers that are symbols.
    n_threads : int or None
        None uses all cores.

    Attributes
    ----------
    scaling_ : Scaling
        By column, `centre` and `factor`: a scaled value is `(x - centre) * factor`.
    """

    saved_as = "scaler"
    write_fields, read_fields = codec.write, codec.read

    def __init__(
        self,
        scale: str | None = "standard",
        *,
        with_mean: bool = True,
        categorical_features: Any = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.scale = scale
        self.with_mean = with_mean
        self.categorical_features = categorical_features
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        check_choice("scale", self.scale, METHODS)
        check_choice("with_mean", self.with_mean, (True, False))
        table = learn_schema(X, self.categorical_features, verbatim=True).without_cycles()
        scaling = learn_scaling(self._learn_table(table).values, self.scale, self.n_threads)
        if not self.with_mean:
            factor = np.where(scaling.factor > 0, scaling.factor, 1)
            scaling = scaling._replace(centre=np.zeros_like(factor), factor=factor)
        self.scaling_ = scaling
        return self

    def transform(self, X: Any) -> Any:
        self._check_fitted()
        return self._convert(X, self.schema_, inverse=False)

    def inverse_transform(self, X: Any) -> Any:
        self._check_fitted()
        return self._convert(X, without_dates(self.schema_), inverse=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaling_")

    def _convert(self, X: Any, schema: Schema, inverse: bool) -> Any:
        if isinstance(X, Encoded):
            table: Any = X.without_cycles()
        else:  # new levels pass through too
            schema = schema.extended(table := as_table(X), (), sys.maxsize, "Scaler")
        values = schema.encode(table, self.n_threads, "Scaler").values
        values = scale_rows(schema, values, self.scaling_, inverse)
        schema = replace(schema, kinds=self.schema_.kinds) if inverse else without_dates(schema)
        if {Kind.CATEGORICAL, Kind.DATE}.isdisjoint(schema.kinds):
            return values
        frame = decode(schema, values)
        return frame.set_axis(X.index) if hasattr(X, "iloc") else frame
