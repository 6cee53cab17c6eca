"""The scalings that the models use, as a transformer."""

from fastmine.models.scaler.estimator import Scaler

__all__ = ["Scaler"]
