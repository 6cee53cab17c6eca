"""Growing a random forest from histograms, and predicting with it."""
