"""The rows that a tree or a list of rules learns from, and the loss of its predictions for them."""

from typing import NamedTuple

import numpy as np

from fastmine._core.tree.estimates import shrunk_means, shrunk_shares, sum_upwards
from fastmine.data.schema import Encoded
from fastmine.limits import require_memory
from fastmine.rules.routing import Router

ALL = slice(None)
_LEAST_PROBABILITY = 1e-12
# A node gets halfway from its parent's estimate to its own where its chi-squared statistic is this.
_DOUBT = 8.0
_DOUBT_OF_TERM = 2.0  # more for each level or column that its test was free to choose


class Scale(NamedTuple):
    """How a numeric target becomes amounts near 0, whose squares can be summed."""

    origin: float
    step: float  # a power of two

    @classmethod
    def of(cls, y: np.ndarray) -> "Scale":
        some = np.sort(y[:: 1 + len(y) // 1000])
        greatest = max(-y.min(), y.max())
        return cls(some.item(len(some) // 2), 2.0 ** (int(np.frexp(greatest)[1]) - 1))

    def encode(self, y: np.ndarray) -> np.ndarray:
        return y / self.step - self.origin / self.step

    def decode(self, amounts: np.ndarray) -> np.ndarray:
        return (amounts + self.origin / self.step) * self.step


class Training(NamedTuple):
    """Rows with classes, or with `amounts` and one class."""

    table: Encoded
    labels: np.ndarray  # by row: the index of its class
    n_classes: int
    weights: np.ndarray | None  # positive
    costs: np.ndarray | None
    n_threads: int
    objective: str = "errors"  # or "probability" for log loss, or "squared" for squared error
    amounts: np.ndarray | None = None  # a numeric target, centred and scaled
    unit: float = 1.0  # the weight of one independent row

    def weight_of(self, rows: np.ndarray | slice = ALL) -> np.ndarray:
        return np.ones(len(self.labels[rows])) if self.weights is None else self.weights[rows]

    def mask(self, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self.labels), dtype=bool)
        mask[rows] = True
        return mask

    def leaves_in(self, router: Router) -> np.ndarray:
        """Each row's leaf, counted from 0."""
        return router.leaf_numbers[router.find_leaves(self.table.values, self.n_threads)]

    def counts(self, leaves: np.ndarray, n_leaves: int) -> tuple[np.ndarray, np.ndarray]:
        """The number of rows of each leaf and class, and their weight."""
        weights = self.totals(leaves, n_leaves)
        unweighted = self._replace(weights=None)
        rows = weights if self.weights is None else unweighted.totals(leaves, n_leaves)
        return rows.astype(np.intp), weights

    def tree_totals(self, tree: Router, rows: np.ndarray | None = None) -> np.ndarray:
        """The `totals` of the rows that pass through each node of a tree."""
        reached = tree.find_leaves(self.table.values, self.n_threads, rows)
        totals = self.totals(reached, len(tree.nodes), ALL if rows is None else rows)
        sum_upwards(tree.parents, totals)
        return totals

    def totals(self, nodes: np.ndarray, n_nodes: int, rows: np.ndarray | slice = ALL) -> np.ndarray:
        """Sum the `rows` by the node that each is in.

        A node gets its weight by class, or its weighted sums of 1, the amount and its square.
        """
        weights, width = None if self.weights is None else self.weights[rows], self.n_classes
        if self.amounts is not None:
            amounts = self.amounts[rows]
            first = amounts if weights is None else weights * amounts
            terms = weights, first, first * amounts
            return np.column_stack([np.bincount(nodes, each, n_nodes) for each in terms])
        require_room(n_nodes, width)
        cells = np.multiply(nodes, width, dtype=np.intp) + self.labels[rows]
        return np.bincount(cells, weights, n_nodes * width).reshape(-1, width).astype(float)

    def estimates(self, totals: np.ndarray, tree: Router) -> np.ndarray:
        """Each node's probabilities or value, shrunk towards its parent's."""
        parents = tree.parents
        return self._shrunk(totals, parents, tree.nodes["n_terms"][parents])

    def list_estimates(self, totals: np.ndarray, n_terms: np.ndarray) -> np.ndarray:
        """Each rule's probabilities or value, shrunk towards those of all rows.

        `n_terms` counts the levels and columns that each rule names.
        """
        with_root = np.vstack([totals.sum(axis=0), totals])
        parents = np.zeros(len(with_root), np.int64)
        return self._shrunk(with_root, parents, np.r_[0, n_terms])[1:]

    def _shrunk(self, totals: np.ndarray, parents: np.ndarray, n_terms: np.ndarray) -> np.ndarray:
        shrink = shrunk_shares if self.amounts is None else shrunk_means
        return shrink(parents, totals, (_DOUBT + _DOUBT_OF_TERM * n_terms) * self.unit)

    def losses(self, totals: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """By node, the log loss or squared error of its estimate on the rows in `totals`."""
        if self.amounts is None:
            return (totals * self.costs_of(estimates).T).sum(axis=1)
        weight, first, second = totals.T
        return second - estimates * (2 * first - estimates * weight)

    def costs_of(self, estimates: np.ndarray) -> np.ndarray:
        """By class and node, the log loss of one row; or for amounts, one row of the estimates."""
        if self.amounts is None:
            return -np.log(estimates.T.clip(_LEAST_PROBABILITY))
        return estimates[None]

    def nat(self, mean_loss: float) -> float:
        """The loss that is worth one unit of log likelihood, at this mean loss of a row."""
        return self.unit * (1 if self.amounts is None else 2 * mean_loss)


def require_room(n_leaves: int, n_classes: int) -> None:
    require_memory(
        24 * n_leaves * n_classes,
        f"a tree of {n_leaves:,} leaves for {n_classes:,} classes",
        "set max_leaf_nodes",
    )
