"""Weighted nearest neighbours: an exact index, and the search for k, p and feature weights."""

from fastmine.models.neighbors.estimators import WeightedKNNClassifier, WeightedKNNRegressor

__all__ = ["WeightedKNNClassifier", "WeightedKNNRegressor"]
