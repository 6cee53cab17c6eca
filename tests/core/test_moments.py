import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmine._core.table.moments import gap_limits


def lower_limit(x):
    x, n = np.sort(x), len(x)
    for k in range(n // 6, 0, -1):
        origin, beyond = x[n - 1 - (n - 1) // 6], x[k - 1 - k // 10]
        for_varied = 10 if len(np.unique(x)) <= 20 else 10 ** (k**-0.5)
        ratio = max(for_varied if x[k // 10] < beyond else 10 ** (1 / k), 2.5)
        limit = origin - ratio * (origin - x[k])
        if x[k] < origin and beyond < limit and k <= 2 * (np.sum(x != origin) - k):
            return limit
    return -np.inf


@given(st.integers(0, 2**32), st.sampled_from([1, 6, 40, 300]), st.sampled_from([0, 0.02, 0.12]))
def test_gap_limits(seed, n, share):
    rng = np.random.default_rng(seed)
    lines = np.array([rng.normal(size=n), rng.lognormal(0, 2, n), rng.poisson(0.3, n), np.ones(n)])
    far = rng.choice([-300.0, 9, 50], lines.shape) * rng.choice([1, rng.random()], lines.shape)
    lines = np.where(rng.random(lines.shape) < share, far, lines)
    lines[rng.random(lines.shape) < 0.1] = np.nan
    for line, *found in zip(lines, *gap_limits(np.sort(lines), 6), strict=True):
        x = line[~np.isnan(line)]
        low, high = lower_limit(x), -lower_limit(-x)
        within = x[(low <= x) & (x <= high)]
        deviation = within.std() if len(within) < len(x) else np.inf
        assert found == pytest.approx([low, high, deviation])
