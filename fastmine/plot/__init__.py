"""Figures. Each function draws on the given matplotlib axes, or on new ones, and returns them."""

from fastmine.plot.maps import map, shepard
from fastmine.plot.scores import comparison, complexity_curve, confusion
from fastmine.plot.weights import feature_weights

__all__ = ["comparison", "complexity_curve", "confusion", "feature_weights", "map", "shepard"]
