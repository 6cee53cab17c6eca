"""Files, tables and labels on their way to one float matrix, and its folds."""
