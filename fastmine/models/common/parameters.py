"""Checks of estimators' parameters, with messages that name the parameter."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_count(name: str, value: Any, least: int = 1, *, optional: bool = False) -> None:
    if not (is_count(value, least) or (optional and value is None)):
        raise ValueError(
            f"{name} must be {'None or ' * optional}a whole number from {least} up; got {value!r}"
        )


def check_share(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a share from 0 to 1; got {value!r}")


def check_power(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not float(value) > 0:
        raise ValueError(f"{name} must be a number above 0; got {value!r}")


def check_cv(cv: Any) -> None:
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        check_count("cv", cv, 2)


def is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def count_features(max_features: Any, n_columns: int) -> int | None:
    if max_features is None:
        return None
    if isinstance(max_features, str):
        check_choice("max_features", max_features, ("sqrt", "log2"))
        return max(1, int(getattr(np, max_features)(n_columns)))
    if isinstance(max_features, Real) and not isinstance(max_features, Integral):
        check_share("max_features", max_features)
        return max(1, int(float(max_features) * n_columns))
    check_count("max_features", max_features)
    return min(int(max_features), n_columns)
