"""Scoring files of any size with a fitted model."""

from fastmine.project.scoring.run import Summary, predict_file

__all__ = ["Summary", "predict_file"]
