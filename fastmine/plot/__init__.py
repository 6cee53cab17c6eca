"""Figures. Each function draws on the given matplotlib axes, or on new ones, and returns them."""

from fastmine.plot.decisions import borders
from fastmine.plot.distributions import boxes, histogram, histogram_3d
from fastmine.plot.maps import map, shepard
from fastmine.plot.membership import memberships
from fastmine.plot.projections import projection, projection_matrix
from fastmine.plot.reasons import contributions
from fastmine.plot.scores import comparison, complexity_curve, confusion
from fastmine.plot.terms import term
from fastmine.plot.trees import tree
from fastmine.plot.weights import feature_weights

__all__ = [
    "borders",
    "boxes",
    "comparison",
    "complexity_curve",
    "confusion",
    "contributions",
    "feature_weights",
    "histogram",
    "histogram_3d",
    "map",
    "memberships",
    "projection",
    "projection_matrix",
    "shepard",
    "term",
    "tree",
]
