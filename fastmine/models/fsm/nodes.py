"""Nodes as a density over rows and classes. _core/fsm/mixture.pxd describes their arrays."""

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
_SCORE_RESOLUTION = 0.25  # that of a level's score, which is only an estimate


class Lines(NamedTuple):
    centres: slice
    sharpness: slice
    slots: slice
    turns: slice


@dataclass(frozen=True, eq=False)
class Form:
    """What all nodes of a model share. The arrays by number and by slot have one entry more."""

    membership: str
    rotated: bool
    priors: np.ndarray  # by class
    sharpest: np.ndarray  # by number: the limit of log sharpness
    shares: np.ndarray  # by slot. The extra one leaves a symbol out
    fixed: np.ndarray
    bounds: np.ndarray
    # By number, without the extra entry. A level's score does not turn, so that rules name levels.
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
    ) -> "Form":
        """`scores` marks the table's columns that hold those of a target encoding."""
        is_score = np.zeros(len(coder.numbers), bool) if scores is None else scores[coder.numbers]
        # A node narrower than the gaps between a column's values would have a density without end.
        sample = np.sort(inputs.numbers[:: 1 + len(inputs.numbers) // _SAMPLED_ROWS], axis=0)
        gaps = np.diff(sample, axis=0, prepend=np.nan)
        gaps = np.sort(np.where(gaps > 0, gaps, np.nan), axis=0)
        typical = np.fmin(gaps[(gaps > 0).sum(axis=0) // 2, np.arange(gaps.shape[1])], 2)
        narrowest = np.maximum(_RESOLUTION * typical, 1e-4)
        narrowest[is_score] = _SCORE_RESOLUTION
        sharpest = np.log(unit_sharpness(membership) / narrowest)
        bounds = np.r_[coder.slots[coder.starts[:-1]], len(coder.shares)].astype(np.int64)
        fixed = np.full(len(coder.shares) + 1, np.log(counts.sum() + 1), dtype=np.float32)
        fixed[bounds] = 0  # a missing symbol, where training saw none
        return cls(
            membership,
            rotated,
            counts / counts.sum(),
            np.r_[sharpest, 0].astype(np.float32),
            np.r_[coder.shares, 0].astype(np.float32),
            fixed,
            bounds,
            is_score,
        )

    @property
    def steepness(self) -> float:
        return STEEPNESS.get(self.membership, 0)

    @cached_property
    def usual(self) -> np.ndarray:
        """By slot: minus the logarithm of its overall share."""
        return np.where(self.shares > 0, -self.background[self.lines.slots], self.fixed)

    @property
    def shape(self) -> int:
        """As in _core/fuzzy/membership.pxd."""
        return 2 if self.steepness else 0

    @property
    def log_area(self) -> float:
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
    def lines(self) -> "Lines":
        slots = 2 * self.n_numbers + len(self.shares)
        return Lines(
            slice(0, 2 * self.n_numbers, 2),
            slice(1, 2 * self.n_numbers, 2),
            slice(2 * self.n_numbers, slots),
            slice(slots, -1),
        )

    @cached_property
    def background(self) -> np.ndarray:
        """The parameters of a node that has each column's overall density."""
        lines = self.lines
        node = np.zeros(lines.turns.start + self.rotated * RANK * self.n_numbers + 1, np.float32)
        node[lines.sharpness] = self.log_sharpness(1.0)
        node[lines.slots] = np.log(np.maximum(self.shares, 1e-30))
        return node

    def log_sharpness(self, deviations: np.ndarray | float) -> np.ndarray:
        return np.minimum(np.log(unit_sharpness(self.membership) / deviations), self.sharpest[:-1])

    @cached_property
    def column_of_line(self) -> np.ndarray:
        """Numbers come first. The lines that belong to no column have `n_columns`."""
        numbers = np.arange(self.n_numbers)
        symbols = np.arange(self.n_numbers, self.n_columns).repeat(np.diff(self.bounds))
        turns = numbers.repeat(RANK * self.rotated)
        return np.concatenate(
            [numbers.repeat(2), symbols, [self.n_columns], turns, [self.n_columns]]
        )


def unit_sharpness(membership: str) -> float:
    """That of a grade whose density has a deviation of about 1."""
    if membership == "gaussian":
        return 0.5**0.5
    return ((1 + (1 - 1 / STEEPNESS[membership]) ** 2) / 6) ** 0.5


class Nodes(NamedTuple):
    """A row for each node, in the order of their classes."""

    form: Form
    parameters: np.ndarray
    labels: np.ndarray
    used: np.ndarray  # by column: whether the node has a condition on it; and a last True

    @classmethod
    def sorted(cls, form: Form, parameters: np.ndarray, labels: np.ndarray) -> "Nodes":
        """With every condition."""
        order, used = (
            labels.argsort(kind="stable"),
            np.ones((len(labels), form.n_columns + 1), bool),
        )
        return cls(form, parameters[order], labels[order].astype(np.int32), used)

    def take(self, nodes: np.ndarray) -> "Nodes":
        return Nodes(self.form, self.parameters[nodes], self.labels[nodes], self.used[nodes])

    @property
    def masses(self) -> np.ndarray:
        masses = np.exp(self.parameters[:, -1] - self.parameters[:, -1].max(), dtype=np.float64)
        return masses / masses.sum()

    @property
    def level_shares(self) -> np.ndarray:
        """By node and slot: the level's probability."""
        form, odds = self.form, np.exp(self.parameters[:, self.form.lines.slots], dtype=np.float64)
        odds *= form.shares > 0
        totals = np.add.reduceat(odds, form.bounds, axis=1)
        return odds / (
            totals.repeat(np.diff(form.bounds, append=len(form.shares)), axis=1) + 1e-300
        )

    @property
    def divergences(self) -> np.ndarray:
        """By node and column: about twice the Kullback-Leibler one from the overall density."""
        form, lines, own = self.form, self.form.lines, self.parameters
        sharper = own[:, lines.sharpness] - form.background[lines.sharpness]
        numbers = own[:, lines.centres] ** 2 * np.exp(2 * sharper.clip(0, 2)) + 2 * sharper**2
        if form.rotated:
            numbers += (own[:, lines.turns].reshape(len(own), -1, RANK) ** 2).sum(axis=2)
        if form.n_columns == form.n_numbers:
            return numbers
        shares = self.level_shares
        terms = (shares - form.shares) * np.log((shares + 1e-30) / (form.shares + 1e-30))
        return np.hstack([numbers, np.add.reduceat(terms, form.bounds, axis=1)[:, :-1]])

    def tiled(self) -> "Tiled":
        """Its `tiles` are yet to be derived."""
        n_nodes, height = self.parameters.shape
        n_tiles = -(-n_nodes // TILE)
        by_lane = np.zeros((2, n_tiles * TILE, height), np.float32)
        by_lane[0, :n_nodes], by_lane[0, n_nodes:, -1] = self.parameters, -1e30
        by_lane[1, :n_nodes] = self.used[:, self.form.column_of_line]
        by_lane[1, :, self.form.lines.slots] *= self.form.shares > 0
        if self.form.rotated:
            by_lane[1, :, self.form.lines.turns] *= ~self.form.is_score.repeat(RANK)
        arrays = aligned_zeros((3, n_tiles, height, TILE), np.float32)
        arrays[:2] = by_lane.reshape(2, n_tiles, TILE, height).transpose(0, 1, 3, 2)
        labels = np.full(n_tiles * TILE, -1, np.int32)
        labels[:n_nodes] = self.labels
        return Tiled(self.form, labels, *arrays)


class Tiled(NamedTuple):
    """Nodes as the kernels take them."""

    form: Form
    labels: np.ndarray
    parameters: np.ndarray
    free: np.ndarray
    tiles: np.ndarray

    def evaluate(self, inputs: CodedRows, n_threads: int | None) -> tuple[np.ndarray, ...]:
        """By row: p(C|x), log p(x) of the scaled row, and the node of the greatest term."""
        n_threads = usable_threads(n_threads, len(inputs.numbers) * (50 + self.tiles.size / 50))
        return dispatch.density.evaluate(self, inputs, n_threads)
