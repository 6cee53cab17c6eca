"""Networks as the flat arrays that the filter changes. _core/network.pxd describes them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmine._core import dispatch
from fastmine._core.arrays import TILE, aligned_zeros
from fastmine._core.threads import usable_threads
from fastmine.data.inputs import Inputs
from fastmine.errors import DataError
from fastmine.models.incnet.settings import Settings

TRANSFERS = ("gaussian", "bicentral")
MAX_COUPLED = 8000  # parameters in one covariance: 256 MB
NO_FOLD = -1

_COUNTS = "n_units n_steps last_birth last_review n_added n_pruned n_merged label held_out"
_STATE = np.dtype([*((name, np.int64) for name in _COUNTS.split()), ("noise", np.float64)])
_UNIT = np.dtype([("birth", np.int64), ("sharpness", np.float64)])
_ARRAYS = ("states", "units", "weights", "tiles", "variances", "covariance")
_CALL_NANOSECONDS = 3e8  # of one call of a kernel, so that Ctrl-C is heard


@dataclass(frozen=True, eq=False)
class Networks:
    """Each array has an entry for each network."""

    shape: int  # an index of TRANSFERS
    stride: int  # how many of a unit's parameters the covariance couples
    max_units: int
    settings: dict[str, float]
    states: np.ndarray
    units: np.ndarray
    weights: np.ndarray
    tiles: np.ndarray
    variances: np.ndarray
    covariance: np.ndarray

    @classmethod
    def empty(
        cls, shape: int, height: int, full: bool, max_units: int, settings: Settings, n: int
    ) -> "Networks":
        stride = 1 + height * full
        if max_units * stride > MAX_COUPLED:
            raise DataError(
                f"{max_units:,} units are {max_units * stride:,} parameters in one covariance, "
                f"and the limit is {MAX_COUPLED:,}: lower max_units{', or use kalman=fast' * full}"
            )
        n_tiles, n_blocks = -(-max_units // TILE), -(-(1 + max_units * stride) // 8)
        networks = cls(
            shape,
            stride,
            max_units,
            settings._asdict(),
            np.zeros(n, _STATE),
            np.zeros((n, n_tiles * TILE), _UNIT),
            aligned_zeros((n, n_tiles * TILE + 8), np.float64),
            aligned_zeros((n, n_tiles, max(height, 1), TILE), np.float32),
            aligned_zeros((n, n_tiles, max(height, 1), TILE), np.float32),
            aligned_zeros((n, n_blocks * (n_blocks + 1) * 32), np.float64),
        )
        networks.covariance[:, 0] = 1
        networks.states["noise"] = 0.5
        networks.states["label"], networks.states["held_out"] = -1, NO_FOLD
        return networks

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, part: slice) -> "Networks":
        """Some of the networks, in the same memory."""
        return replace(self, **{name: getattr(self, name)[part] for name in _ARRAYS})

    @property
    def writeable(self) -> bool:
        return all(getattr(self, name).flags.writeable for name in _ARRAYS)

    def copy(self) -> "Networks":
        copies: dict[str, Any] = {}
        for name in _ARRAYS:
            array = getattr(self, name)
            copies[name] = aligned_zeros(array.shape, array.dtype)
            copies[name][:] = array
        return replace(self, **copies)

    def learn(
        self,
        inputs: Inputs,
        targets: np.ndarray,
        folds: np.ndarray,
        order: np.ndarray,
        n_threads: int | None,
    ) -> None:
        """One pass over the rows in `order`. A network skips those of the fold it holds out."""
        step = self._row_cost(inputs, filters=True)
        n_threads = min(usable_threads(n_threads, step * len(order)), len(self))
        for rows in _batches(len(order), step):
            dispatch.kalman.learn(self, inputs, targets, folds, order[rows], n_threads)

    def outputs(self, inputs: Inputs, n_threads: int | None, variances: bool = False) -> np.ndarray:
        """f by network and row; with `variances`, a pair of that and its variance."""
        n_rows, step = len(inputs.numbers), self._row_cost(inputs, variances)
        n_threads = usable_threads(n_threads, step * n_rows)
        parts = [
            dispatch.kalman.outputs(self, inputs.take(rows), n_threads, variances)
            for rows in _batches(n_rows, step)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def _row_cost(self, inputs: Inputs, filters: bool) -> float:
        """At most about so many nanoseconds."""
        lines = inputs.numbers.shape[1] * (1 + 5 * self.shape) + inputs.slots.shape[1]
        cost = (20 + lines) * self.tiles.shape[1]
        return len(self) * (8 * cost + self.covariance.shape[1] / 8 if filters else cost)


def _batches(n_rows: int, row_cost: float) -> list[slice]:
    size = max(int(_CALL_NANOSECONDS / row_cost), 16)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]
