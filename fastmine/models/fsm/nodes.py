"""FSM's nodes as a mixture density over rows and classes, laid out as in _core/fsm/mixture.pxd.

A node's sharpness in a column is the inverse of its width. A rotated node has RANK more factors,
exp(-(u . z)^2), where z holds its standardised offsets and each u is a learnt vector.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.common.arrays import TILE, aligned_zeros
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.coder import CodedRows, Coder
from fastmine.rules.fuzzy import KNEE, STEEPNESS

MEMBERSHIPS = ("gaussian", "triangular", "trapezoidal", "rectangular")
RANK = 4
_SAMPLED_ROWS = 2000
_RESOLUTION = 0.75  # the least deviation, in typical gaps between a column's values
_SCORE_RESOLUTION = 0.25  # the same for a target encoding, which is only an estimate


class ParameterSlices(NamedTuple):
    """Where each kind of parameter lies in a node's row. The last entry is its log mass."""

    centres: slice
    sharpness: slice
    slots: slice
    rotations: slice


@dataclass(frozen=True, eq=False)
class MixtureSpec:
    """What all nodes of a model share.

    `sharpest`, `shares` and `fixed` have one extra entry. The extra slot stands for a categorical
    value that is left out of a synthetic row.
    """

    membership: str
    rotated: bool
    priors: np.ndarray  # the classes' shares of the training rows
    sharpest: np.ndarray  # by numeric column: the upper limit of log sharpness
    shares: np.ndarray  # by slot: its share of the training rows
    fixed: np.ndarray  # by slot: minus the log grade of one that no training row has
    bounds: np.ndarray  # each categorical column's first slot, and the end
    # By numeric column: whether it is a target encoding. Those do not rotate, so that rules can
    # name their levels.
    is_score: np.ndarray

    @classmethod
    def learn(
        cls,
        membership: str,
        rotated: bool,
        counts: np.ndarray,
        coder: Coder,
        inputs: CodedRows,
        scores: np.ndarray | None = None,
    ) -> "MixtureSpec":
        """Fit it to the rows. `counts` is by class, and `scores` masks target-encoded columns."""
        is_score = np.zeros(len(coder.numbers), bool) if scores is None else scores[coder.numbers]
        # A node narrower than the gaps between a column's values could reach an infinite density.
        sample = np.sort(inputs.numbers[:: 1 + len(inputs.numbers) // _SAMPLED_ROWS], axis=0)
        gaps = np.diff(sample, axis=0, prepend=np.nan)
        gaps = np.sort(np.where(gaps > 0, gaps, np.nan), axis=0)
        typical = np.fmin(gaps[(gaps > 0).sum(axis=0) // 2, np.arange(gaps.shape[1])], 2)
        narrowest = np.maximum(_RESOLUTION * typical, 1e-4)
        narrowest[is_score] = _SCORE_RESOLUTION
        sharpest = np.log(unit_sharpness(membership) / narrowest)
        shares, bounds = slot_arrays(coder)
        fixed = np.full(len(shares), np.log(counts.sum() + 1), dtype=np.float32)
        fixed[bounds] = 0  # a missing value that training never saw is left out of the product
        priors, sharpest = counts / counts.sum(), np.r_[sharpest, 0].astype(np.float32)
        return cls(membership, rotated, priors, sharpest, shares, fixed, bounds, is_score)

    @property
    def steepness(self) -> float:
        return STEEPNESS.get(self.membership, 0)

    @cached_property
    def usual(self) -> np.ndarray:
        """By slot: minus the logarithm of its overall share."""
        return np.where(self.shares > 0, -self.background[self.slices.slots], self.fixed)

    @property
    def shape(self) -> int:
        """The code of the membership function in _core/fuzzy/membership.pxd."""
        return 2 if self.steepness else 0

    @property
    def log_area(self) -> float:
        """The logarithm of the area under a membership function of sharpness 1."""
        if not self.steepness:
            return np.log(np.pi) / 2
        return np.log(2 - (1 - KNEE**2) / self.steepness)

    @property
    def n_numbers(self) -> int:
        return len(self.sharpest) - 1

    @property
    def n_columns(self) -> int:
        return self.n_numbers + len(self.bounds) - 1

    @cached_property
    def slices(self) -> ParameterSlices:
        slots = 2 * self.n_numbers + len(self.shares)
        return ParameterSlices(
            slice(0, 2 * self.n_numbers, 2),
            slice(1, 2 * self.n_numbers, 2),
            slice(2 * self.n_numbers, slots),
            slice(slots, -1),
        )

    @cached_property
    def background(self) -> np.ndarray:
        """The parameters of a node that has each column's overall density."""
        slices, n_rotations = self.slices, self.rotated * RANK * self.n_numbers
        node = np.zeros(slices.rotations.start + n_rotations + 1, np.float32)
        node[slices.sharpness] = self.log_sharpness(1.0)
        node[slices.slots] = np.log(np.maximum(self.shares, 1e-30))
        return node

    def log_sharpness(self, deviations: np.ndarray | float) -> np.ndarray:
        return np.minimum(np.log(unit_sharpness(self.membership) / deviations), self.sharpest[:-1])

    @cached_property
    def column_of_parameter(self) -> np.ndarray:
        """Each parameter's column, numeric ones first; `n_columns` if it belongs to none."""
        numbers = np.arange(self.n_numbers)
        categoricals = np.arange(self.n_numbers, self.n_columns).repeat(np.diff(self.bounds))
        rotations = numbers.repeat(RANK * self.rotated)
        return np.concatenate(
            [numbers.repeat(2), categoricals, [self.n_columns], rotations, [self.n_columns]]
        )


def slot_arrays(coder: Coder) -> tuple[np.ndarray, np.ndarray]:
    """The `shares` and `bounds` of a `MixtureSpec`, which follow from the coder."""
    bounds = np.r_[coder.slots[coder.starts[:-1]], len(coder.shares)]
    return np.r_[coder.shares, 0].astype(np.float32), bounds.astype(np.int64)


def unit_sharpness(membership: str) -> float:
    """The sharpness at which a membership function has a standard deviation of about 1."""
    if membership == "gaussian":
        return 0.5**0.5
    return ((1 + (1 - 1 / STEEPNESS[membership]) ** 2) / 6) ** 0.5


class Nodes(NamedTuple):
    """A row of parameters for each node, in the order of their classes."""

    spec: MixtureSpec
    parameters: np.ndarray
    labels: np.ndarray
    used: np.ndarray  # by node and column: whether it has a condition; and a last True

    @classmethod
    def sorted(cls, spec: MixtureSpec, parameters: np.ndarray, labels: np.ndarray) -> "Nodes":
        """Nodes in the order of their classes, each with a condition on every column."""
        order = labels.argsort(kind="stable")
        used = np.ones((len(labels), spec.n_columns + 1), bool)
        return cls(spec, parameters[order], labels[order].astype(np.int32), used)

    def take(self, nodes: np.ndarray) -> "Nodes":
        return Nodes(self.spec, self.parameters[nodes], self.labels[nodes], self.used[nodes])

    @property
    def masses(self) -> np.ndarray:
        masses = np.exp(self.parameters[:, -1] - self.parameters[:, -1].max(), dtype=np.float64)
        return masses / masses.sum()

    @property
    def level_shares(self) -> np.ndarray:
        """By node and slot: the level's probability."""
        spec, odds = self.spec, np.exp(self.parameters[:, self.spec.slices.slots], dtype=np.float64)
        odds *= spec.shares > 0
        totals = np.add.reduceat(odds, spec.bounds, axis=1)
        return odds / (
            totals.repeat(np.diff(spec.bounds, append=len(spec.shares)), axis=1) + 1e-300
        )

    @property
    def divergences(self) -> np.ndarray:
        """By node and column: about twice the KL divergence from the column's overall density."""
        spec, slices, own = self.spec, self.spec.slices, self.parameters
        sharper = own[:, slices.sharpness] - spec.background[slices.sharpness]
        numbers = own[:, slices.centres] ** 2 * np.exp(2 * sharper.clip(0, 2)) + 2 * sharper**2
        if spec.rotated:
            numbers += (own[:, slices.rotations].reshape(len(own), -1, RANK) ** 2).sum(axis=2)
        if spec.n_columns == spec.n_numbers:
            return numbers
        shares = self.level_shares
        terms = (shares - spec.shares) * np.log((shares + 1e-30) / (spec.shares + 1e-30))
        return np.hstack([numbers, np.add.reduceat(terms, spec.bounds, axis=1)[:, :-1]])

    def tiled(self) -> "TiledNodes":
        """The nodes in the kernels' layout. A kernel has yet to derive its `tiles`."""
        n_nodes, height = self.parameters.shape
        n_tiles = -(-n_nodes // TILE)
        by_lane = np.zeros((2, n_tiles * TILE, height), np.float32)
        by_lane[0, :n_nodes], by_lane[0, n_nodes:, -1] = self.parameters, -1e30
        by_lane[1, :n_nodes] = self.used[:, self.spec.column_of_parameter]
        by_lane[1, :, self.spec.slices.slots] *= self.spec.shares > 0
        if self.spec.rotated:
            by_lane[1, :, self.spec.slices.rotations] *= ~self.spec.is_score.repeat(RANK)
        arrays = aligned_zeros((3, n_tiles, height, TILE), np.float32)
        arrays[:2] = by_lane.reshape(2, n_tiles, TILE, height).transpose(0, 1, 3, 2)
        labels = np.full(n_tiles * TILE, -1, np.int32)
        labels[:n_nodes] = self.labels
        return TiledNodes(self.spec, labels, *arrays)


class Densities(NamedTuple):
    probabilities: np.ndarray  # p(C|x), by row and class
    log_densities: np.ndarray  # log p(x) of each scaled row
    winners: np.ndarray  # each row's most active node


class TiledNodes(NamedTuple):
    """Nodes as the kernels take them."""

    spec: MixtureSpec
    labels: np.ndarray
    parameters: np.ndarray
    free: np.ndarray  # like `parameters`: 1 where training may change one, else 0
    tiles: np.ndarray

    def evaluate(self, inputs: CodedRows, n_threads: int | None) -> Densities:
        """The mixture's probabilities and densities at the rows."""
        n_threads = usable_threads(n_threads, len(inputs.numbers) * (50 + self.tiles.size / 50))
        return Densities(*dispatch.density.evaluate(self, inputs, n_threads))
