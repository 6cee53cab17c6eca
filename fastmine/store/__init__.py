"""Saved models: one file of JSON and arrays. docs/format.md describes it."""

from fastmine.models.common.sklearn_adapter import contains_rows
from fastmine.store.files import load, save

__all__ = ["contains_rows", "load", "save"]
