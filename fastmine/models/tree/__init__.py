"""The SSV decision tree: growing, searching, pruning, and reading it as rules."""

from fastmine.models.tree.estimator import SSVTreeClassifier

__all__ = ["SSVTreeClassifier"]
