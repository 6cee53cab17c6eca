"""Passes over a whole table: missing values, hashes, moments and sorting."""
