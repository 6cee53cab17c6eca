"""Prediction intervals, from a regressor's errors on rows that it did not learn from."""
