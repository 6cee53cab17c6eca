"""The SSV decision tree: growing, searching, pruning, and reading it as rules."""

from fastmine.models.tree.classifier import SSVTreeClassifier

__all__ = ["SSVTreeClassifier"]
