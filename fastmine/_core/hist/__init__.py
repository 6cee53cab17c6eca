"""The histogram engine: bins, histograms, the search for a split, and the partition of rows.

Apart from the binning, it consists of inline functions that a model's kernel cimports. They are
compiled once for each kind of row (rows.pxd) and each kind of sum (criteria.pxd).
"""
