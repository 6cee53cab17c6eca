"""Rewrite the docs from the stored figures, without measuring anything."""

from benchmarks.figures import pages

pages.write()
