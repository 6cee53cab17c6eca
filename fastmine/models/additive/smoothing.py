"""Smoothing a curve where its wiggles could be noise, and estimating its sampling error.

The curve is blurred at doubling widths, and what each blur takes away is put back as far as it
stands out from the noise. So steps and spikes that many rows bear out stay sharp. This is wavelet
shrinkage without decimation, as in Coifman and Donoho (1995), "Translation-invariant de-noising".
"""

import numpy as np

_FIRST_WIDTH = 0.7  # in cells
_LAST_WIDTH = 1 / 12  # as a share of all cells
_THRESHOLD = 0.15  # for a detail's square over its variance; low, as boosting has shrunk the noise
_RIDGE = 0.05  # against a slope that rests on almost no weight


def smooth(
    curve: np.ndarray, shares: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The smoothed curve and its variance. Like them, `noise` is by cell and output.

    It is the variance that each cell's effect would have if it came from that cell's rows alone.
    """
    cells = np.arange(len(curve), dtype=np.float64)
    offsets, width = cells - cells[:, None], _FIRST_WIDTH
    finer, finer_variance = np.eye(len(curve)), noise
    result, variance = curve.copy(), noise.copy()
    while width <= _LAST_WIDTH * len(curve):
        kernel = np.exp(-0.5 * np.minimum((offsets / width) ** 2, 200))
        blur = _local_line(kernel * (shares + 1e-9), offsets / width)
        detail, blur_variance = finer - blur, blur**2 @ noise
        sizes = detail @ curve
        scores = kernel @ (sizes**2 / (detail**2 @ noise + 1e-300)) / kernel.sum(axis=1)[:, None]
        dropped = _THRESHOLD / np.maximum(scores, _THRESHOLD)
        result -= dropped * sizes
        variance -= dropped * (finer_variance - blur_variance)
        finer, finer_variance, width = blur, blur_variance, 2 * width
    return result, variance.clip(0)


def monotone(curve: np.ndarray, sign: int) -> np.ndarray:
    """The mean of the nearest curves above and below this one that only rise, or only fall."""
    above = np.maximum.accumulate(sign * curve)
    below = np.minimum.accumulate(sign * curve[::-1])[::-1]
    return sign * (above + below) / 2


def _local_line(weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The matrix that gives each cell the value of a line through its weighted neighbours."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    centres = (weights * offsets).sum(axis=1, keepdims=True)
    offsets = offsets - centres
    spreads = (weights * offsets**2).sum(axis=1, keepdims=True) + _RIDGE
    return weights * (1 - centres * offsets / spreads)
