"""Constant and linear models, which the others have to beat."""

from fastmine.models.baselines.estimators import Baseline, BaselineRegressor

__all__ = ["Baseline", "BaselineRegressor"]
