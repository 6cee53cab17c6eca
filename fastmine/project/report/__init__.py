"""A project's results as one page that needs no other file, and holds no training row."""

from fastmine.project.report.page import model_record, render

__all__ = ["model_record", "render"]
