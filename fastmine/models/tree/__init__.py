"""The SSV decision tree: growing, searching, pruning, and reading it as rules."""

from fastmine.models.tree.estimators import SSVTreeClassifier, SSVTreeRegressor

__all__ = ["SSVTreeClassifier", "SSVTreeRegressor"]
