"""Additive models: one curve or table for each column, and for a few pairs of columns."""

from fastmine.models.additive.estimators import AdditiveClassifier, AdditiveRegressor

__all__ = ["AdditiveClassifier", "AdditiveRegressor"]
