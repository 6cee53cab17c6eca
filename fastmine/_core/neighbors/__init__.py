"""Exact nearest neighbours: distances, the float32 prefilter and the k-d tree."""
