"""Figures. Each function draws on the given matplotlib axes, or on new ones, and returns them."""

from fastmine.plot.maps import map, shepard

__all__ = ["map", "shepard"]
