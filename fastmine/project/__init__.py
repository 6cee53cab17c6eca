"""A whole study of one table."""
