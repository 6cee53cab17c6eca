"""Gradient boosting: growing trees from histograms of gradients, and predicting with them."""
