"""IncNet's networks as the flat arrays that _core/incnet/network.pxd describes and changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.common.arrays import TILE, aligned_zeros
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.coder import CodedRows
from fastmine.errors import DataError
from fastmine.limits import require_memory
from fastmine.models.incnet.settings import IncNetSettings

TRANSFERS = ("gaussian", "bicentral")
MAX_COUPLED = 8000  # parameters in one covariance: 256 MB
NO_FOLD = -1

_COUNTS = "n_units n_steps last_birth last_review n_added n_pruned n_merged label held_out"
_STATE = np.dtype([*((name, np.int64) for name in _COUNTS.split()), ("noise", np.float64)])
_UNIT = np.dtype([("birth", np.int64), ("sharpness", np.float64)])
_ARRAYS = ("states", "units", "weights", "tiles", "variances", "covariance")
_CALL_NANOSECONDS = 3e8  # the longest call of a kernel, so that Ctrl-C is noticed


@dataclass(frozen=True, eq=False)
class Networks:
    """Several networks of one design. The first axis of each array runs over them."""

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
        cls, shape: int, height: int, full: bool, max_units: int, settings: IncNetSettings, n: int
    ) -> "Networks":
        """`n` networks without units. A unit will have `height` parameters and a weight."""
        stride = 1 + height * full
        if max_units * stride > MAX_COUPLED:
            raise DataError(
                f"{max_units:,} units are {max_units * stride:,} parameters in one covariance, "
                f"and the limit is {MAX_COUPLED:,}: lower max_units{', or use kalman=fast' * full}"
            )
        n_tiles, n_blocks = -(-max_units // TILE), -(-(1 + max_units * stride) // 8)
        require_memory(  # with the copy that training keeps of the best
            2 * n * (8 * n_tiles * TILE * height + 256 * n_blocks * (n_blocks + 1)),
            f"IncNet with {n:,} networks of up to {max_units:,} units",
            "lower max_units",
        )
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
        inputs: CodedRows,
        targets: np.ndarray,
        folds: np.ndarray,
        order: np.ndarray,
        n_threads: int | None,
    ) -> None:
        """One pass over the rows in `order`. A network skips those of the fold it holds out."""
        n_threads = min(usable_threads(n_threads, self._row_cost(inputs) * len(order)), len(self))
        dispatch.kalman.learn(self, inputs, targets, folds, order, n_threads)

    def predictor(self) -> "Predictor":
        """A packed copy of what predictions need."""
        n_units = self.states["n_units"]
        network, unit = np.nonzero(np.arange(self.max_units) < n_units[:, None])
        place = np.arange(len(unit))
        tiles = aligned_zeros((len(unit) // TILE + 1, *self.tiles.shape[2:]), np.float32)
        tiles[place // TILE, :, place % TILE] = self.tiles[network, unit // TILE, :, unit % TILE]
        weights = np.r_[self.weights[network, 1 + unit], 0]
        return Predictor(self.shape, tiles, weights, self.weights[:, 0].copy(), n_units.cumsum())

    def output_variances(self, inputs: CodedRows, n_threads: int | None) -> np.ndarray:
        """By network and row: d'P d, the variance of the output under the filter's covariance."""
        kernel = dispatch.kalman.output_variances
        return _in_batches(kernel, self, inputs, self._row_cost(inputs), n_threads)

    def _row_cost(self, inputs: CodedRows) -> float:
        """A rough upper bound on the nanoseconds that a row takes."""
        cost = 8 * self.tiles.shape[1] * _tile_cost(self.shape, inputs)
        return len(self) * (cost + self.covariance.shape[1] / 8)


class Predictor(NamedTuple):
    """Trained networks whose units share tiles, as _core/incnet/predictor.pxd takes them."""

    shape: int
    tiles: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    ends: np.ndarray

    def outputs(self, inputs: CodedRows, n_threads: int | None) -> np.ndarray:
        """The output f by network and row."""
        row_cost = len(self.tiles) * _tile_cost(self.shape, inputs)
        return _in_batches(dispatch.kalman.outputs, self, inputs, row_cost, n_threads)


def _tile_cost(shape: int, inputs: CodedRows) -> int:
    return 20 + inputs.numbers.shape[1] * (1 + 5 * shape) + inputs.slots.shape[1]


def _in_batches(
    kernel: Callable[..., np.ndarray],
    networks: Networks | Predictor,
    inputs: CodedRows,
    row_cost: float,
    n_threads: int | None,
) -> np.ndarray:
    n_rows = len(inputs.numbers)
    n_threads = usable_threads(n_threads, row_cost * n_rows)
    size = max(int(_CALL_NANOSECONDS / row_cost), 16)
    parts = [
        kernel(networks, inputs.take(slice(start, start + size)), n_threads)
        for start in range(0, max(n_rows, 1), size)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
