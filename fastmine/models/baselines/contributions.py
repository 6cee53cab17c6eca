"""The contributions to a linear model: each weight times its value's distance from the mean."""

import numpy as np

from fastmine.data.preprocessing.coder import Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded
from fastmine.models.baselines.coefficients import matrix_sources
from fastmine.models.common.sklearn_adapter import as_matrix


def of_weights(
    weights: np.ndarray, encoding: TargetEncoding, coder: Coder, table: Encoded
) -> tuple[np.ndarray, float]:
    """Those of one output by row and input, and what the mean row adds to its intercept."""
    sources = table.schema.sources[matrix_sources(encoding, coder)]
    means = np.zeros(len(weights))  # the coder has centred the numbers
    shares = coder.shares[coder.shares > 0]
    means[len(means) - len(shares) :] = shares
    parts = []
    for part in table.batches(len(weights)):
        matrix = as_matrix(encoding.transform(part), coder, scaled=True)
        parts.append(np.zeros((table.schema.n_inputs, len(part))))
        for j, terms in zip(sources, ((matrix - means) * weights).T, strict=True):
            parts[-1][j] += terms
    return np.hstack(parts).T, (means * weights).sum()
