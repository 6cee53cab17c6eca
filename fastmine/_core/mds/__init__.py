"""Maps: pairwise distances and the optimiser."""
