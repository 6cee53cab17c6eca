"""Arrays laid out for the vectorised kernels."""

from math import prod
from typing import Any

import numpy as np

TILE = 32  # lanes, as in simd.pxd


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line: a vector that straddles two costs two loads."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.__array_interface__["data"][0] % 64
    return memory[start : start + size].view(dtype).reshape(shape)
