"""Beam search over whole trees: a move splits one leaf with one column's best test."""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine._core.tree.nodes import NODE, TERM
from fastmine.data.folds import Fold
from fastmine.models.tree.pruning import PruningPath, held_out_gains
from fastmine.models.tree.training import Training
from fastmine.rules.routing import Router

# The beam searches up to this many leaves, where choices matter most. Below, growth is greedy.
HORIZON = 24


class BeamPath(PruningPath):
    """The beam's best tree of each size, and above `HORIZON` leaves the nested subtrees."""

    def __init__(self, beam: "Beam", method: str | None) -> None:
        super().__init__(beam.complete(), method, beam.objective)
        self._steps = beam.steps

    def tree(self, n_leaves: int) -> Router:
        if n_leaves > len(self._steps):
            return super().tree(n_leaves)
        return self._steps[n_leaves - 1][0].assemble()

    def alternatives(self, n_leaves: int) -> list[Router]:
        states = self._steps[n_leaves - 1][1:] if n_leaves <= len(self._steps) else []
        return [state.assemble() for state in states]

    def training_costs(self) -> np.ndarray:
        costs = super().training_costs()
        costs[1 : len(self._steps)] = costs[0] + np.array([s[0].cost for s in self._steps[1:]])
        return costs

    def held_out_costs(self, training: Training, fold: Fold) -> np.ndarray:
        costs = super().held_out_costs(training, fold)
        for i in range(1, len(self._steps)):
            at_root, gains = held_out_gains(self.tree(i + 1), training, fold)
            costs[i] = at_root - gains.sum()
        return costs


class Beam:
    """`steps[k - 1]` holds the best trees of k leaves, ranked by errors and then by entropy."""

    def __init__(
        self,
        grower: Grower,
        columns: SortedColumns,
        training: Training,
        rows: np.ndarray,
        width: int,
        max_leaves: int,
    ) -> None:
        self._grower, self._width, self.objective = grower, width, training.objective
        row_keys = np.random.default_rng(0).integers(2**31, size=len(training.labels))
        root = _Region(_BeamContext(grower, columns, training, width, row_keys), rows, 0)
        # At the greatest depth the grower gives a bare leaf.
        leaf = Router(*grower.grow(root.sorted(), len(training.labels) + 1))
        front = [(_BeamTree(0.0, 0.0, {"": leaf}), {"": root})]
        self.steps = [[front[0][0]]]
        while len(self.steps) < min(max_leaves, HORIZON) and any(_best_moves(front[:1])):
            front = list(self._advance(front))
            self.steps.append([tree for tree, _ in front])
        self._last_leaves = front[0][1]

    def pruning_path(self, method: str | None) -> PruningPath:
        if method == "degree":
            return PruningPath(self.complete(), method, self.objective)
        return BeamPath(self, method)

    def complete(self) -> Router:
        """The best of the largest trees, grown to the end."""
        leaves = self._last_leaves
        return self.steps[-1][0].assemble(
            lambda path: Router(*self._grower.grow(leaves[path].sorted(), len(path)))
        )

    def _advance(self, front: list["_State"]) -> Iterator["_State"]:
        """Yield the best distinct trees with one more leaf.

        A leaf's options are sorted, so only its best untried one needs to be on the heap.
        """
        moves = list(_best_moves(front))
        seen: set[frozenset[tuple[int, int]]] = set()
        heapq.heapify(moves)
        while moves and len(seen) < self._width:
            cost, entropy, parent, path, choice = heapq.heappop(moves)
            if choice + 1 < len(front[parent][1][path].options):
                heapq.heappush(moves, _move(front, parent, path, choice + 1))
            tree, leaves = front[parent]
            stump, (left, right) = leaves[path].stump(choice), leaves[path].split(choice)
            leaves = leaves | {path + "L": left, path + "R": right}
            del leaves[path]
            # Trees that partition the rows alike count once, whatever their tests and their order.
            partition = frozenset(leaf.key for leaf in leaves.values())
            if partition not in seen:
                seen.add(partition)
                yield _BeamTree(cost, entropy, tree.parts | {path: stump}), leaves


class _BeamTree(NamedTuple):
    cost: float  # both relative to the bare root
    entropy: float
    parts: dict[str, Router]  # by the path of L and R to each split: its tree of two leaves

    def assemble(self, grow: Callable[[str], Router] | None = None, path: str = "") -> Router:
        """Join the stumps into one tree. `grow` replaces the leaf at a path with a subtree."""
        stump = self.parts[path]
        if len(stump.nodes) == 1:
            return grow(path) if grow else stump
        pieces = [Router(stump.nodes[:1], stump.terms)]
        for index, child in ((1, path + "L"), (2, path + "R")):
            if child in self.parts:
                pieces.append(self.assemble(grow, child))
            else:
                leaf = Router(stump.nodes[index : index + 1], stump.terms[:0])
                pieces.append(grow(child) if grow else leaf)
        # Joined as bytes: NumPy spends far longer on matching the fields of records.
        nodes, terms = (
            np.frombuffer(bytearray().join(arrays), arrays[0].dtype)
            for arrays in zip(*pieces, strict=True)
        )
        nodes["right"][0] = 1 + len(pieces[1].nodes)
        nodes["first_term"] = nodes["n_terms"].cumsum() - nodes["n_terms"]
        return Router(nodes, terms)


class _BeamContext(NamedTuple):
    """What all regions of one search share."""

    grower: Grower
    columns: SortedColumns
    training: Training
    width: int
    row_keys: np.ndarray  # random, so that their sum is a hash of a set of rows


class _Region:
    """The rows of a leaf, and the ways to split them."""

    def __init__(self, context: _BeamContext, rows: np.ndarray, depth: int) -> None:
        self._context, self._rows, self._depth = context, rows, depth
        self._children: dict[int, tuple[_Region, _Region]] = {}
        self._options: list[tuple[float, float, bytes, bytes]] | None = None
        self.key = (len(rows), int(context.row_keys[rows].sum()))

    def sorted(self) -> SortedColumns:
        training = self._context.training
        return self._context.columns.subset(training.mask(self._rows), training.n_threads)

    @property
    def options(self) -> list[tuple[float, float, bytes, bytes]]:
        # Python 3.11's cached_property has one lock for all regions, on whichever thread.
        if self._options is None:
            context = self._context
            self._options = context.grower.stumps(self.sorted(), self._depth, context.width)
        return self._options

    def stump(self, choice: int) -> Router:
        *_, nodes, terms = self.options[choice]
        return Router(np.frombuffer(nodes, NODE), np.frombuffer(terms, TERM))

    def split(self, choice: int) -> tuple["_Region", "_Region"]:
        if choice not in self._children:
            training, stump = self._context.training, self.stump(choice)
            left = stump.find_leaves(training.table.values, training.n_threads, self._rows) == 1
            self._children[choice] = (
                _Region(self._context, self._rows[left], self._depth + 1),
                _Region(self._context, self._rows[~left], self._depth + 1),
            )
        return self._children[choice]


_State = tuple[_BeamTree, dict[str, _Region]]
_Move = tuple[float, float, int, str, int]


def _best_moves(front: list[_State]) -> Iterator[_Move]:
    for parent, (_, leaves) in enumerate(front):
        yield from (_move(front, parent, path, 0) for path in leaves if leaves[path].options)


def _move(front: list[_State], parent: int, path: str, choice: int) -> _Move:
    tree, leaves = front[parent]
    cost, entropy, _, _ = leaves[path].options[choice]
    return tree.cost + cost, tree.entropy + entropy, parent, path, choice
