"""Compiled kernels and the thread policy."""
