"""IncNet: networks that size themselves while a Kalman filter trains them."""

from fastmine.models.incnet.estimators import IncNetClassifier, IncNetRegressor

__all__ = ["IncNetClassifier", "IncNetRegressor"]
