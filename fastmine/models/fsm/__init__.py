"""Feature Space Mapping: a density of nodes that reads as crisp or fuzzy rules."""

from fastmine.models.fsm.estimator import FSMClassifier

__all__ = ["FSMClassifier"]
