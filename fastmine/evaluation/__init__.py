"""Estimates of how well a model will do on new rows."""
