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
    """Centre and scale the numeric and date columns of a table.

    This is the scaling that fastmine's models apply by themselves, as a scikit-learn transformer.
    Categorical columns and missing values stay as they are.

    Parameters
    ----------
    scale : {"standard", "range", "trimmed"} or None, default="standard"
        "standard" gives mean 0 and standard deviation 1. "range" maps the least and the greatest
        value to -1 and 1, and "trimmed" the 5th and the 95th percentile. With all three, a constant
        column becomes 0. None scales nothing.
    with_mean : bool, default=True
        False scales without centring, so that 0 stays 0. It leaves a constant column alone.
    categorical_features : "auto" or list of str, int or bool, default="auto"
        The names, the positions or a mask of numeric columns to treat as categorical.
    n_threads : int, default=None
        The number of threads. None uses all cores.

    Attributes
    ----------
    scaling_ : Scaling
        The arrays `centre` and `factor`, by column. A scaled value is `(x - centre) * factor`.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of str
        Their names, if the table had any.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastmine as fm
    >>> X = pd.DataFrame({"age": [20, 30, None, 60], "town": ["Oslo", "Lima", "Oslo", "Pune"]})
    >>> fm.Scaler("range").fit_transform(X)
       age  town
    0 -1.0  Oslo
    1 -0.5  Lima
    2  NaN  Oslo
    3  1.0  Pune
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
        """Learn the centre and the factor of each column.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            The training rows.
        y : array-like, default=None
            Ignored.

        Returns
        -------
        Scaler
            This scaler, fitted.
        """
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
        """Scale a table.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns seen by `fit`. New levels pass through.

        Returns
        -------
        ndarray or pandas.DataFrame
            A float64 array if no column is categorical. Otherwise a frame, which keeps the index
            of a pandas table.
        """
        self._check_fitted()
        return self._convert(X, self.schema_, inverse=False)

    def inverse_transform(self, X: Any) -> Any:
        """Undo the scaling.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows as `transform` returns them.

        Returns
        -------
        ndarray or pandas.DataFrame
            A float64 array if all columns are numeric, and otherwise a frame.
        """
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
