"""The histogram engine: bins, histograms, the search for a split, and the partition of rows."""
