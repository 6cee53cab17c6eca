"""Saved models: one file of JSON and arrays. docs/format.md describes it."""

from fastmine.store.files import load, save
from fastmine.store.models import contains_rows

__all__ = ["contains_rows", "load", "save"]
