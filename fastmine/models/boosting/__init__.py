"""Gradient-boosted trees, for classes and for numbers."""

from fastmine.models.boosting.estimators import BoostedTreesClassifier, BoostedTreesRegressor

__all__ = ["BoostedTreesClassifier", "BoostedTreesRegressor"]
